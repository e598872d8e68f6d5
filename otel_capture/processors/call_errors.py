"""Find the provider's error in what a library recorded of a model call, so that nobody quotes it."""

import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from opentelemetry.trace import StatusCode

from ..privacy.quotes import CallReach
from ..privacy.recognition import is_genai_scope
from ..privacy.span_names import OPERATION_KEYS
from ..readers import reader_for
from .sdk import spans
from .span_context import reach_of, view_of
from .state import state_of

_MAX_CAUSES = 8
_LETTER = re.compile(r"\w")
_ALSO_ASK_A_MODEL = ("embeddings", "embedding", "rerank", "reranker")


def remember_errors(span: Any) -> None:
    """Remember the errors of a GenAI span that calls a model. Call this before its text is removed."""
    messages = _messages_of(span)
    if messages and _calls_a_model(span):
        reach = reach_of(span)
        for message in dict.fromkeys(messages):
            reach.see_error(message)


def remember_raised(reach: CallReach) -> None:
    """Remember the error that a model call is raising."""
    for message in _texts_of(sys.exc_info()[1]):
        reach.see_error(message)


def messages_in(fields: Mapping[str, Any]) -> list[str]:
    """Return the error's message in these attributes, if they have one."""
    texts = (fields.get("exception.message"), fields.get("error.message"))
    return [text for text in texts if isinstance(text, str) and _LETTER.search(text)]


def _calls_a_model(span: Any) -> bool:
    """The error of a tool or an agent is the application's own. A library's span that does not say what it is
    may be a model call.
    """
    view = view_of(span)
    if state_of(span).call is not None or reader_for(view) is not None:
        return True
    operations = [str(view.attributes[key]).lower() for key in OPERATION_KEYS if key in view.attributes]
    return operations[0] in _ALSO_ASK_A_MODEL if operations else is_genai_scope(view.scope)


def _messages_of(span: Any) -> list[str]:
    fields = spans.attributes_of(span)
    raised = sys.exc_info()[1]
    recorded = [
        text for event in spans.events_of(span) for text in messages_in(spans.fields_of(event.attributes))
    ]
    if recorded:
        in_flight = _texts_of(raised)
        return recorded + in_flight if in_flight and in_flight[0] in recorded else recorded
    if span.status.status_code is not StatusCode.ERROR and "error.type" not in fields:
        return []
    # Many libraries record only the type. Then the error that is ending the span is still being raised.
    messages = messages_in(fields) + _texts_of(raised)
    description = span.status.description
    if description and description not in (fields.get("error.type"), type(raised).__name__):
        messages.append(description)
    return messages


def _texts_of(error: BaseException | None) -> list[str]:
    """The message of an error and of each of its causes, and the provider's reply if they carry it."""
    texts: list[str] = []
    with suppress(Exception):  # the application's own __str__ or properties
        for _ in range(_MAX_CAUSES):
            if error is None:
                break
            message = str(error)
            texts.append(message)
            reply = _reply_of(error)
            if reply:
                texts.append(reply.decode(errors="replace") if isinstance(reply, bytes) else str(reply))
            error = error.__cause__ or (None if message else error.__context__)
    return texts


def _reply_of(error: BaseException) -> object:
    """The failed reply, which often says more than the message does.

    httpx and requests keep it in ``_content`` once it has been read. ``content`` might read from the network.
    """
    return getattr(getattr(error, "response", None), "_content", None) or getattr(error, "body", None)
