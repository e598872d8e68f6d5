"""Recognise an instrumentation's span for a call that the wire has recorded already.

Most such spans are open when the request is sent, and `wire/enclosing.py` marks them then. This file is for
the others: LiteLLM, for example, makes its span only once the reply has come, and on another thread.
"""

from collections import deque
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from ..calls.call import Call
from ..privacy.allowlist import JSON_NUMBER_KEYS
from .sdk import spans
from .state import state_of

_MAX_CALLS = 256
_USAGE_PREFIXES = ("gen_ai.usage.", "llm.token_count.", "llm.usage.", "llm.cost.", *JSON_NUMBER_KEYS)


class _SeenCall(NamedTuple):
    trace_id: int
    parent_id: int | None
    start: int
    end: int
    response_id: str
    model: str
    conversation: bytes | None  # None if the request could not be read
    turns: int | None
    scopes: list[str]  # that have described it


_by_provider: WeakKeyDictionary[Any, deque[_SeenCall]] = WeakKeyDictionary()


def remember(span: Any, call: Call) -> None:
    provider = _provider_of(span)
    recent = _by_provider.get(provider) or _by_provider.setdefault(provider, deque(maxlen=_MAX_CALLS))
    recent.append(_seen(span, call))


def was_on_the_wire(span: Any, call: Call) -> bool:
    """Whether a call that was read from ``span`` is one that the wire saw."""
    around = state_of(span).around
    held = state_of(outer).exchange if around and (outer := around()) else None
    if held is not None and span.start_time <= held.start:  # its row will be the span around this one
        return True
    recent = _by_provider.get(_provider_of(span))
    if recent is None:
        return False
    told = _seen(span, call)
    for sent in reversed(recent.copy()):
        if told.scopes[0] not in sent.scopes and _is_same(told, sent):
            sent.scopes.extend(told.scopes)
            return True
    return False


def remove_usage(span: Any) -> None:
    """Take the usage off a span whose call has its row elsewhere, or a backend would count it twice."""
    kept = {
        key: value for key, value in spans.attributes_of(span).items() if not key.startswith(_USAGE_PREFIXES)
    }
    spans.replace_attributes(span, kept)


def _is_same(told: _SeenCall, sent: _SeenCall) -> bool:
    """``told`` is an instrumentation's account. It may have an id that it made up, and may lose messages."""
    if told.response_id and told.response_id == sent.response_id:
        return True
    is_same_trace = told.trace_id == sent.trace_id
    is_same_request = told.conversation is not None and told.conversation == sent.conversation
    if is_same_trace and is_same_request:
        return True
    # Either may have begun a trace of its own, if it did not see the application's span.
    is_beside = told.parent_id == sent.parent_id or None in (told.parent_id, sent.parent_id)
    is_around = told.start <= sent.start <= told.end
    is_alike = told.turns in (None, sent.turns) and (told.model in sent.model or sent.model in told.model)
    return is_beside and is_around and (is_same_request or is_alike)


def _seen(span: Any, call: Call) -> _SeenCall:
    request = call.request
    return _SeenCall(
        span.context.trace_id,
        span.parent and span.parent.span_id,
        span.start_time,
        span.end_time,
        call.response_id,
        call.model,
        request.conversation if request else None,
        (request.turn.count if request.turn else 0) if request else None,
        [spans.scope_name(span)],
    )


def _provider_of(span: Any) -> Any:
    return spans.pipeline_of(span) or type(span)  # the copy of an ended span does not know its provider
