"""The one warning for a call that could not be read."""

import pytest

from tests.readers.spans import read

CHAT = {"gen_ai.operation.name": "chat"}


@pytest.fixture(autouse=True)
def _not_yet_warned(monkeypatch):
    monkeypatch.setattr("otel_capture.settings._warned", set())


@pytest.mark.parametrize(
    ("scope", "attributes", "cure"),
    [
        ("agent_framework", CHAT, "ENABLE_SENSITIVE_DATA"),
        ("gcp.vertex.agent", CHAT, "CAPTURE_MESSAGE_CONTENT=EVENT_ONLY"),
        ("opentelemetry.instrumentation.botocore.bedrock-runtime", CHAT, "logger provider"),
        ("openlit.instrumentation.openai", CHAT, "disabled_instrumentors"),
        ("strands.telemetry.tracer", CHAT | {"gen_ai.input.messages": "[REDACTED]"}, "unredacted_attributes"),
        ("unheard-of", CHAT, "CAPTURE_MESSAGE_CONTENT=SPAN_ONLY"),
    ],
)
def test_it_comes_once_and_names_the_librarys_own_cure(scope, attributes, cure, caplog):
    for _ in range(2):
        assert read(scope, attributes)["status"] in ("no_content", "incomplete")
    (warning,) = caplog.messages
    assert cure in warning
    assert ("uses up an iterator" in warning) == ("GENAI_CAPTURE_MESSAGE_CONTENT" in warning)
