"""What a name looks like. We cannot tell a short text from one, but a long text is none."""

import re

MAX_PHRASE = 64  # with white space, or anything but ASCII
MAX_WORD = 1024  # some providers' ids are this long
MAX_NAMES = 128  # in a list: a finish reason for each choice
LINE_BREAKS = "\n\v\f\r\x1c\x1d\x1e\x85\u2028\u2029"
IDENTIFIER = r"[\w.:/-]{1,128}"

_name = re.compile(f"[^{LINE_BREAKS}]{{0,{MAX_PHRASE}}}|[!-~]{{0,{MAX_WORD}}}").fullmatch
_identifier = re.compile(IDENTIFIER, re.ASCII).fullmatch


def is_name(text: object) -> bool:
    if not isinstance(text, str):
        return False
    return (len(text) <= MAX_PHRASE and text.isprintable()) or _name(text) is not None


def is_identifier(text: object) -> bool:
    """Stricter, for an event's name and the keys inside JSON, where even a few words are a message."""
    return isinstance(text, str) and _identifier(text) is not None
