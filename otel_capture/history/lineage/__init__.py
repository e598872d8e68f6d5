"""Find each call's parent among recent calls, and describe what the call changed in the parent's request.

- *Item*: one message or tool result. A *turn* is an item that the model wrote.
- *Parent*: the call whose reply is the last turn in this call's request.
- *Harness*: the application code that builds the requests. It may *rewrite* the history, for example with
  a *window*, which keeps only the task and the latest items.
- *Dialogue*: a request's items after the instructions. Its *opening* is the items before the first turn,
  and its *tail* is the items after the last turn, which the model has to answer.
- *Render*: the request's model, tools and options. *Echo*: how a reply came back in the next request.
- *Near* calls share a conversation id or a trace. An *open* call has no child yet.
- *Rare* item: only one call got it as a reply, or had it in its tail.
- *Twins*: calls with the same request and the same reply.

Read ``Lineage.place`` and ``_judge`` below first, then ``search.py``.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import count, islice
from typing import Any

from ...calls.call import Call
from ...calls.digests.render import Render
from ...calls.guard import Guard, Result
from . import search
from .alignment import common_length
from .diagnosis import compare, extent_of
from .index import (
    KEPT,
    ORPHAN,
    RESPONSE,
    UNREADABLE,
    UNSEEN,
    Index,
    Record,
    fill_record,
    key,
    key_of_request,
    new_record,
)
from .query import AmbiguousError, Query
from .tie_breaking import has_rival, may_have_unseen_rival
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
    """Remembers recent calls, and finds each new call's parent among them. Thread-safe."""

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
        """Find the call's parent, compare the two, and add the call to the index."""
        return self._guard.run(self._place, call, origin, conversation) or Verdict(UNKNOWN)

    def keep(self, verdict: Verdict, note: Any, size: int, keys: Iterable[int] = ()) -> None:
        """Attach ``note`` to the verdict's call until that is evicted. ``size`` counts towards the limit.

        ``recall`` then finds the call under each of the ``keys``, which are hashes.
        """
        self._guard.run(self._index.keep, verdict.serial, note, size, keys)

    def recall(self, mark: int, most: int = 1) -> list[Earlier]:
        """Return up to ``most`` calls that ``keep`` stored under ``mark``, latest first."""
        return self._guard.run(self._recall, key(KEPT, mark), most) or []

    def shared(self, verdict: Verdict, earlier: Earlier) -> Extent:
        """Return the size of the items that both calls begin with, or zero if either call was evicted."""
        return self._guard.run(self._shared, verdict.serial, earlier.serial) or NOTHING

    def consult(self, function: Callable[..., Result], *arguments: object) -> Result | None:
        """Call ``function`` with the index and the arguments, while no other thread can use the index."""
        return self._guard.run(function, self._index, *arguments)

    def clear(self) -> None:
        self._guard.run(self._index.clear)

    def _recall(self, kept: int, most: int) -> list[Earlier]:
        index = self._index
        return [index.as_earlier(index.record(serial)) for serial in islice(index.find((kept,)), most)]

    def _shared(self, *serials: int) -> Extent:
        one, other = (
            [*record.instruction_items, *self._index.dialogues.items(record.serial)] if record else []
            for record in map(self._index.get, serials)
        )
        return extent_of(one[: common_length(one, other)])

    def _place(self, call: Call, origin: Origin, conversation: str) -> Verdict:
        index = self._index
        request = call.closed
        record = new_record(next(self._serials), call, origin, conversation)
        if request is None or call.render is None or not request.supported:
            record.keys += (key(UNREADABLE),)
            index.add(record)
            return Verdict(UNKNOWN)
        fill_record(record, call, request, call.render)
        query = Query(index, record, request, call.render)
        try:
            verdict, kept = _judge(query, call)
        except AmbiguousError:
            verdict, kept = Verdict(AMBIGUOUS), 0
        verdict.serial = record.serial
        record.depth = verdict.depth
        keys = [*record.keys, key_of_request(call, record)]
        measurement = None
        if request.turn and not verdict.parent:
            keys.append(key(ORPHAN, request.opening))
        if verdict.status == UNKNOWN:
            keys.append(key(UNSEEN, (request.opening, request.count)))
        if call.response_id:
            keys.append(key(RESPONSE, call.response_id))
        # If the server holds the history, the request has only the new items, so do not index its content.
        if not (call.previous_response_id or call.server_conversation):
            keys += search.content_keys(query, call)
            if record.input_tokens is not None:
                measurement = record.setting, record.extent, record.input_tokens
        record.keys = tuple(set(keys))
        items = request.items_from(request.instructions.count + kept)
        path = verdict.earlier.serial if verdict.earlier else 0, kept, items, measurement
        index.add(record, query.render, request.instructions, path)
        return verdict


def _judge(query: Query, call: Call) -> tuple[Verdict, int]:
    """Return the verdict, and how many leading dialogue items the call shares with the earlier call."""
    record = query.call
    turn = query.request.turn
    if call.server_conversation and not call.previous_response_id:
        return Verdict(UNKNOWN), 0  # we cannot tell which call of that conversation came last
    match = search.by_response_id(query, call.previous_response_id) if call.previous_response_id else None
    if match:
        _take_over(query, call, match.parent)
    earlier = search.find_repeated(query, key_of_request(call, record))
    if earlier:
        return _repeated(query, earlier), query.request.count - query.request.instructions.count
    if not call.previous_response_id:
        if turn is None:
            return Verdict(ROOT, depth=0), 0
        match = search.by_content(query, turn)
        if match and may_have_unseen_rival(query, turn):
            raise AmbiguousError
    if match is None:
        return Verdict(UNKNOWN), 0
    query.index.mark_continued(match.parent.serial, record.serial)
    record.parent = match.parent.span
    record.parent_identity = match.parent.identity
    record.family = match.parent.family
    return compare(match)


def _repeated(query: Query, earlier: Record) -> Verdict:
    """Return the verdict for a call that sends the same request as ``earlier``, such as a retry."""
    record = query.call
    turn = query.request.turn
    facts = query.index.as_earlier(earlier)
    record.family = earlier.family
    record.chars = earlier.chars
    verdict = Verdict(REPEATED, earlier=facts, intact=facts.extent)
    # Inherit the earlier call's parent, unless a window could have cut another history to the same request.
    identity = earlier.parent_identity
    if turn and earlier.parent and (has_rival(query, turn, identity) or may_have_unseen_rival(query, turn)):
        return verdict
    verdict.parent = Origin._make(earlier.parent) if earlier.parent else None
    verdict.depth = earlier.depth
    record.parent = earlier.parent
    record.parent_identity = identity
    return verdict


def _take_over(query: Query, call: Call, previous: Record) -> None:
    """Give the call the tools and instructions that the server carries over from ``previous``.

    If ``previous`` only warmed the server up, there is no history, so the call is treated as a whole request.
    """
    record = query.call
    if call.continues_thread:
        record.outer_instructions, record.outer_chars = previous.outer_instructions, previous.outer_chars
    if (call.continues_thread or previous.stores_tools) and not query.render.tool_count:
        query.render = _with_tools(query.render, query.index.render(previous))
        record.stores_tools = True
    if _is_warm_up(previous):
        call.previous_response_id = ""


def _is_warm_up(record: Record) -> bool:
    """Whether the call had no items besides instructions that the server does not keep, and got no reply."""
    return record.depth == 0 and not record.choices and record.extent[0] == bool(record.outer_chars)


def _with_tools(own: Render, earlier: Render) -> Render:
    if (own.model, own.options) == (earlier.model, earlier.options):
        return earlier
    return replace(earlier, model=own.model, bare_model=own.bare_model, options=own.options)
