"""Which call each call continued, where it rewrote that call's request, and what that cost."""

from collections.abc import Iterable
from itertools import count, islice
from typing import Any

from ..call import Call
from ..guard import Guard
from . import filing, search
from .alignment import common_length
from .comparison import compare, extent_of
from .index import Index
from .query import AmbiguousError, Query
from .record import KEPT, ORPHAN, RESPONSE, UNREADABLE, UNSEEN, Record, key
from .twins import has_rival, may_have_unseen_rival
from .verdict import (
    AMBIGUOUS,
    CONTINUED,
    NOTHING,
    REPEATED,
    REWRITTEN,
    ROOT,
    UNKNOWN,
    Earlier,
    Extent,
    Origin,
    Verdict,
)

__all__ = [
    "AMBIGUOUS",
    "CONTINUED",
    "REPEATED",
    "REWRITTEN",
    "ROOT",
    "UNKNOWN",
    "Earlier",
    "Extent",
    "Lineage",
    "Origin",
    "Verdict",
]


class Lineage:
    """Remembers recent calls, and places each new one among them. Thread-safe."""

    def __init__(self, max_bytes: int) -> None:
        self._index = Index(max_bytes)
        self._guard = Guard(self._index.clear)
        self._serials = count(1)

    @property
    def max_bytes(self) -> int:
        return self._index.max_bytes

    @max_bytes.setter
    def max_bytes(self, value: int) -> None:
        self._index.max_bytes = value

    def place(self, call: Call, origin: Origin, conversation: str) -> Verdict:
        return self._guard.run(self._place, call, origin, conversation) or Verdict(UNKNOWN)

    def keep(self, verdict: Verdict, note: Any, size: int, keys: Iterable[int] = ()) -> None:
        """Hold ``note`` for as long as the verdict's call, and count its ``size`` in bytes against the bound.

        ``recall`` finds the call under each of the ``keys``, which are hashes.
        """
        self._guard.run(self._index.keep, verdict.serial, note, size, {key(KEPT, mark) for mark in keys})

    def recall(self, mark: int, most: int = 1) -> list[Earlier]:
        """The last calls that were kept under a key, of any conversation, the latest first."""
        return self._guard.run(self._recall, key(KEPT, mark), most) or []

    def shared(self, verdict: Verdict, earlier: Earlier) -> Extent:
        """The items with which both calls begin; none if either has been dropped."""
        return self._guard.run(self._shared, verdict.serial, earlier.serial) or NOTHING

    def clear(self) -> None:
        self._guard.run(self._index.clear)

    def _recall(self, kept: int, most: int) -> list[Earlier]:
        index = self._index
        return [index.facts(index.record(serial)) for serial in islice(index.find((kept,)), most)]

    def _shared(self, *serials: int) -> Extent:
        one, other = (
            [*record.instruction_items, *self._index.paths.items(record.serial)] if record else []
            for record in map(self._index.get, serials)
        )
        return extent_of(one[: common_length(one, other)])

    def _place(self, call: Call, origin: Origin, conversation: str) -> Verdict:
        index, request = self._index, call.closed
        record = filing.new_record(next(self._serials), origin, conversation)
        if request is None or call.render is None or not request.supported:
            record.keys += (key(UNREADABLE),)
            index.add(record)
            return Verdict(UNKNOWN)
        filing.describe(record, call, request)
        query, request_key = Query(index, record, request, call.render), filing.request_key(call, record)
        try:
            verdict, kept = _judge(query, call, request_key)
        except AmbiguousError:
            verdict, kept = Verdict(AMBIGUOUS), 0
        verdict.serial, record.depth = record.serial, verdict.depth
        keys, measurement = [*record.keys, request_key], None
        if request.turn and not verdict.parent:
            keys.append(key(ORPHAN, request.opening))
        if verdict.status == UNKNOWN:
            keys.append(key(UNSEEN, (request.opening, request.count)))
        if call.response_id:
            keys.append(key(RESPONSE, call.response_id))
        # Where the server holds the history, the request says too little to be found by its content.
        if not (call.previous_response_id or call.server_conversation):
            keys += filing.content_keys(query, call.replies)
            if record.input_tokens is not None:
                measurement = record.setting, record.extent, record.input_tokens
        record.keys = tuple(set(keys))
        items = request.items_from(request.instructions.count + kept)
        index.add(
            record,
            call.render,
            request.instructions,
            (verdict.earlier.serial if verdict.earlier else 0, kept, items, measurement),
        )
        return verdict


def _judge(query: Query, call: Call, request_key: int) -> tuple[Verdict, int]:
    """Also how many items of the earlier call's dialogue this call's begins with."""
    record, turn = query.call, query.request.turn
    if call.server_conversation and not call.previous_response_id:
        return Verdict(UNKNOWN), 0  # nothing says which of its calls came last
    if earlier := search.find_repeated(query, request_key):
        return _repeated(query, earlier), query.request.count - query.request.instructions.count
    if call.previous_response_id:
        match = search.by_response_id(query, call.previous_response_id)
    elif turn is None:
        return Verdict(ROOT, depth=0), 0
    else:
        match = search.by_content(query, turn)
        if match and may_have_unseen_rival(query, turn):
            raise AmbiguousError
    if match is None:
        return Verdict(UNKNOWN), 0
    query.index.mark_continued(match.parent.serial, record.serial)
    record.parent, record.parent_identity = match.parent.span, match.parent.identity
    record.family = match.parent.family
    return compare(match)


def _repeated(query: Query, earlier: Record) -> Verdict:
    record, turn, facts = query.call, query.request.turn, query.index.facts(earlier)
    record.family, record.chars = earlier.family, earlier.chars
    verdict = Verdict(REPEATED, earlier=facts, intact=facts.extent)
    # Behind a window, equal requests need not have one parent.
    if not (
        turn
        and earlier.parent
        and (has_rival(query, turn, earlier.parent_identity) or may_have_unseen_rival(query, turn))
    ):
        verdict.parent, verdict.depth = (
            Origin._make(earlier.parent) if earlier.parent else None,
            earlier.depth,
        )
        record.parent, record.parent_identity = earlier.parent, earlier.parent_identity
    return verdict
