"""Count a call once, although a framework and the client may each make a span for it.

A span that counts as the call is a *row*. Of two spans with messages, the first to end is the row. A span
without messages leaves the row to a model-call span around it.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from ..calls import facts
from ..calls.call import Call
from ..readers import reader_for
from .sdk import spans
from .span_context import parent_of, view_of
from .state import SpanState, state_of

_MAX_NESTING = 4


@dataclass(slots=True)
class _Row:
    span_id: int
    inside: tuple[int, ...]  # the ids of its parent and of the span around it
    trace_id: int
    is_root: bool
    ids: tuple[Any, ...]  # of its conversation, under each key that there is for one
    start: int
    end: int
    response_id: str
    conversation: bytes | None
    turns: int | None
    scopes: list[str]  # that have described it


@dataclass(slots=True)
class _RecentRows:
    rows: deque[_Row] = field(default_factory=lambda: deque(maxlen=1024))
    scopes: set[str] = field(default_factory=set)  # up to two: with only one, there are no duplicates


_by_provider: WeakKeyDictionary[Any, _RecentRows] = WeakKeyDictionary()


def _recent_rows(span: Any) -> _RecentRows:
    provider = spans.pipeline_of(span) or type(span)  # the copy of an ended span does not know its provider
    return _by_provider.get(provider) or _by_provider.setdefault(provider, _RecentRows())


def is_duplicate(span: Any, state: SpanState, call: Call) -> bool:
    scope, request, recent = spans.scope_name(span), call.request, _recent_rows(span)
    row = _Row(
        span.context.span_id,
        (span.parent.span_id if span.parent else 0, state.around_id),
        span.context.trace_id,
        span.parent is None,
        tuple(map(spans.attributes_of(span).get, facts.CONVERSATION)),
        span.start_time,
        span.end_time,
        call.response_id,
        request.conversation if request else None,
        (request.turn.count if request.turn else 0) if request else None,
        [scope],
    )
    if len(recent.scopes) < 2:
        recent.scopes.add(scope)
    if len(recent.scopes) > 1:
        for other in reversed(recent.rows.copy()):
            if other.end < row.start:
                break
            if scope not in other.scopes and _is_same(row, other):
                other.scopes.append(scope)
                return True
    if request is None and _is_inside_a_call(span, scope):
        return True
    recent.rows.append(row)
    return False


def wraps_its_call(span: Any, state: SpanState) -> bool:
    """Whether a child span of the same library was already the row. Some libraries report a call on both."""
    parent = parent_of(span)
    if parent is not None and spans.scope_name(parent) == spans.scope_name(span):
        state_of(parent).holds_a_call = True
    return state.holds_a_call


def _is_same(row: _Row, other: _Row) -> bool:
    """Whether two spans that overlap in time, made by different instrumentations, describe one call."""
    if row.response_id and row.response_id == other.response_id:
        return True
    if any(one and another and one != another for one, another in zip(row.ids, other.ids, strict=True)):
        return False
    is_nested = row.span_id in other.inside or other.span_id in row.inside
    # With no span around them, each instrumentation of a call starts a trace of its own.
    if row.trace_id != other.trace_id and not (is_nested and (row.is_root or other.is_root)):
        return False
    same_request = row.conversation is not None and row.conversation == other.conversation
    if row.response_id and other.response_id:
        return is_nested and same_request  # some frameworks make up an id of their own
    # Each instrumentation loses something else of the messages, but none loses a turn.
    return same_request or (is_nested and (row.turns == other.turns or None in (row.turns, other.turns)))


def _is_inside_a_call(span: Any, scope: str) -> bool:
    outer = span
    for _ in range(_MAX_NESTING):
        around = state_of(outer).around
        outer = around and around()
        if outer is None or spans.pipeline_of(outer) is not spans.pipeline_of(span):
            return False
        if spans.scope_name(outer) != scope and (state_of(outer).call or reader_for(view_of(outer))):
            return True
    return False
