"""The spans that Anthropic's client makes by itself."""

import otel_capture
from tests.matrix.scenarios import CAPTURE, clients, export_over_otlp, perform

export_over_otlp()
if CAPTURE:
    otel_capture.install()

perform(clients.APIS)
