"""Undo what could hide a quote: the escapes of JSON, ``repr``, URLs and HTML, and the spacing of JSON."""

import html
import re
from collections.abc import Callable
from urllib.parse import unquote

_MAX_SPELLINGS = 16  # enough for JSON inside JSON inside a URL
_HEX = "[0-9a-fA-F]"
_BACKSLASHED = re.compile(
    rf"(?P<bytes>(?:\\x{_HEX}{{2}})+)"
    rf"|(?P<units>(?:\\u{_HEX}{{4}})+)"
    rf"|\\U(?P<point>000{_HEX}{{5}})"
    r"""|\\(?P<letter>[nrtbf\\"'/])"""
)
_LETTERS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_ENTITY = re.compile(r"&#?\w{1,8};")  # `html.unescape` by itself raises on a very long number
_SPACING = re.compile(r"""(?<=["']:)\s+|(?<=[,{\[])\s+(?=["'{\[\d-])|(?<=\S)\s+(?=[}\]])""")


def spellings(text: str) -> list[str]:
    """Return the text, and what it becomes as each layer of escapes comes off.

    We cannot know which escapes are part of the text itself, so every spelling has to be searched.
    """
    found = [text]
    for spelling in found:  # the list grows as we go
        for sign, decode in _DECODERS.items():
            if sign in spelling and len(found) < _MAX_SPELLINGS:
                decoded = decode(spelling)
                if decoded not in found:
                    found.append(decoded)
    return found


def without_backslashes(text: str) -> str:
    """Take off one layer of the escapes of JSON or ``repr``."""
    return _BACKSLASHED.sub(_unescaped, text) if "\\" in text else text


def _unescaped(escape: re.Match[str]) -> str:
    if escape["letter"]:
        return _LETTERS.get(escape["letter"], escape["letter"])
    if escape["point"]:
        return chr(int(escape["point"], 16))
    if escape["units"]:
        return bytes.fromhex(escape["units"].replace("\\u", "")).decode("utf-16-be", "surrogatepass")
    data = bytes.fromhex(escape["bytes"].replace("\\x", ""))
    # This is UTF-8 in the repr of bytes, and Latin-1 in the repr of a string.
    return data.decode(errors="ignore") or data.decode("latin-1")


def without_spacing(text: str) -> str:
    """Take out the white space between the values of JSON, or of a dict as Python prints it."""
    return _SPACING.sub("", text) if '": ' in text or "': " in text else text


def _without_entities(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


# By the characters without which there is nothing to undo.
_DECODERS: dict[str, Callable[[str], str]] = {
    "\\": without_backslashes,
    "%": unquote,
    "&": _without_entities,
    ": ": without_spacing,
}
