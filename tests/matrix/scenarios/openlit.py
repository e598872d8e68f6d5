"""OpenLIT on the providers' own clients."""

from pathlib import Path

import openlit
from openlit._instrumentors import MODULE_NAME_MAP

import otel_capture
from tests.matrix.scenarios import CAPTURE, OPTIONS, clients, export_over_otlp, perform

export_over_otlp()
if CAPTURE:
    otel_capture.install()
prices = Path("prices.json")  # or it downloads them
prices.write_text("{}")
others = sorted(MODULE_NAME_MAP.keys() - {"openai", "anthropic"})
openlit.init(pricing_json=str(prices), disable_metrics=True, disabled_instrumentors=others, **OPTIONS)

perform(clients.APIS)
