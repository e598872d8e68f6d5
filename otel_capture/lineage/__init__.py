"""Which call each call continued, where it rewrote that call's request, and what that cost."""

from collections.abc import Hashable, Iterable
from itertools import count
from typing import Any

from ..call import Call
from ..digests.chain import Prefix
from ..guard import Guard
from ..items import SYSTEM
from . import diagnosis, search
from .alignment import common_prefix
from .index import Choice, Index, Node, Record
from .verdict import (
    AMBIGUOUS,
    CONTINUED,
    REPEATED,
    REWRITTEN,
    ROOT,
    UNKNOWN,
    Earlier,
    Extent,
    Measurement,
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

    def keep(self, verdict: Verdict, note: Any, size: int, keys: Iterable[int] = ()) -> None:
        """Hold ``note`` for as long as the verdict's call, and count its ``size`` in bytes against the bound.

        ``recall`` finds the call under each of the ``keys``, which are hashes.
        """
        self._guard.run(self._index.keep, verdict.serial, note, size, tuple({("kept", k) for k in keys}))

    def recall(self, key: int, most: int = 1) -> list[Earlier]:
        """The last calls that were kept under ``key``, of any conversation, the latest first."""
        records = self._guard.run(self._index.latest, ("kept", key)) or []
        return [record.facts() for record in records[: -most - 1 : -1]]

    def shared(self, verdict: Verdict, earlier: Earlier) -> Extent:
        """The items with which both calls begin; none if either has been dropped."""
        return self._guard.run(self._shared, verdict.serial, earlier.serial) or Extent()

    def _shared(self, *serials: int) -> Extent | None:
        nodes = [record.request for serial in serials for record in self._index.latest(("serial", serial))]
        return common_prefix(*nodes).extent if len(nodes) == 2 else None

    def clear(self) -> None:
        self._guard.run(self._index.clear)

    def place(self, call: Call, origin: Origin, conversation: str) -> Verdict:
        return self._guard.run(self._place, call, origin, conversation) or Verdict(UNKNOWN)

    def _place(self, call: Call, origin: Origin, conversation: str) -> Verdict:
        index = self._index
        if call.closed is None or call.render is None or not call.closed.supported:
            unread = Record(origin, conversation, index.root, None)
            unread.keys = unread.scopes()
            index.add(unread)
            return Verdict(UNKNOWN)
        record = _record(call, call.closed, origin, conversation, index)
        try:
            verdict = self._judge(call, call.closed, record)
        except search.AmbiguousError:
            verdict = Verdict(AMBIGUOUS)
        record.parent, record.depth = verdict.parent, verdict.depth
        verdict.serial = record.serial = next(self._serials)
        record.keys += (("serial", verdict.serial),)
        index.add(record)
        return verdict

    def _judge(self, call: Call, request: Prefix, record: Record) -> Verdict:
        if call.server_conversation and not call.previous_response_id:
            return Verdict(UNKNOWN)  # nothing says which of its calls came last
        if earlier := search.find_repeated(self._index, record):
            record.family, record.chars = earlier.family, earlier.chars
            return Verdict(
                REPEATED,
                earlier.parent,
                earlier.depth,
                earlier=earlier.facts(),
                intact=earlier.request.extent,
            )
        if call.previous_response_id:
            match = search.by_response_id(self._index, record)
        elif request.turn is None:
            return Verdict(ROOT, depth=0)
        else:
            match = search.by_content(self._index, record, request.turn)
        if match is None:
            return Verdict(UNKNOWN)
        self._index.touch(match.parent)
        record.family = match.parent.family
        return _compare(match, record)


def _record(call: Call, request: Prefix, origin: Origin, conversation: str, index: Index) -> Record:
    node = index.intern(request)
    record = Record(
        origin,
        conversation,
        node,
        call.render,
        tuple([_choice(request, reply) for reply in call.replies]),
        call.response_id,
        call.previous_response_id,
        call.outer_instructions,
        prefilled=call.request is not call.closed,
        input_tokens=call.input_tokens,
        chars=request.chars,
        reply_chars=call.replies[0].chars - request.chars if call.replies else 0,
        family=origin.span_id,
        instructions=request.instructions,
    )
    keys: list[Hashable] = [*record.scopes(), node.dialogue]
    if call.response_id:
        keys.append(("response", call.response_id))
    # Where the server holds the history, the request says too little to be found by its content.
    if not (call.previous_response_id or call.server_conversation):
        for choice in record.choices:
            keys += (choice.history, choice.last.anonymous)
        if call.render is not None and call.input_tokens is not None:
            node.measured = (call.render.digest, call.input_tokens)
    record.keys = tuple(keys if len(record.choices) < 2 else dict.fromkeys(keys))
    return record


def _choice(request: Prefix, reply: Prefix) -> Choice:
    turn, first = reply.turn, reply
    assert turn is not None
    while first.before is not None and first.before is not request:
        first = first.before
    assistant = None if turn.item.lacks_call_ids else turn.assistant
    return Choice(first.item, turn.item, turn.index - request.count + 1, turn.history, assistant)


def _compare(match: search.Match, child: Record) -> Verdict:
    parent = match.parent
    assert parent.render is not None and child.render is not None
    depth = parent.depth + 1 if parent.depth is not None and match.is_direct else None
    verdict = Verdict(CONTINUED, parent.origin, depth, reused_chars=parent.chars, earlier=parent.facts())
    verdict.intact, whole = parent.request.extent, child.request.extent
    history = (match.history or child.request.ancestor(child.request.instructions)).extent
    verdict.added = Extent(*(a - b for a, b in zip(whole, history, strict=True)))
    changes = (
        set() if parent.render is child.render else diagnosis.render_changes(parent.render, child.render)
    )
    # The model, the tools and the options come before any item, so with them the whole prefix goes.
    intact = None if changes else parent.request

    if match.history is None:
        verdict.echo = diagnosis.EXACT  # the server sends its own reply back
        child.chars += parent.chars + parent.reply_chars - parent.outer_instructions.chars
        if parent.outer_instructions.strict != child.outer_instructions.strict:
            changes.add(diagnosis.INSTRUCTIONS_CHANGED)
            verdict.change_index, verdict.change_role, intact = 0, SYSTEM, None
            verdict.intact = Extent()
    else:
        verdict.echo = diagnosis.UNVERIFIED
        if match.reply and match.returned:
            verdict.echo = diagnosis.echo(match.reply, match.returned)
            if parent.prefilled and verdict.echo == diagnosis.ALTERED:
                verdict.echo = diagnosis.UNVERIFIED  # the harness may have joined prefill and reply
        common = common_prefix(parent.request, child.request)
        if common is not parent.request:
            changes |= diagnosis.item_changes(parent.request, match.history, common.count)
            verdict.change_index = common.count
            verdict.change_role = parent.request.ancestor(common.count + 1).item.role
            intact, verdict.intact = intact and common, common.extent
            _measure(verdict, parent, common)

    if intact is not parent.request:
        verdict.status = REWRITTEN
        verdict.changes = tuple(change for change in diagnosis.CHANGES if change in changes)
        verdict.reused_chars = intact.chars if intact else 0
    return verdict


def _measure(verdict: Verdict, parent: Record, intact: Node) -> None:
    if parent.input_tokens is None or parent.render is None:
        return
    verdict.measured_after = Measurement(parent.request.extent, parent.input_tokens)
    node = parent.request.before
    while node is not None:
        if node.measured is not None and node.measured[0] == parent.render.digest:
            if node.count <= intact.count:
                verdict.measured_before = Measurement(node.extent, node.measured[1])
                return
            verdict.measured_after = Measurement(node.extent, node.measured[1])
        node = node.before
