"""Digest a call, and let the rule for quotes learn its text before we drop it."""

import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from opentelemetry.trace import StatusCode

from ..calls import facts
from ..calls.call import (
    CUT_STREAM,
    INCOMPLETE,
    NO_CONTENT,
    UNREAD,
    Call,
    add_reply,
    add_request,
    fail,
    gave_up,
)
from ..calls.dialects import read_entries
from ..calls.items import Reply, Request
from ..privacy.quotes import NO_TRACE, CallReach
from ..readers import reader_for, request_of
from ..readers.view import Reader, SpanView
from ..settings import warn_once
from .sdk import spans
from .sdk.spans import SdkSpan

_MAX_CAUSES = 8
_LETTER = re.compile(r"\w")
_OUTCOMES = {
    NO_CONTENT: "arrived without its messages, so it has no fingerprints",
    INCOMPLETE: "was recorded only in part, because its library or a limit of the SDK left something out",
}
_CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_ANY_CURE = f"Switch its content capture on; for the official instrumentations, set {_CONTENT}=SPAN_ONLY."
_ITERATORS = (
    "Then pass messages and tools as lists: with that variable, the official OpenAI instrumentation uses up "
    "an iterator, and the request is sent without them."
)


def digest_request(call: Call, request: Request | None, reach: CallReach) -> None:
    text = add_request(call, request)
    try:
        reach.see_request(text)
    except Exception as error:
        fail(call, error)


def digest_reply(call: Call, reply: Reply, reach: CallReach) -> None:
    items = add_reply(call, reply)
    try:
        reach.see_reply(reply, items)
    except Exception as error:
        fail(call, error)


def read_span(span: SdkSpan, view: SpanView, reader: Reader) -> Call:
    """Digest the call that an instrumentation has recorded. A damaged reply does not lose the request."""
    call = Call()
    reach = reach_of(span)
    request = reply = None
    try:
        request = request_of(view, reader)
    except Exception as error:
        fail(call, error)
    digest_request(call, request, reach)
    try:
        reply = None if view.failed else reader.reply(view)
    except Exception as error:
        fail(call, error)
    if reply is not None:
        digest_reply(call, reply, reach)
    return call


def gap_of_failure(view: SpanView) -> str:
    """A call that failed without usage is free, unless its span shows that the provider had begun on it."""
    if facts.TIME_TO_FIRST_CHUNK in view.attributes or _has_text_of_a_reply(view):
        return CUT_STREAM
    raised = (event.attributes.get("exception.type") for event in view.events)
    types = (view.attributes.get(facts.ERROR_TYPE), *raised)
    return UNREAD if any(gave_up(str(each)) for each in types) else ""


def _has_text_of_a_reply(view: SpanView) -> bool:
    reader = reader_for(view)
    with suppress(Exception):  # the reply may stop anywhere
        reply = reader and reader.reply(view)
        entries = reply.choices[0] if reply else []
        return any(item.parts for item in read_entries(entries, []))
    return False


def reach_of(span: SdkSpan) -> CallReach:
    """Where the text of this span's model call may not be quoted."""
    context = span.context
    return CallReach(NO_TRACE if span.parent is None else context.trace_id, context.trace_flags.sampled)


def amend(span: SdkSpan, view: SpanView, fields: dict[str, Any]) -> None:
    """Add the fields that the span lacks, and take off those that are ``None``."""
    if fields:
        merged = {**fields, **view.attributes}
        withdrawn = {key for key, value in fields.items() if value is None}
        spans.replace_attributes(span, {key: value for key, value in merged.items() if key not in withdrawn})
        view.attributes = spans.attributes_of(span)


def warn_if_unread(call: Call, has_failed: bool, cure: str) -> None:
    if call.fault:
        warn_once(f"A model call could not be read ({call.fault}); its span has status '{call.status}'")
    if has_failed or not (call.status == NO_CONTENT or (call.status == INCOMPLETE and cure)):
        return
    cure = cure or _ANY_CURE
    if _CONTENT in cure:
        cure = f"{cure} {_ITERATORS}"
    warn_once(
        f"A model call {_OUTCOMES[call.status]}. It was not read from HTTP. If you have switched the wire "
        f"off, switch it on. Otherwise have the library record more. {cure} "
        "otel-capture removes the text before export."
    )


def errors_of(span: SdkSpan) -> list[str]:
    """Return the messages of the errors that a span has recorded, or that are ending it."""
    fields = spans.attributes_of(span)
    recorded = []
    for event in spans.events_of(span):
        recorded += error_messages(spans.fields_of(event.attributes))
    if recorded:
        raised = raised_errors()
        return recorded + raised if raised and raised[0] in recorded else recorded
    if span.status.status_code is not StatusCode.ERROR and "error.type" not in fields:
        return []
    # Many libraries record only the type. Then the error that is ending the span is still being raised.
    messages = error_messages(fields) + raised_errors()
    description = span.status.description
    if description and description not in (fields.get("error.type"), type(sys.exc_info()[1]).__name__):
        messages.append(description)
    return messages


def error_messages(fields: Mapping[str, Any]) -> list[str]:
    texts = (fields.get("exception.message"), fields.get("error.message"))
    return [text for text in texts if isinstance(text, str) and _LETTER.search(text)]


def raised_errors() -> list[str]:
    """The message of the error being raised and of each cause, and the provider's reply if they carry it."""
    error = sys.exc_info()[1]
    texts: list[str] = []
    with suppress(Exception):  # the application's own __str__ or properties
        for _ in range(_MAX_CAUSES):
            if error is None:
                break
            message = str(error)
            texts.append(message)
            # httpx and requests keep a reply in `_content`. `content` might read from the network.
            reply = getattr(getattr(error, "response", None), "_content", None) or getattr(
                error, "body", None
            )
            if reply:
                texts.append(reply.decode(errors="replace") if isinstance(reply, bytes) else str(reply))
            error = error.__cause__ or (None if message else error.__context__)
    return texts
