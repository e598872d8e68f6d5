import pytest
from opentelemetry.sdk.trace import SpanProcessor

from otel_capture.processors.sdk import logs, probe, spans
from tests.tracing import Pipeline


@pytest.mark.parametrize("fault", ["no hook", "writes are lost"])
def test_an_sdk_on_which_text_would_stay_is_refused(fault, monkeypatch):
    if fault == "no hook":
        monkeypatch.delattr(SpanProcessor, "_on_ending")
    else:
        monkeypatch.setattr(spans, "replace_events", lambda *_: None)
    monkeypatch.setattr(probe, "can_remove_text", probe.can_remove_text.__wrapped__)
    with pytest.raises(RuntimeError, match=r"cannot remove text.*1\.40"):
        Pipeline()


@pytest.mark.parametrize(
    ("name", "fault"),
    [("log_processors", lambda _: None), ("put_first", lambda *_: None), ("_SETTER", "_renamed")],
)
def test_so_is_one_on_which_log_records_would_keep_theirs(name, fault, monkeypatch):
    monkeypatch.setattr(logs, name, fault)
    monkeypatch.setattr(probe, "can_remove_record_text", probe.can_remove_record_text.__wrapped__)
    with pytest.raises(RuntimeError, match="cannot remove text from the log records"):
        Pipeline()
