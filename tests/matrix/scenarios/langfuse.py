"""Langfuse's wrapper of the OpenAI client, through Langfuse's own exporter."""

import json
from typing import Any

import langfuse.openai  # noqa: F401 - the import instruments the client
from langfuse import Langfuse, propagate_attributes

import otel_capture
from tests.matrix.conversation import SESSION_ID
from tests.matrix.scenarios import BACKEND, CAPTURE, INSTALL_FIRST, MASKED, clients, perform


def mask(data: Any, **_: Any) -> Any:
    """Hide one word and keep the shape, as a mask for personal data does."""
    return json.loads(json.dumps(data, default=vars).replace("commande", "***"))


if INSTALL_FIRST:
    otel_capture.install()
client = Langfuse(
    public_key="test",
    secret_key="test",
    base_url=BACKEND,
    # By default Langfuse leaves the application's own spans out.
    should_export_span=lambda span: True,
    mask=mask if MASKED else None,
)
if CAPTURE and not INSTALL_FIRST:
    otel_capture.install()

with propagate_attributes(session_id=SESSION_ID):
    perform(clients.APIS)
client.shutdown()
