"""Check that a call's prompt ids begin with its parent's prompt ids and sampled ids.

The parent is the one that the messages point to, unless the ids show a better one. For a text completion,
which has no messages, it is the call with the longest prompt that this call's prompt begins with.

The hashes of a call's ids are kept in the lineage index, and count towards its limit. A call is filed there
under the last mark of its prompt, so the marks of a later prompt lead to every call that it may extend. An
evicted call leaves one key behind, its *remnant*, so that we do not take its child for a first call.

Start at ``check``.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from ..calls.call import Call
from ..calls.token_ids import BLOCK, MARK_BYTES, CallIds, TokenSequence
from .lineage import REPEATED, ROOT, Lineage, Origin, Verdict
from .lineage.index import CONVERSATION, TOKENS, Index, Record, key

START, EXTENDS, DIVERGES, UNVERIFIED = "start", "extends", "diverges", "unverified"

_MAX_CANDIDATES = 1024
_SHORT = key(TOKENS)  # stands for the last mark of ids that fill no block
_CALL_BYTES, _CHOICE_BYTES = 400, 300  # upper bounds on memory in CPython, without the marks


class _Choice(NamedTuple):
    """A call's prompt ids together with the sampled ids of one choice."""

    length: int
    marks: bytes  # those that follow the prompt's
    end: int  # the hash of the last ids
    history: int  # a hash of the messages with this choice


class _Hashes(NamedTuple):
    """What we keep of a call's ids."""

    length: int  # of the prompt, like `marks` and `end`
    marks: bytes
    end: int
    choices: tuple[_Choice, ...]  # empty if the sampled ids are not known
    depth: int | None


@dataclass(slots=True)
class Candidate:
    """An earlier call that may be the parent, and how a prompt compares with its ids."""

    record: Record
    hashes: _Hashes
    status: str
    keeps_prompt: bool  # it begins with the earlier call's prompt
    shared: int
    choice: int = 0
    has_same_messages: bool = False  # by their fingerprints, with that choice as the last turn
    shift: int | None = None  # the earlier call's last ids are still there, this many places earlier
    is_guess: bool = False  # it is only the latest call of the conversation, and no ids point to it

    @property
    def origin(self) -> Origin:
        return self.record.origin


@dataclass(slots=True)
class TokenVerdict:
    status: str
    prompt_tokens: int
    parent: Candidate | None = None
    depth: int | None = None


def check(lineage: Lineage, call: Call, ids: CallIds, placed: Verdict) -> TokenVerdict:
    """Judge a call that ``lineage`` has placed, and keep the hashes of its ids for its children."""
    prompt = TokenSequence(ids.prompt)  # this takes longest, so it is done before we take the index's lock
    sent = TokenSequence(ids.sent) if ids.is_cut else prompt
    return lineage.consult(_check, call, ids, prompt, sent, placed) or TokenVerdict(UNVERIFIED, prompt.count)


def _check(
    index: Index, call: Call, ids: CallIds, prompt: TokenSequence, sent: TokenSequence, placed: Verdict
) -> TokenVerdict:
    """What the agent ``sent`` shows who the parent is, and the ``prompt`` that the model saw is judged."""
    record = index.get(placed.serial)
    if record is None:
        return TokenVerdict(UNVERIFIED, prompt.count)
    search = _Search(index, record, call, sent)
    parent = search.parent(placed)
    if parent is None:
        is_first = placed.parent is None and search.is_first(placed)
        verdict = TokenVerdict(START if is_first else UNVERIFIED, prompt.count, depth=0 if is_first else None)
    else:
        if prompt is not sent:
            parent = replace(_compare(prompt, parent.record, parent.hashes), choice=parent.choice)
        if parent.status == DIVERGES:
            parent.shift = _shift(prompt, parent)
        depth = None if parent.hashes.depth is None else parent.hashes.depth + 1
        verdict = TokenVerdict(parent.status, prompt.count, parent, depth)
        index.mark_continued(parent.record.serial, record.serial)
    _keep(index, record, _hashes_of(call, ids, prompt, verdict.depth))
    return verdict


def _compare(prompt: TokenSequence, record: Record, hashes: _Hashes, history: int | None = None) -> Candidate:
    """Compare with the choice that fits best: by the ids, or else by ``history``, the messages' hash."""
    keeps_prompt = prompt.begins_with(hashes.length, hashes.marks, hashes.end)
    if not hashes.choices:
        status = UNVERIFIED if keeps_prompt else DIVERGES
        return Candidate(record, hashes, status, keeps_prompt, prompt.shared_with(hashes.marks))
    ranks = []
    for choice in hashes.choices:
        marks = hashes.marks + choice.marks
        extends = prompt.begins_with(choice.length, marks, choice.end)
        shared = choice.length if extends else prompt.shared_with(marks)
        ranks.append((extends, choice.history == history, shared))
    best = max(ranks)
    extends, has_same_messages, shared = best
    status = EXTENDS if extends else DIVERGES
    return Candidate(record, hashes, status, keeps_prompt, shared, ranks.index(best), has_same_messages)


def _shift(prompt: TokenSequence, parent: Candidate) -> int | None:
    if not parent.hashes.choices:
        return None
    choice = parent.hashes.choices[parent.choice]
    place = prompt.find_end(choice.end, parent.shared)
    return None if place is None else max(choice.length - place, 0)


def _hashes_of(call: Call, ids: CallIds, prompt: TokenSequence, depth: int | None) -> _Hashes:
    histories = {number: hash(reply.turn.history) for number, reply in enumerate(call.replies) if reply.turn}
    choices = [
        _Choice(*prompt.followed_by(sampled), histories.get(number, 0))
        for number, sampled in enumerate(ids.sampled)
    ]
    return _Hashes(prompt.count, prompt.marks, prompt.hash_before(prompt.count), tuple(choices), depth)


def _keep(index: Index, record: Record, hashes: _Hashes) -> None:
    size = _CALL_BYTES + len(hashes.marks) + sum(_CHOICE_BYTES + len(one.marks) for one in hashes.choices)
    keys = {_last_mark(hashes.marks), key(TOKENS, record.origin.span_id), key(TOKENS, record.conversation)}
    if record.conversation:
        remnant = key(TOKENS, record.conversation)
    elif len(hashes.choices) == 1:  # other rollouts of the task have this prompt too, but not this reply
        remnant = _last_mark(hashes.choices[0].marks or hashes.marks)
    else:
        remnant = _last_mark(hashes.marks)
    index.keep_tokens(record.serial, hashes, size, keys, remnant)


def _last_mark(marks: bytes) -> int:
    return memoryview(marks)[-MARK_BYTES:].cast("q")[0] if marks else _SHORT


def _fit(one: Candidate) -> tuple[int, ...]:
    return one.hashes.length, one.status == EXTENDS, one.shared


class _Search:
    """The search for one call's parent."""

    def __init__(self, index: Index, record: Record, call: Call, prompt: TokenSequence) -> None:
        self._index = index
        self._record = record
        self._prompt = prompt
        self._is_completion = call.is_completion
        self._history = hash(call.request.turn.history) if call.request and call.request.turn else None
        self._is_repeat = False  # an earlier call had the same prompt
        self._is_in_doubt = False

    @cached_property
    def _marks(self) -> list[int]:
        """For each number of blocks, the key of the calls whose prompts may be that start of this one."""
        return [_SHORT, *memoryview(self._prompt.marks).cast("q").tolist()]

    def parent(self, placed: Verdict) -> Candidate | None:
        if placed.parent is not None:
            return self._confirm(placed.parent, placed)
        if self._opens_a_chat(placed):
            return None
        found = self._by_prompt()
        if self._is_repeat:
            return found
        return self._latest() if found is None else self._or_descendant(found)

    def is_first(self, placed: Verdict) -> bool:
        """Whether a call for which we found no parent is known to have none."""
        if not self._is_completion:
            return self._opens_a_chat(placed)
        conversation = self._record.conversation
        remnants = [key(TOKENS, conversation)] if conversation else self._marks
        return not self._is_in_doubt and not self._index.has_evicted(remnants)

    def _opens_a_chat(self, placed: Verdict) -> bool:
        return not self._is_completion and placed.status in (ROOT, REPEATED) and placed.depth == 0

    def _confirm(self, origin: Origin, placed: Verdict) -> Candidate | None:
        """Compare with the parent that the messages point to. Another call may have had the same messages."""
        serial = next(self._index.find((key(TOKENS, origin.span_id),)), None)
        if serial is None:
            return None
        parent = self._compare(serial)
        is_direct = placed.depth is not None  # otherwise it may be only an ancestor
        if parent.status == EXTENDS and is_direct and placed.status != REPEATED:
            return parent
        other = self._by_prompt()
        if other is None or _fit(other) < _fit(parent):
            return parent
        if _fit(other) > _fit(parent):
            return other if other.status == EXTENDS else parent
        # Two rollouts of one task may be alike so far. Then the second call continues the other's twin.
        return other if self._is_repeat and self._index.is_open(other.record.serial) else parent

    def _or_descendant(self, found: Candidate) -> Candidate:
        """An edit in the middle leaves an ancestor intact. Unlike a branch, it keeps the latest reply."""
        serial = self._index.last_with_tokens(found.record.serial)
        if serial == found.record.serial:
            return found
        last = self._compare(serial)
        ends = (self._prompt.find_end(choice.end, found.shared) for choice in last.hashes.choices)
        return last if any(ends) else found

    def _latest(self) -> Candidate | None:
        """If a conversation is one sequence, then each of its calls extends the latest."""
        if not self._record.conversation:
            return None
        serial = next(self._index.find((key(TOKENS, self._record.conversation),)), None)
        if serial is None:
            return None
        latest = self._compare(serial)
        if latest.origin.start > self._record.origin.start:
            self._is_in_doubt = True
            return None
        return replace(latest, is_guess=not latest.keeps_prompt)

    def _by_prompt(self) -> Candidate | None:
        """Find the call with the longest prompt that this prompt begins with. A near call comes first."""
        record = self._record
        conversation = key(CONVERSATION, record.conversation)
        if record.conversation:
            return max(self._longest_prompts(conversation), key=self._rank, default=None)
        near = self._longest_prompts(conversation, record.trace)
        found = near or self._longest_prompts(conversation)
        if not found:
            return None
        best = max(found, key=self._rank)
        is_alone = sum(_fit(one) == _fit(best) for one in found) == 1
        if best.status == EXTENDS:
            is_sure = is_alone or bool(near)
        else:  # a stranger may have had the same task
            is_sure = is_alone and bool(near or best.hashes.depth)
        self._is_in_doubt = not is_sure
        return best if is_sure else None

    def _rank(self, one: Candidate) -> tuple[int, ...]:
        serial = one.record.serial
        return *_fit(one), self._index.is_open(serial), serial

    def _longest_prompts(self, *scope: int) -> list[Candidate]:
        found: list[Candidate] = []
        candidates = self._candidates(scope)
        for blocks, serial in islice(candidates, _MAX_CANDIDATES):
            if found and blocks < found[0].hashes.length // BLOCK:
                return found
            hashes: _Hashes = self._index.tokens(serial)
            if hashes.length // BLOCK != blocks:
                continue
            if not self._prompt.begins_with(hashes.length, hashes.marks, hashes.end):
                continue
            if hashes.length == self._prompt.count:
                self._is_repeat = True
            else:
                found.append(self._compare(serial))
        if next(candidates, None) is None:
            return found
        self._is_in_doubt = True
        return []

    def _candidates(self, scope: tuple[int, ...]) -> Iterator[tuple[int, int]]:
        """Yield a number of blocks, greatest first, and each call whose prompt ends in that block's mark."""
        known = self._index.known_keys(self._marks)
        for blocks in reversed(range(len(self._marks)) if known else ()):
            if self._marks[blocks] in known:
                yield from ((blocks, serial) for serial in self._index.find((self._marks[blocks], *scope)))

    def _compare(self, serial: int) -> Candidate:
        return _compare(self._prompt, self._index.record(serial), self._index.tokens(serial), self._history)
