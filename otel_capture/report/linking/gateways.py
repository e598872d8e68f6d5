"""Count a call once if it was recorded on both sides of a gateway.

The *outer* span is the application's request to the gateway, and the *inner* one is the gateway's request to
the provider. They may differ in key, trace and model name, so we go by what a gateway passes through: the
reply's id and its counts of tokens.
"""

from collections.abc import Callable, Sequence
from dataclasses import fields
from operator import attrgetter

from ..model.calls import MICROSECONDS, ReportedCall
from .join import index

_CLOCK_SKEW = 60 * MICROSECONDS
_RANDOM_ID_CHARS = 20  # a shorter id may be a counter's, which another server could have reached too
_MOST_COMPARED = 64  # a load test has very many calls that are alike
# The application knows these best. All else is about the money, which the gateway saw first hand.
_OF_THE_APPLICATION = frozenset(
    {"id", "start", "end", "conversation_id", "origin", "route", "setup", "outcome"}
    | {"response_id", "tokens", "dimensions"}
    | {"request", "history", "assistant", "next_history", "next_assistant", "input_size", "contents", "sizes"}
    | {"cache", "lineage", "parent_id", "parent"}
)
_OF_THE_GATEWAY = [field.name for field in fields(ReportedCall) if field.name not in _OF_THE_APPLICATION]

_Rule = Callable[[ReportedCall, ReportedCall], bool]


def merge_gateway_calls(calls_by_id: dict[bytes, ReportedCall]) -> int:
    """Take the inner spans out of the dict, and return how many there were."""
    if len({call.route for call in calls_by_id.values()}) < 2:
        return 0
    outer_ids: dict[bytes, bytes] = {}
    for alike in index(calls_by_id.values(), attrgetter("response_id"))[1].values():
        # A mock or a cassette gives many replies one id. Then the id proves nothing without the clocks.
        is_unique = len({call.route for call in alike}) == len(alike)
        _merge(alike, _is_near if is_unique else _encloses, calls_by_id, outer_ids)
    for alike in index(calls_by_id.values(), _usage)[1].values():
        _merge(alike, _is_reissued, calls_by_id, outer_ids)
    for call in calls_by_id.values() if outer_ids else ():
        while call.parent_id in outer_ids:
            call.parent_id = outer_ids[call.parent_id]
            call.parent = None
    return len(outer_ids)


def _usage(call: ReportedCall) -> int | None:
    return hash((call.input_tokens, call.output_tokens)) if call.input_tokens else None


def _merge(
    alike: Sequence[ReportedCall],
    is_same: _Rule,
    calls_by_id: dict[bytes, ReportedCall],
    outer_ids: dict[bytes, bytes],
) -> None:
    """Merge the shortest spans first, so that the provider's figures pass through a chain of gateways."""
    if len({call.route for call in alike}) < 2:
        return
    by_start = sorted(alike, key=attrgetter("start", "id"))
    has_inner: set[ReportedCall] = set()
    for place, inner in sorted(enumerate(by_start), key=lambda each: _duration(each[1])):
        around = by_start[max(place - _MOST_COMPARED, 0) : place + _MOST_COMPARED]
        free = (call for call in around if call not in has_inner and call.id not in outer_ids)
        outers = [call for call in free if _may_be_two_sides(call, inner) and is_same(call, inner)]
        if outers:
            outer = min(outers, key=lambda call: (call.trace_id != inner.trace_id, _duration(call)))
            _take_the_money(outer, inner)
            has_inner.add(outer)
            outer_ids[inner.id] = outer.id
            del calls_by_id[inner.id]


def _duration(call: ReportedCall) -> int:
    return call.end - call.start


def _may_be_two_sides(outer: ReportedCall, inner: ReportedCall) -> bool:
    """Two requests to one server are two calls. Spans of earlier releases name no process, and stay."""
    one, other = outer.route, inner.route
    if one == other or one.process_id is None or other.process_id is None:
        return False
    if one.server is not None and (one.server, one.port) == (other.server, other.port):
        return False
    counts = ((outer.input_tokens, inner.input_tokens), (outer.output_tokens, inner.output_tokens))
    return all(mine == theirs or None in (mine, theirs) for mine, theirs in counts) or outer.gap is not None


def _encloses(outer: ReportedCall, inner: ReportedCall) -> bool:
    """A gateway may pass the last chunk on before it has read the end of the stream itself."""
    return outer.start <= inner.start < outer.end and _duration(inner) <= 2 * _duration(outer)


def _is_near(outer: ReportedCall, inner: ReportedCall) -> bool:
    """Two machines' clocks may disagree, but the outer call still takes longer."""
    if _encloses(outer, inner):
        return True
    if outer.route.process_id == inner.route.process_id or _encloses(inner, outer):
        return False
    is_soon = abs(outer.start - inner.start) <= _CLOCK_SKEW
    has_random_id = len(outer.response_id or "") >= _RANDOM_ID_CHARS
    return is_soon and has_random_id and _duration(outer) >= _duration(inner)


def _is_reissued(outer: ReportedCall, inner: ReportedCall) -> bool:
    """Whether a gateway passed the reply on under an id of its own, or the reply has none."""
    if outer.route.process_id == inner.route.process_id or not _encloses(outer, inner):
        return False
    replies = outer.next_assistant, inner.next_assistant
    if outer.setup.scheme == inner.setup.scheme and None not in replies and replies[0] != replies[1]:
        return False
    is_other_service = outer.origin.service != inner.origin.service
    return outer.trace_id == inner.trace_id or (is_other_service and outer.input_size == inner.input_size)


def _take_the_money(outer: ReportedCall, inner: ReportedCall) -> None:
    """Give the application's call the model that answered, and its cost, unless the gateway stated one."""
    if outer.billed_usd is not None or inner.input_tokens is None:
        return
    for name in _OF_THE_GATEWAY:
        setattr(outer, name, getattr(inner, name))
    outer.setup = outer.setup._replace(model=inner.setup.model)
    outer.cache = outer.cache._replace(long_write_tokens=inner.cache.long_write_tokens)
