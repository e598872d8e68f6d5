"""One small application for each library. Each runs in a process of its own, as `python -m`.

This module is what they share: the settings from the test, the exporters, and the loop over the acts.
"""

import gc
import json
import os
import sys
from collections.abc import Callable, Mapping

from opentelemetry import _logs, trace
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import otel_capture
import tests.matrix.offline.sitecustomize  # noqa: F401
from tests.matrix.conversation import REFUSED
from tests.privacy.strangers import forget_every_library

CAPTURE = os.environ["MATRIX_CAPTURE"] == "on"
# Set when the library is to hide content by its own switch.
MASKED = "MATRIX_MASKED" in os.environ
# Set when the client is to be instrumented as well as the framework that calls it.
CLIENT_TOO = "MATRIX_CLIENT_TOO" in os.environ
# Set when `install` is to come before the library's own set-up, and not after it.
INSTALL_FIRST = "MATRIX_INSTALL_FIRST" in os.environ
# Keyword arguments for the library's instrumentation.
OPTIONS = json.loads(os.environ.get("MATRIX_OPTIONS", "{}"))
BACKEND = os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"]


def export_over_otlp() -> TracerProvider:
    """Set the global providers up as an application does."""
    logs = LoggerProvider()
    logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
    _logs.set_logger_provider(logs)
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    return provider


def perform(apis: Mapping[str, Callable[[str, str], object]]) -> None:
    """Play the acts named on the command line, such as `chat.plain`, each in a trace of its own.

    An API's function takes the act and the base URL that the stand-in files it under.
    """
    gc.freeze()  # the clients' modules are huge, and collecting them costs more than the acts
    for name in sys.argv[1:]:
        api, act = name.split(".")
        if act == "unguarded":
            print(name, file=sys.stderr)  # to tell the warnings that follow from any before
            otel_capture.install(every_span=False, wire=False)  # the wire would show us the text to remove
        with trace.get_tracer("shop").start_as_current_span(name) as span:
            span.set_attribute("shop.note", "the application's own text")
            span.add_event("shop.opened", {"shop.greeting": "Good morning"})
            try:
                apis[api](act, f"{os.environ['MATRIX_STAND_IN']}/{name}")
            except Exception as error:
                # The application must still get the provider's own words.
                if act != "refused" or REFUSED not in str(error):
                    raise
                span.set_attribute("shop.refused", True)
            if act == "abandoned":
                gc.collect()  # Logfire reports such a stream only when it is collected


if "MATRIX_STRANGER" in os.environ:
    forget_every_library()
