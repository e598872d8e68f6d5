"""Passing errors on the SDK's spans and log records: finding them, and taking them off."""

import sys
from typing import Any

from opentelemetry.sdk.trace import Event
from opentelemetry.trace import Status, StatusCode

from ..redaction import quoted_errors
from ..redaction.quoted_errors import PassingErrors
from . import spans

_WARNING = 13  # the lowest severity number of that name
_MAX_CAUSES = 8


def remember_errors(span: Any) -> None:
    """Those of a GenAI span, before its text goes."""
    fields, status = spans.attributes_of(span), span.status
    messages = []
    for event in spans.events_of(span):
        messages += quoted_errors.messages_in(spans.fields_of(event.attributes))
    if not messages and (status.status_code is StatusCode.ERROR or "error.type" in fields):
        # Many record only the type. Then the error that is ending the span is still being raised.
        raised = sys.exc_info()[1]
        messages = quoted_errors.messages_in(fields) + _messages_of(raised)
        types = fields.get("error.type"), type(raised).__name__
        if status.description and status.description not in types:
            messages.append(status.description)
    if messages:
        quoted_errors.remember(span.context.trace_id, messages)


def _messages_of(error: BaseException | None) -> list[str]:
    messages: list[str] = []
    while error is not None and len(messages) < _MAX_CAUSES:
        try:
            messages.append(str(error))
        except Exception:  # the application's own __str__
            break
        error = error.__cause__ or (None if messages[-1] else error.__context__)
    return messages


def remove_from_span(span: Any, errors: PassingErrors) -> None:
    events, of_status = [], errors
    for event in spans.events_of(span):
        fields = spans.fields_of(event.attributes)
        keys = errors.keys_in(fields)
        name = "event" if errors.are_in(event.name, False) else event.name
        if "exception.message" in keys:  # the status may describe the error that ours has caused
            of_status = of_status.plus(quoted_errors.messages_in(fields))
        if keys or name != event.name:
            event = Event(name, spans.with_fields(event.attributes, _without(keys, fields)), event.timestamp)
        events.append(event)
    if events:
        spans.replace_events(span, events)
    if of_status.are_in(span.status.description, True):
        spans.replace_status(span, Status(span.status.status_code))
    fields = spans.attributes_of(span)
    if keys := errors.keys_in(fields):
        spans.replace_attributes(span, _without(keys, fields))


def is_about_an_error(record: Any) -> bool:
    severity = getattr(record.severity_number, "value", 0)
    return severity >= _WARNING or "exception.type" in spans.fields_of(record.attributes)


def remove_from_record(record: Any, errors: PassingErrors) -> None:
    fields = spans.fields_of(record.attributes)
    if keys := errors.keys_in(fields):
        if "exception.message" in keys:
            errors = errors.plus(quoted_errors.messages_in(fields))
        record.attributes = spans.with_fields(record.attributes, _without(keys, fields))
    if errors.are_in(record.body, is_about_an_error(record)):
        record.body = None


def _without(keys: list[str], fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key not in keys}
