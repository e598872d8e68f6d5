import time
from collections.abc import Callable, Mapping
from typing import Any

from opentelemetry import trace

from .. import attributes, settings
from ..errors import MAX_MESSAGES
from ..privacy import quotes
from ..privacy.names import is_identifier
from ..privacy.recognition import has_genai_content, has_genai_fields, has_genai_keys, is_genai_scope
from ..privacy.scrub import Scrubber, matcher
from ..readers.view import Event
from ..settings import Globs
from .filtering import remember_errors
from .reading import error_messages
from .sdk import logs, probe, removal, spans
from .sdk.logfire import watch_logfire_logs
from .sdk.removal import QuoteFilter, is_about_an_error
from .sdk.spans import SdkSpan
from .span_state import is_genai, state_of


class CountsOnlyLogProcessor:
    """Applies the allow-list to GenAI log records, and hands their messages to their span's processors.

    Other records lose only quotes of a model call. It must come before any exporting processor; ``install``
    sees to that. It has no base class, as the SDK's has moved between releases.
    """

    def __init__(self, *, keep: Globs = None, spare: Globs = None) -> None:
        if not probe.can_remove_record_text():
            raise probe.refusal("log records")
        self._scrubber = Scrubber(settings.keep(keep))
        self._dimensions = settings.dimensions(None)
        self._scrubber.use_dimensions(self._dimensions)
        self._spares: Callable[[str], object] | None = matcher(settings.spare(spare))

    def _configure(self, *, keep: Globs = None, spare: Globs = None, dimensions: Globs = None) -> None:
        if keep is not None:
            self._scrubber = Scrubber(settings.keep(keep))
        if spare is not None:
            self._spares = matcher(settings.spare(spare))
        if dimensions is not None:
            self._dimensions = settings.dimensions(dimensions)
        self._scrubber.use_dimensions(self._dimensions)

    def _guard(self, provider: Any) -> None:
        """Become the provider's first processor. If it has one of this class already, move that one first."""
        watch_logfire_logs(provider, self._guard)
        if logs.log_processors(provider) is not None:
            logs.put_first(provider, log_processor_of(provider) or self)
        elif hasattr(provider, "add_log_record_processor"):
            provider.add_log_record_processor(self)
            settings.warn_once(
                f"{type(provider).__name__} is not the SDK's logger provider, so the exporters that "
                "it already has get GenAI log records with their text"
            )

    def on_emit(self, log_record: Any) -> None:
        record = log_record.log_record
        try:
            fields = spans.fields_of(record.attributes)
            name = str(record.event_name or fields.get("event.name") or "")
            scope = getattr(log_record.instrumentation_scope, "name", None) or ""
            is_genai_record = self._is_genai(scope, name, fields)
            _remember_errors(record, name, fields)
            if is_genai_record:
                if record.body is not None or attributes.COUNT_REMOVED_FIELDS not in fields:
                    _hand_to_span(
                        record, Event(name, fields, record.body, *spans.limits_of(record.attributes))
                    )
                removal.remove_record_text(record, self._scrubber)
            quotable = quotes.quotable_in(
                record.trace_id or quotes.NO_TRACE, time.time_ns(), is_about_an_error(record)
            )
            if quotable is not None and scope != settings.logger.name:
                is_spared = not is_genai_record and self._is_spared(scope)
                QuoteFilter(quotable, self._scrubber.keeps, is_spared).filter_record(record)
        except Exception as error:
            removal.empty_record(record)
            settings.warn_once(f"A log record could not be filtered ({type(error).__name__}); it was emptied")

    def _is_genai(self, scope: str, name: str, fields: Mapping[str, Any]) -> bool:
        if scope == settings.logger.name:  # our warnings quote nothing, and are meant to be read
            return False
        if is_genai_scope(scope) or (is_identifier(name) and has_genai_keys([name])):
            return True
        return has_genai_content(fields) if self._is_spared(scope) else has_genai_fields(fields)

    def _is_spared(self, scope: str) -> bool:
        return self._spares is not None and bool(self._spares(scope))

    def enabled(self, **_: Any) -> bool:
        """The SDK asks whether any processor wants a record. This one exports nothing, so it says no."""
        return False

    def shutdown(self, *_: Any, **__: Any) -> None:
        pass

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        return True


def log_processor_of(provider: Any) -> CountsOnlyLogProcessor | None:
    present = logs.log_processors(provider) or ()
    return next((other for other in present if isinstance(other, CountsOnlyLogProcessor)), None)


def _remember_errors(record: Any, name: str, fields: Mapping[str, Any]) -> None:
    """A model call's error may be logged before the call's span has ended, say before a retry."""
    if name.startswith("gen_ai.client."):
        for message in error_messages(fields):
            quotes.CallReach(record.trace_id or quotes.NO_TRACE, is_sampled=False).see_error(message)
    span = _open_span(record) if is_about_an_error(record) else None
    if span is not None and spans.events_of(span) and is_genai(span):
        remember_errors(span)


def _hand_to_span(record: Any, event: Event) -> None:
    span = _open_span(record) if event.name.startswith("gen_ai.") else None
    # Some libraries emit them under the application's own span, which they do not make a call.
    if span is not None and (
        is_genai_scope(spans.scope_name(span)) or has_genai_keys(spans.attributes_of(span))
    ):
        handed = state_of(span).logs
        if len(handed) <= MAX_MESSAGES:  # one more, so that the reader finds it too large
            handed.append(event)


def _open_span(record: Any) -> SdkSpan | None:
    for context in (record.context, None):
        span = spans.unwrap_span(trace.get_current_span(context))
        if span is not None and span.context.span_id == record.span_id and span.end_time is None:
            return span
    return None
