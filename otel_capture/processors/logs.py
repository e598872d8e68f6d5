from collections.abc import Iterable
from typing import Any

from opentelemetry import trace

from .. import attributes, settings
from ..items.errors import MAX_MESSAGES
from ..readers.view import Event
from ..redaction.names import is_identifier
from ..redaction.recognition import has_genai_keys, is_genai_scope
from ..redaction.scrub import Scrubber
from ..sdk import spans
from .state import state_of


class CountsOnlyLogProcessor:
    """Applies the allow-list to GenAI log records, and hands their messages to their span's processors.

    It must come before any exporting processor; ``install`` sees to that. It has no base class, as the
    SDK's has moved between releases.
    """

    def __init__(self, *, keep: str | Iterable[str] | None = None) -> None:
        self._scrubber = Scrubber(settings.keep(keep))

    def on_emit(self, log_record: Any) -> None:
        record = log_record.log_record
        try:
            fields = spans.fields_of(record.attributes)
            name = str(record.event_name or fields.get("event.name") or "")
            scope = getattr(log_record.instrumentation_scope, "name", None) or ""
            is_genai = has_genai_keys([name, *fields] if is_identifier(name) else fields) or is_genai_scope(
                scope
            )
            if not is_genai or (record.body is None and attributes.COUNT_REMOVED_FIELDS in fields):
                return
            _hand_to_span(record, Event(name, fields, record.body, *spans.limits_of(record.attributes)))
            kept, removed = self._scrubber.scrub(fields)
            kept[attributes.COUNT_REMOVED_FIELDS] = removed + (record.body is not None)
            record.attributes, record.body = spans.with_fields(record.attributes, kept), None
            if record.event_name and not is_identifier(record.event_name):
                record.event_name = "event"
        except Exception as error:
            record.attributes, record.body = spans.with_fields(None, {}), None
            settings.warn_once(f"A log record could not be filtered ({type(error).__name__}); it was emptied")

    def enabled(self, **_: Any) -> bool:
        """This exports nothing, so it is no reason to make a record."""
        return False

    def shutdown(self, *_: Any, **__: Any) -> None:
        pass

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        return True


def _hand_to_span(record: Any, event: Event) -> None:
    if not event.name.startswith("gen_ai."):
        return
    for context in (record.context, None):
        span = spans.unwrap_span(trace.get_current_span(context))
        if span is not None and span.context.span_id == record.span_id and span.end_time is None:
            # Some libraries emit them under the application's own span, which they do not make a call.
            if not (is_genai_scope(spans.scope_name(span)) or has_genai_keys(spans.attributes_of(span))):
                return
            logs = state_of(span).logs
            if len(logs) <= MAX_MESSAGES:  # one more, so that the reader finds it too large
                logs.append(event)
            return
