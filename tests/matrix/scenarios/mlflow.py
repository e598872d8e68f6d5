"""MLflow's automatic tracing of both clients, over OTLP from its own provider."""

import os
from functools import partial

import mlflow

import otel_capture
from tests.matrix import conversation as said
from tests.matrix.scenarios import BACKEND, CAPTURE, clients, export_over_otlp, perform


@mlflow.trace(span_type="AGENT")
def clerk(api: str, act: str, url: str, question: str) -> None:
    clients.APIS[api](act, url)


def play(api: str, act: str, url: str) -> None:
    clerk(api, act, url, said.question(act, url))


export_over_otlp()
# With the general endpoint MLflow also exports metrics, for which it wants a tracking server.
del os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"]
os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = f"{BACKEND}/v1/traces"
if CAPTURE:
    otel_capture.install()
mlflow.openai.autolog()
mlflow.anthropic.autolog()
said.find_order = mlflow.trace(said.find_order, span_type="TOOL")

perform({api: partial(play, api) for api in clients.APIS})
