"""Text as ijson must be fed it."""

import re
from collections.abc import Iterable, Iterator

from .documents import SEPARATORS

_LONGEST_PIECE = 1 << 26
_POSSIBLE_END = re.compile(rf'\}}(?=[{re.escape(SEPARATORS)}]*(?:\{{\s*["}}]|\{{?\s*\Z))')
# What Python's `json` writes and ijson refuses or garbles. The first two branches skip sound escapes.
_UNSOUND = re.compile(
    r'\\[\\"]|\\u[dD][89abAB]..\\u[dD][c-fC-F]..'
    r'|\\(?P<lone>u[dD][89a-fA-F]..)|"(?P<nan>:\s*(?:NaN|-?Infinity))'
)
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
# ijson's C backend does not survive an integer that `int` refuses, which a setting allows from this length.
_MOST_DIGITS = 640
_TOO_MANY_DIGITS = re.compile(rf"(?<![0-9])([0-9]{{{_MOST_DIGITS}}})[0-9]+")


def cut_into_pieces(number: int, lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """ijson tells no positions, so it is fed pieces that end wherever a line does or a document may."""
    rest = ""
    for line in lines:
        text, start = rest + line.removesuffix("\n"), 0
        for end in _POSSIBLE_END.finditer(text):
            yield number, text[start : end.end()]
            start = end.end()
        rest = text[start:]
        if line.endswith("\n"):
            yield from ((number, rest), (number, "\n"))
            number, rest = number + 1, ""
        elif len(rest) > _LONGEST_PIECE:
            yield number, rest
            rest = ""
    yield number, rest


def encode(piece: str) -> bytes:
    """Make NaN null, and spell out lone surrogates and stray bytes as the report would show them."""
    if "\\u" in piece or "NaN" in piece or "Infinity" in piece:
        piece = _UNSOUND.sub(
            lambda hit: rf"\\{hit['lone'].lower()}" if hit["lone"] else '":null' if hit["nan"] else hit[0],
            piece,
        )
    if len(piece) > _MOST_DIGITS:
        piece = _TOO_MANY_DIGITS.sub(r"\1", piece)
    if not piece.isascii():
        piece = _STRAY_BYTE.sub(lambda hit: rf"\\u{ord(hit[0]):x}", piece)
    return piece.encode()
