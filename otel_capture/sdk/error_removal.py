"""Passing errors on the SDK's spans and log records: finding them, and taking them off."""

import sys
from contextlib import suppress
from typing import Any

from opentelemetry.sdk.trace import Event
from opentelemetry.trace import Link, Status, StatusCode

from ..redaction import quoted_errors
from ..redaction.prose import texts_in
from ..redaction.quoted_errors import PassingErrors
from . import spans

_WARNING = 13  # the lowest severity number of that name
_MAX_CAUSES = 8


def remember_errors(span: Any) -> None:
    """Remember the errors that a GenAI span has recorded. Call this before its text is removed."""
    fields, status, raised = spans.attributes_of(span), span.status, sys.exc_info()[1]
    messages = []
    for event in spans.events_of(span):
        messages += quoted_errors.messages_in(spans.fields_of(event.attributes))
    if not messages and (status.status_code is StatusCode.ERROR or "error.type" in fields):
        # Many record only the type. Then the error that is ending the span is still being raised.
        messages = quoted_errors.messages_in(fields) + _texts_of(raised)
        types = fields.get("error.type"), type(raised).__name__
        if status.description and status.description not in types:
            messages.append(status.description)
    elif messages and (texts := _texts_of(raised)) and texts[0] in messages:
        messages += texts
    if messages:
        quoted_errors.remember(span.context.trace_id, messages)


def _texts_of(error: BaseException | None) -> list[str]:
    """The message of an error and of each of its causes, and the provider's reply if they carry it."""
    texts: list[str] = []
    with suppress(Exception):  # the application's own __str__ or properties
        for _ in range(_MAX_CAUSES):
            if error is None:
                break
            texts.append(message := str(error))
            if reply := _reply_of(error):
                texts.append(reply.decode(errors="replace") if isinstance(reply, bytes) else str(reply))
            error = error.__cause__ or (None if message else error.__context__)
    return texts


def _reply_of(error: BaseException) -> object:
    """The failed reply, which often says more than the message does.

    httpx and requests keep it in ``_content`` once it has been read. ``content`` might read from the network.
    """
    return getattr(getattr(error, "response", None), "_content", None) or getattr(error, "body", None)


def remove_from_span(span: Any, errors: PassingErrors) -> None:
    events, removed_messages = [], []
    for event in spans.events_of(span):
        kept, messages = _without_quotes(event.attributes, errors)
        removed_messages += messages
        events.append(
            Event("event" if errors.are_in(event.name, False) else event.name, kept, event.timestamp)
        )
    if events:
        spans.replace_events(span, events)
    if links := spans.links_of(span):
        spans.replace_links(
            span, [Link(link.context, _without_quotes(link.attributes, errors)[0]) for link in links]
        )
    description = span.status.description
    if description and (errors.are_in(description, True) or _repeats(description, removed_messages)):
        spans.replace_status(span, Status(span.status.status_code))
    if errors.are_in(span.name, False):
        spans.replace_name(span, span.kind.name.lower())
    fields = spans.attributes_of(span)
    if keys := errors.keys_in(fields):
        spans.replace_attributes(span, _without(keys, fields))


def is_about_an_error(record: Any) -> bool:
    severity = getattr(record.severity_number, "value", 0)
    return severity >= _WARNING or "exception.type" in spans.fields_of(record.attributes)


def remove_from_record(record: Any, errors: PassingErrors) -> None:
    record.attributes, removed_messages = _without_quotes(record.attributes, errors)
    if errors.are_in(record.body, is_about_an_error(record)) or _repeats(record.body, removed_messages):
        record.body = None


def _without_quotes(attributes: Any, errors: PassingErrors) -> tuple[Any, list[str]]:
    """The attributes that may stay, and the message of their exception if that may not.

    Such a message may be that of an error which ours has caused. A status or a log's body may repeat it.
    """
    fields = spans.fields_of(attributes)
    if not (keys := errors.keys_in(fields)):
        return attributes, []
    messages = quoted_errors.messages_in(fields) if "exception.message" in keys else []
    return spans.with_fields(attributes, _without(keys, fields)), messages


def _repeats(value: object, messages: list[str]) -> bool:
    return any(message in str(text) for message in filter(None, messages) for text in texts_in(value))


def _without(keys: list[str], fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key not in keys}
