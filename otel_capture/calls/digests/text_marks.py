"""Summarise a text, so that we can tell later where another text differs from it and how much they share.

The summary is an *outline*: 8 bytes for each piece of the text, holding the piece's ``hash`` and its length.
Those 8 bytes are the piece's mark. Outlines can be joined with ``+``. They never leave the process.
"""

from array import array
from collections.abc import Iterable

BLOCK_CHARS = 256
_BUCKETS = 64
_CHARS = 2**28 - 1  # the low bits of a mark; a request is shorter than that
_HASH = 2**64 - 1 - _CHARS


def outline(texts: Iterable[str]) -> bytes:
    """Return an outline with one mark for each of ``texts``."""
    return array("Q", [hash(text) & _HASH | len(text) & _CHARS for text in texts]).tobytes()


def blocks(text: str) -> bytes:
    """Return an outline with one mark for every ``BLOCK_CHARS`` characters, in order."""
    return outline([text[start : start + BLOCK_CHARS] for start in range(0, len(text), BLOCK_CHARS)])


def sentences(text: str) -> bytes:
    """Return an outline of the text's sentences that ignores their order.

    Each sentence's mark is added to one of 64 buckets. Editing a sentence changes only the bucket that it
    leaves and the one that it joins. A short text gets a single mark.
    """
    if len(text) < 4 * BLOCK_CHARS:
        return outline([text])
    buckets = [0] * _BUCKETS
    for sentence in text.replace(". ", ".\n").split("\n"):
        # Split a long sentence starting from its end, so that its pieces survive an edit near its start.
        # `blocks` already handles an edit near the end.
        end = len(sentence)
        while end > BLOCK_CHARS:
            mark = hash(sentence[end - BLOCK_CHARS : end])
            buckets[mark % _BUCKETS] += mark & _HASH | BLOCK_CHARS
            end -= BLOCK_CHARS
        mark = hash(sentence[:end])
        buckets[mark % _BUCKETS] += mark & _HASH | end + 1  # with its line break
    return array("Q", [bucket % 2**64 for bucket in buckets if bucket]).tobytes()


def marks(packed: bytes) -> memoryview:
    return memoryview(packed).cast("Q")


def leading_chars(one: bytes, other: bytes) -> int:
    """Count the characters that two outlines cover before their first differing mark."""
    chars = 0
    for mark, counterpart in zip(marks(one), marks(other), strict=False):
        if mark != counterpart:
            break
        chars += mark & _CHARS
    return chars


def shared_chars(one: bytes, other: bytes) -> int:
    """Count the characters covered by marks that both outlines have, in any order."""
    return sum([mark & _CHARS for mark in set(marks(one)).intersection(marks(other))])
