"""Enough of a text to tell where another first differs from it, and how much the two share.

An outline is packed marks, each a keyed hash and a number of characters. Those of several texts can be
joined. They never leave the process.
"""

from array import array
from collections.abc import Iterable

BLOCK_CHARS = 256
_BUCKETS = 64
_CHARS = 2**28 - 1  # the low bits of a mark; a request is shorter than that
_HASH = 2**64 - 1 - _CHARS


def outline(texts: Iterable[str]) -> bytes:
    return array("Q", [hash(text) & _HASH | len(text) & _CHARS for text in texts]).tobytes()


def blocks(text: str) -> bytes:
    """A mark for each block of the text, in order."""
    return outline([text[start : start + BLOCK_CHARS] for start in range(0, len(text), BLOCK_CHARS)])


def sentences(text: str) -> bytes:
    """The sentences, wherever they stand, summed into a few marks. A changed one spoils at most two."""
    if len(text) < 4 * BLOCK_CHARS:
        return outline([text])
    buckets = [0] * _BUCKETS
    for sentence in text.replace(". ", ".\n").split("\n"):
        # A long one is cut from its end, as the blocks already match a text that differs only there.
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
    """The characters under the marks with which both begin."""
    chars = 0
    for mark, counterpart in zip(marks(one), marks(other), strict=False):
        if mark != counterpart:
            break
        chars += mark & _CHARS
    return chars


def shared_chars(one: bytes, other: bytes) -> int:
    """The characters under the marks that both have, in any order."""
    return sum([mark & _CHARS for mark in set(marks(one)).intersection(marks(other))])
