"""Check that a call's prompt ids begin with its parent's prompt ids and sampled ids.

The parent is the one that the messages point to, unless the ids show a better one. For a text completion,
which has no messages, it is the call with the longest prompt that this call's prompt begins with.

The hashes of a call's ids are kept in the lineage index, and count towards its limit. Start at ``check``.
"""

from collections.abc import Iterator
from dataclasses import dataclass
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
class Comparison:
    """How a prompt compares with the ids of one earlier call."""

    record: Record
    hashes: _Hashes
    status: str
    keeps_prompt: bool  # it begins with the earlier call's prompt
    shared: int
    choice: int = 0
    shift: int | None = None  # the earlier call's last ids are still there, this many places earlier

    @property
    def origin(self) -> Origin:
        return self.record.origin


@dataclass(slots=True)
class TokenVerdict:
    status: str
    prompt_tokens: int
    parent: Comparison | None = None
    depth: int | None = None


def check(lineage: Lineage, call: Call, ids: CallIds, placed: Verdict) -> TokenVerdict:
    """Judge a call that ``lineage`` has placed, and keep the hashes of its ids for its children."""
    prompt = TokenSequence(ids.prompt)
    return lineage.consult(_check, call, ids, prompt, placed) or TokenVerdict(UNVERIFIED, prompt.count)


def _check(index: Index, call: Call, ids: CallIds, prompt: TokenSequence, placed: Verdict) -> TokenVerdict:
    record = index.get(placed.serial)
    if record is None:
        return TokenVerdict(UNVERIFIED, prompt.count)
    search = _Search(index, record, call, prompt)
    parent = search.parent(placed)
    if parent is None:
        is_first = placed.parent is None and search.is_first(placed)
        verdict = TokenVerdict(START if is_first else UNVERIFIED, prompt.count, depth=0 if is_first else None)
    else:
        depth = None if parent.hashes.depth is None else parent.hashes.depth + 1
        verdict = TokenVerdict(parent.status, prompt.count, parent, depth)
        index.mark_continued(parent.record.serial, record.serial)
        if parent.status == DIVERGES and parent.hashes.choices:
            choice = parent.hashes.choices[parent.choice]
            place = prompt.find_end(choice.end, parent.shared)
            parent.shift = None if place is None else max(choice.length - place, 0)
    _keep(index, record, _hashes_of(call, ids, prompt, verdict.depth))
    return verdict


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
    else:
        remnant = _last_mark((hashes.choices[0].marks if hashes.choices else b"") or hashes.marks)
    index.keep_tokens(record.serial, hashes, size, keys, remnant)


def _last_mark(marks: bytes) -> int:
    return memoryview(marks)[-MARK_BYTES:].cast("q")[0] if marks else _SHORT


class _Search:
    """The search for one call's parent."""

    def __init__(self, index: Index, record: Record, call: Call, prompt: TokenSequence) -> None:
        self._index = index
        self._record = record
        self._prompt = prompt
        self._is_completion = call.is_completion
        self._history = hash(call.request.turn.history) if call.request and call.request.turn else None
        self._marks = [_SHORT, *memoryview(prompt.marks).cast("q").tolist()]
        self._is_repeat = False  # an earlier call had the same prompt
        self._is_in_doubt = False

    def parent(self, placed: Verdict) -> Comparison | None:
        if placed.parent is not None:
            return self._confirm(placed.parent)
        if self._opens_a_chat(placed):
            return None
        found = self._by_prompt()
        if found and self._index.is_open(found.record.serial):
            return found
        latest = None if self._is_repeat else self._latest()
        if found is None or latest is None:
            return found or latest
        # An edit in the middle leaves an ancestor intact. Unlike a branch, it keeps the latest reply.
        ends = (self._prompt.find_end(choice.end, found.shared) for choice in latest.hashes.choices)
        return latest if any(ends) else found

    def is_first(self, placed: Verdict) -> bool:
        """Whether a call for which we found no parent is known to have none."""
        if not self._is_completion:
            return self._opens_a_chat(placed)
        conversation = self._record.conversation
        remnants = [key(TOKENS, conversation)] if conversation else self._marks
        return not self._is_in_doubt and not self._index.has_evicted(remnants)

    def _opens_a_chat(self, placed: Verdict) -> bool:
        return not self._is_completion and placed.status in (ROOT, REPEATED) and placed.depth == 0

    def _confirm(self, origin: Origin) -> Comparison | None:
        """Compare with the parent that the messages point to. Another call may have had the same messages."""
        serial = next(self._index.find((key(TOKENS, origin.span_id),)), None)
        if serial is None:
            return None
        parent = self._compare(serial)
        other = self._by_prompt()
        if other is None or other.status != EXTENDS or other.hashes.length < parent.hashes.length:
            return parent
        return parent if parent.status == EXTENDS and other.hashes.length == parent.hashes.length else other

    def _latest(self) -> Comparison | None:
        """If a conversation is one sequence, then each of its calls extends the latest."""
        if not self._record.conversation:
            return None
        serial = next(self._index.find((key(TOKENS, self._record.conversation),)), None)
        latest = None if serial is None else self._compare(serial)
        if latest and latest.origin.start > self._record.origin.start:
            self._is_in_doubt = True
            return None
        return latest

    def _by_prompt(self) -> Comparison | None:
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
        is_alone = sum(self._rank(one)[:3] == self._rank(best)[:3] for one in found) == 1
        if best.status == EXTENDS:
            is_sure = is_alone or bool(near)
        else:  # a stranger may have had the same task
            is_sure = is_alone and bool(near or best.hashes.depth)
        self._is_in_doubt = not is_sure
        return best if is_sure else None

    def _rank(self, one: Comparison) -> tuple[int, ...]:
        serial = one.record.serial
        return one.hashes.length, one.status == EXTENDS, one.shared, self._index.is_open(serial), serial

    def _longest_prompts(self, *scope: int) -> list[Comparison]:
        found: list[Comparison] = []
        candidates = self._candidates(scope)
        for blocks, serial in islice(candidates, _MAX_CANDIDATES):
            if found and blocks < found[0].hashes.length // BLOCK:
                return found
            hashes: _Hashes = self._index.tokens(serial)
            if hashes.length // BLOCK == blocks and self._keeps_prompt(hashes):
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

    def _keeps_prompt(self, hashes: _Hashes) -> bool:
        return self._prompt.marks.startswith(hashes.marks) and self._ends_at(hashes.length, hashes.end)

    def _ends_at(self, length: int, end: int) -> bool:
        return length <= self._prompt.count and self._prompt.hash_before(length) == end

    def _compare(self, serial: int) -> Comparison:
        record = self._index.record(serial)
        hashes: _Hashes = self._index.tokens(serial)
        prompt = self._prompt
        keeps_prompt = self._keeps_prompt(hashes)
        if not hashes.choices:
            status = UNVERIFIED if keeps_prompt else DIVERGES
            return Comparison(record, hashes, status, keeps_prompt, prompt.shared_with(hashes.marks))
        ranks = []
        for choice in hashes.choices:
            marks = hashes.marks + choice.marks
            extends = prompt.marks.startswith(marks) and self._ends_at(choice.length, choice.end)
            shared = choice.length if extends else prompt.shared_with(marks)
            ranks.append((extends, choice.history == self._history, shared))
        best = max(ranks)
        extends, _, shared = best
        status = EXTENDS if extends else DIVERGES
        return Comparison(record, hashes, status, keeps_prompt, shared, ranks.index(best))
