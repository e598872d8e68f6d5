"""Search for a call's parent, trying the strongest evidence first. A wrong link is worse than none.

Start at ``by_content``. It looks calls up under the keys that ``content_keys`` gave them.

Some requests look exactly like the child of a call that is not their parent. If another process served the
real parent, these can be linked wrongly:

- A stranger's history that looks like a rewrite of one that we know, with no id or trace to tell them apart.
- A window or a summary, if the agent's tool results recur or its stock replies are whole sentences.
- A window that keeps only the task and the last turn, if the first call got that reply and has no child here.
- The second call of an agent with a clock in its instructions, if we saw only another agent's equal first
  call. If we saw several such first calls, it is ambiguous.

These are not linked:

- A call that shortens even the result before last, if the agent's replies are short and have no ids.
- A compaction that keeps no model turn, and a first request that opens with example turns.
- A call whose nearest known ancestor is a first call, if two or more calls between them were not seen.
- A second call whose first reply came back with another call id, or is short and follows an inserted item.
- A call that has a rewrite, and also a changed call id or a reworded reply.
- A history that was reordered so that an older turn comes last. It may also be linked to that turn's call.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from ...calls.call import OPAQUE, Call
from ...calls.digests.chain import Turn
from ...calls.digests.item import CALL_ID, HINT, REASONING, SEALED, ItemDigest, forgiving_of
from .cross_trace import is_safe_across_traces
from .diagnosis import render_changes
from .evidence import is_unique
from .index import ANSWERED, DIALOGUE, HISTORY, PART, RAREST, REPLY, RESPONSE, Record, key, reply_keys
from .prefix_search import by_prefix, by_whole_request
from .query import LAST_ITEMS, AmbiguousError, Match, Query, Scope, first_turn, is_same_turn, tail
from .tie_breaking import (
    MAX_READ,
    are_twins,
    choose,
    choose_by_evidence,
    has_rival,
    is_task_shared,
    open_first,
)

_MAX_ANSWERED = 8  # a call is indexed under at most this many items of its tail
_INCIDENTAL = CALL_ID + HINT + REASONING + SEALED
_MAX_IDS = 8  # we file a call under its reply's last ids, and look up a turn's last ids
_MAX_WEIGHED = 8  # with more candidates than this for one rare item, the search is ambiguous


def content_keys(query: Query, call: Call) -> list[int]:
    """Return the keys under which later requests can find this call by its dialogue and replies."""
    request = query.request
    keys = [key(DIALOGUE, request.dialogue)]
    for item_id in call.reply_item_ids[-_MAX_IDS:]:
        if item_id:
            keys.append(key(PART, hash(item_id)))
    if not call.replies:
        return keys
    for reply in call.replies:
        turn = reply.turn
        assert turn is not None
        item = turn.item
        keys += key(HISTORY, turn.history), key(DIALOGUE, turn.dialogue)
        keys.append(key(REPLY, item.anonymous if item.lacks_call_ids else item.forgiving))
        mark = _last_mark(item)
        if mark:
            keys.append(key(PART, mark))
    start = request.turn.index + 1 if request.turn else request.instructions.count
    last = request.items_from(max(start, request.count - _MAX_ANSWERED))
    answered = [key(ANSWERED, forgiving_of(item)) for item in last]
    keys += answered
    if request.turn and all(map(query.index.count, answered)):
        last = request.items_from(max(request.instructions.count, request.count - LAST_ITEMS))
        rarest = next(query.near.rare_items(last[: len(last) - len(answered)]), None)
        if rarest:
            keys.append(key(RAREST, forgiving_of(rarest)))
    return keys


def _last_mark(turn: ItemDigest) -> int:
    """Return the mark of the turn's last call id if it has a random one, or else of its last content."""
    index = turn.kinds.rfind(CALL_ID) if turn.has_random_id else len(turn.kinds.rstrip(_INCIDENTAL)) - 1
    return turn.marks[index] if index >= 0 else 0


def find_repeated(query: Query, request_key: int) -> Record | None:
    """Return a near call that sent the same items with the same model, tools and options."""
    if not query.index.count(request_key):
        return None
    for record in islice(query.near.records(request_key), MAX_READ):
        if not render_changes(query.index.render(record), query.render):
            return record
    return None


def by_response_id(query: Query, response_id: str) -> Match | None:
    keys: list[tuple[int, ...]] = [(key(RESPONSE, response_id),)]
    return choose((Match(query, r, None) for r in open_first(query.near, keys)), True) or choose(
        (Match(query, record, None) for record in query.far.records(*keys[0])), False
    )


def by_content(query: Query, turn: Turn) -> Match | None:
    """Find the call that produced ``turn``, the request's last turn.

    Try in order: the same history and reply; the same but for the instructions; the same reply and a rare
    item; a part of the reply; and the longest dialogue that the request starts with.
    """
    history = key(HISTORY, turn.history)
    match = _by_twins(query, turn, query.near, history) or _by_twins(query, turn, query.far, history)
    if match:
        return match
    is_near = any(next(query.near.find(reply), 0) for reply in reply_keys(turn.item))
    scope = query.near if is_near else query.far
    return (
        _by_dialogue(query, turn, scope)
        or _by_rare_item(query, turn, scope)
        or _by_part(query, turn)
        or by_prefix(query, turn)
        or by_whole_request(query, turn)
    )


def _match(query: Query, turn: Turn, record: Record) -> Match | None:
    """Line the call up with the request, if its reply is the request's last turn."""
    for first, last, length in record.choices:
        reply = ItemDigest(*last)
        if is_same_turn(reply, turn.item):
            place = max(turn.index - length + 1, 0)
            if length == 1:
                return Match(query, record, place, reply, turn.item)
            returned = query.request.items_from(place)[0]
            return Match(query, record, place, ItemDigest(*first), ItemDigest(*returned))
    return None


def _matches(query: Query, turn: Turn, records: Iterable[Record]) -> Iterator[Match]:
    return filter(None, (_match(query, turn, record) for record in records))


def _with_reply(wanted: int, turn: Turn) -> list[tuple[int, ...]]:
    """Return the key sets of the calls that have the key ``wanted``, and may have got ``turn`` as a reply."""
    return [(wanted, reply) for reply in reply_keys(turn.item)]


def _by_twins(query: Query, turn: Turn, scope: Scope, wanted: int) -> Match | None:
    """Choose among the calls under the key ``wanted`` that had the request's dialogue and reply."""
    if query.index.count(wanted) > 1:
        records = open_first(scope, _with_reply(wanted, turn))
        match = choose(_matches(query, turn, records), scope.is_near)
    else:
        record = next(scope.records(wanted), None)
        match = _match(query, turn, record) if record else None
    if match and scope.is_near:
        parent = match.parent
        # A window can cut any history down to its opening, so doubt a first call only once it has a child.
        is_in_doubt = turn.count > 1 or not query.index.is_open(parent.serial)
        if is_in_doubt and has_rival(query, turn, parent.identity, parent.dialogue):
            raise AmbiguousError
    return match


def _by_dialogue(query: Query, turn: Turn, scope: Scope) -> Match | None:
    """Find a parent whose request differs only in its instructions."""
    dialogue = key(DIALOGUE, turn.dialogue)
    if turn.index == query.request.instructions.count:
        return None  # no dialogue comes before the turn, so there is nothing to match
    match = _by_twins(query, turn, scope, dialogue)
    if match is None or match.parent.shares_conversation(query.call):
        return match
    if not scope.is_near and not is_safe_across_traces(match, turn.item, scope):
        return None
    # Two agents with the same task may differ only in their instructions, which looks just like a rewrite.
    if scope.is_near and turn.count == 1 and not is_unique(turn.item) and is_task_shared(query, match.parent):
        raise AmbiguousError
    others = enumerate(open_first(scope, _with_reply(dialogue, turn)))
    if any(number == MAX_READ or other.identity != match.parent.identity for number, other in others):
        raise AmbiguousError
    return match


def _by_rare_item(query: Query, turn: Turn, scope: Scope) -> Match | None:
    """Find the parent of a rewritten history by a rare item that both have. That may be the reply itself."""
    replies = reply_keys(turn.item)
    records = chain.from_iterable(map(scope.records, replies))
    found = list(islice(_matches(query, turn, records), _MAX_WEIGHED + 1))
    if not found:
        return None
    if len(found) <= _MAX_WEIGHED and are_twins(found):
        found.sort(key=lambda match: not query.index.is_open(match.parent.serial))
        return choose_by_evidence(found, turn, scope, is_sole=True)
    history = query.dialogue[: turn.index - query.request.instructions.count]
    for mark in map(forgiving_of, scope.rare_items(history)):
        keys = _with_reply(key(ANSWERED, mark), turn) + _with_reply(key(RAREST, mark), turn)
        holders = list(islice(_matches(query, turn, open_first(scope, keys)), _MAX_WEIGHED + 1))
        if len(holders) > _MAX_WEIGHED:
            raise AmbiguousError
        if match := choose_by_evidence(holders, turn, scope, is_sole=False):
            return match
    # No rare item identifies a call. The result is ambiguous, not unknown, if a call with this reply ended
    # with the history's last item, or if the history is a summary, which leaves nothing to compare.
    if scope.is_near and history:
        last = key(ANSWERED, forgiving_of(history[-1]))
        is_summary = first_turn(history) == len(history) and found[0].parent.shares_conversation(query.call)
        if is_summary or any(next(scope.find(last, reply), 0) for reply in replies):
            raise AmbiguousError
    return None


def _by_part(query: Query, turn: Turn) -> Match | None:
    """Find the parent by one part of its reply, where the request's last turn is not that reply as a whole.

    - The harness altered the reply, say by adding a default argument, but a tool call's random id came back.
    - The request names the reply by the ids of its entries (``item_reference``), as the server stores them.
    - The harness dropped a notice that it had put between two turns, so the reply ends a longer turn.
    """
    item = turn.item
    ids = item.marks_of(CALL_ID)[: -_MAX_IDS - 1 : -1] if item.has_random_id else []
    for mark in filter(None, dict.fromkeys((item.refers_to, *ids, _last_mark(item)))):
        scope = query.near if any(query.near.find(key(PART, mark))) else query.far
        records = list(islice(scope.records(key(PART, mark)), MAX_READ))
        matches = [_match_part(query, turn, record, mark) for record in records if record.choices]
        is_id = mark == item.refers_to or mark in ids
        # A model can give one call id in several conversations, so the history must fit too.
        if fitting := [m for m in matches if _has_its_history(m, turn) and (is_id or m.is_merged)]:
            if not are_twins(fitting):
                raise AmbiguousError
            return choose(
                sorted(fitting, key=lambda m: not query.index.is_open(m.parent.serial)), scope.is_near
            )
        if is_id and len(matches) == 1:
            return matches[0] if mark == item.refers_to else choose_by_evidence(matches, turn, scope, True)
    return None


def _match_part(query: Query, turn: Turn, record: Record, mark: int) -> Match:
    holders = (choice for choice in record.choices if mark in ItemDigest(*choice[1]).marks)
    _, last, length = next(holders, record.choices[0])
    reply = ItemDigest(*last)
    returned = turn.item
    match = Match(query, record, max(turn.index - length + 1, 0), reply, returned)
    sent, parts = reply.parts_without(_INCIDENTAL), returned.parts_without(_INCIDENTAL)
    if returned.refers_to:
        # The server fills in the entries that are named. Any others must be the reply's own.
        if all(part in sent for part in parts if part[0] != OPAQUE):
            match.returned = reply
    elif len(sent) < len(parts) and parts[-len(sent) :] == sent:
        old = match.sides()[0]
        before = old[: len(old) - len(tail(old))][-1:]
        match.is_merged = any(ItemDigest(*item).parts_without(_INCIDENTAL) + sent == parts for item in before)
        if match.is_merged:
            match.returned = reply if returned.packed_marks.endswith(reply.packed_marks) else None
    return match


def _has_its_history(match: Match, turn: Turn) -> bool:
    """Whether the items before the turn are those that the candidate had sent before it."""
    if not match.is_merged:
        return match.parent.dialogue == turn.dialogue
    old, new, _ = match.sides()
    return list(map(forgiving_of, old[: -len(tail(old)) - 1])) == list(map(forgiving_of, new))
