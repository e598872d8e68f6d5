"""The token ids that a server returns, and the hashes that we keep in their place.

Token ids are text. A call holds them only until it has been compared with its parent. We keep them as they
are written in JSON, ``b"9707,11,"``, because parsing a long prompt would cost more than all the rest.
"""

import re
import struct
import sys
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import orjson

from ..errors import check_size
from . import framing
from .items import Reply
from .items.values import Fields

BLOCK = 16  # so many ids share one hash, so a change is placed to within that many
MARK_BYTES = 8

_ID = rb"[^,]*+," if sys.version_info >= (3, 11) else rb"[^,]*,"  # the first is faster
_BLOCKS = re.compile(_ID * BLOCK + rb"|.+")  # the last match may be a shorter block
_PROMPT_KEY = re.compile(rb'"(prompt_token_ids|input_ids)": ?\[')
_CUT_OUT = "\0ids"  # stands in the parsed reply where the prompt's ids were
_NEMO_ENTRIES = ("message", "function_call", "reasoning")  # the entries on which NeMo Gym puts ids
_MAX_SEARCHED = 16_384  # `find_end` looks at only so many of the last ids


@dataclass(slots=True, repr=False)
class CallIds:
    """One call's ids. Each list of ids is empty if it is not known."""

    sent: bytes = b""  # the request's prompt, if that is ids
    prompt: bytes = b""  # what the model saw; known only once the reply has finished
    sampled: list[bytes] = field(default_factory=list)  # for each choice

    @property
    def is_cut(self) -> bool:
        """Whether the model saw less than the ids that were sent."""
        return len(self.sent) > len(self.prompt)


@dataclass(frozen=True, slots=True, repr=False)
class _Unparsed:
    """A list of ids that ``unframe`` has left as text."""

    text: bytes


def as_written(ids: object) -> bytes:
    """Write a list of ids with a comma after each. Anything else gives ``b""``."""
    if isinstance(ids, _Unparsed):
        return ids.text
    if not isinstance(ids, (list, tuple)):
        return b""
    try:
        array("q", ids)  # the quickest test that all are integers
        return _as_ids(orjson.dumps(ids)[1:-1])
    except (TypeError, OverflowError):
        return b""


def _as_ids(text: bytes) -> bytes:
    """Return the inside of a JSON list in our form, or ``b""`` unless it holds only integers."""
    others = text.translate(None, b"0123456789,-")  # some servers stand in for an image with a negative id
    if len(text) == len(others) or others.strip(b" "):
        return b""
    return (text.translate(None, b" ") if others else text) + b","


def with_reply(known: CallIds | None, reply: Reply) -> CallIds:
    """Add a reply's ids. We distrust those that its usage contradicts, as when a stream left some out."""
    ids = CallIds(known.sent if known else b"")
    if not reply.choices:
        return ids
    ids.prompt = as_written(reply.prompt_ids)
    if not ids.prompt and reply.input_tokens in (None, ids.sent.count(b",")):
        ids.prompt = ids.sent
    sampled = list(map(as_written, reply.sampled_ids))
    if all(sampled) and reply.output_tokens in (None, sum(one.count(b",") for one in sampled)):
        ids.sampled = sampled
    return ids


def unframe(data: bytes) -> Any:
    """Like ``framing.unframe``, but leave the prompt's ids unparsed, in a form that ``as_written`` takes."""
    check_size(len(data))
    key = _PROMPT_KEY.search(data) if b'_ids":' in data else None  # the pattern alone is slower
    end = data.find(b"]", key.end()) if key else -1
    ids = _as_ids(data[key.end() : end]) if key and end > 0 else b""
    if key is None or not ids:
        return framing.unframe(data)
    # Some servers repeat the prompt's ids for each choice, or on each chunk.
    around = [data[: key.start()], *data[end + 1 :].split(data[key.start() : end + 1])]
    name = key[1].decode()
    content = framing.unframe(orjson.dumps({name: _CUT_OUT})[1:-1].join(around))
    holders = [holder for holder in _holders(content) if holder.get(name) == _CUT_OUT]
    if len(holders) != len(around) - 1:  # the list was part of something else, such as a tool's arguments
        return framing.unframe(data)
    for holder in holders:
        holder[name] = _Unparsed(ids)
    return content


def _holders(content: object) -> Iterator[Fields]:
    """Yield the objects of a reply or a stream in which a prompt's ids count towards no digest."""
    for body in _objects_in(content):
        yield body
        yield from _objects_in(body.get("sglext"))
        for choice in _objects_in(body.get("choices")):
            yield choice
            yield from _objects_in(choice.get("message"))
        yield from (entry for entry in _objects_in(body.get("output")) if entry.get("type") in _NEMO_ENTRIES)


def _objects_in(value: object) -> list[Fields]:
    return [one for one in (value if type(value) is list else [value]) if type(one) is dict]


class TokenSequence:
    """Some ids, cut into blocks. A *mark* is the hash of a block, and means nothing outside this process."""

    __slots__ = ("_blocks", "count", "marks")

    def __init__(self, text: bytes) -> None:
        self._blocks: list[bytes] = _BLOCKS.findall(text)
        self.count = BLOCK * (len(self._blocks) - 1) + self._blocks[-1].count(b",")
        full = self._blocks[: self.count // BLOCK]
        self.marks = struct.pack(f"{len(full)}q", *map(hash, full))

    def followed_by(self, text: bytes) -> tuple[int, bytes, int]:
        """Describe these ids with ``text`` after them: their count, the new marks, and the last ids' hash."""
        start = max(self.count // BLOCK - 1, 0)  # the last full block, which the last ids may reach into
        rest = TokenSequence(b"".join(self._blocks[start:]) + text)
        new_marks = rest.marks[len(self.marks) - start * MARK_BYTES :]
        return start * BLOCK + rest.count, new_marks, rest.hash_before(rest.count)

    def begins_with(self, count: int, marks: bytes, end: int) -> bool:
        """Whether the first ids are those with this description: their count, marks and last ids' hash."""
        return count <= self.count and self.marks.startswith(marks) and self.hash_before(count) == end

    def hash_before(self, end: int) -> int:
        """Hash the 16 ids before ``end``. With the marks, that pins down all the ids up to there."""
        return hash(tuple(self._ids(max(end - BLOCK, 0), end)))

    def find_end(self, wanted: int, after: int) -> int | None:
        """Return the last place past ``after`` at which ``hash_before`` gives ``wanted``."""
        start = max(after + 1 - BLOCK, self.count - _MAX_SEARCHED, 0)
        ids = tuple(self._ids(start, self.count))
        ends = range(len(ids), BLOCK - 1, -1)
        return next((start + end for end in ends if hash(ids[end - BLOCK : end]) == wanted), None)

    def shared_with(self, marks: bytes) -> int:
        """Count the ids in the leading blocks that have these marks."""
        pairs = zip(memoryview(self.marks).cast("q"), memoryview(marks).cast("q"), strict=False)
        both = min(len(self.marks), len(marks)) // MARK_BYTES
        return BLOCK * next((index for index, (own, other) in enumerate(pairs) if own != other), both)

    def _ids(self, start: int, end: int) -> list[bytes]:
        first = start // BLOCK
        ids = b"".join(self._blocks[first : end // BLOCK + 1]).split(b",")
        return ids[start - first * BLOCK : end - first * BLOCK]
