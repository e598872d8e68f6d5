"""LiteLLM with its own OpenTelemetry callback."""

import threading
from collections.abc import Iterator
from functools import partial
from typing import Any

import litellm
from litellm.integrations.custom_logger import CustomLogger

import otel_capture
from tests.matrix import conversation as said
from tests.matrix.scenarios import CAPTURE, MASKED, clients, export_over_otlp, perform

logged = threading.Semaphore(0)


class Signal(CustomLogger):
    """LiteLLM writes a call's span later, from another thread. This lets the next call wait for it."""

    def log_success_event(self, *args: Any, **kwargs: Any) -> None:
        logged.release()


def call(function: Any, **request: Any) -> Any:
    reply = function(**request)
    if request.get("stream"):
        return _then_wait(reply)
    assert logged.acquire(timeout=60)
    return reply


def _then_wait(chunks: Any) -> Iterator[Any]:
    yield from chunks
    assert logged.acquire(timeout=60)


def chat(act: str, url: str) -> None:
    if act == "embedding":
        call(litellm.embedding, model=said.EMBEDDING_MODEL, input=[said.EMBEDDED], api_base=f"{url}/v1")
    else:
        clients.converse_in_chat(act, url, complete, model=said.OPENAI_MODEL, api_base=f"{url}/v1")


def messages(act: str, url: str) -> None:
    clients.converse_in_chat(act, url, complete, model=f"anthropic/{said.ANTHROPIC_MODEL}", api_base=url)


complete = partial(call, litellm.completion)

export_over_otlp()
if CAPTURE:
    otel_capture.install()
litellm.callbacks = ["otel", Signal()]
litellm.turn_off_message_logging = MASKED

perform({"chat": chat, "messages": messages})
