"""Tell a name, such as a model's or a tool's, from text.

The test is length: a short text passes for a name, but a long text or one with line breaks does not.
"""

import math
import re

MAX_PHRASE = 64  # with white space, or anything but ASCII
MAX_WORD = 1024  # some providers' ids are this long
MAX_NAMES = 128  # in a list: a finish reason for each choice
MAX_TOOLS = 512  # in the list of a request's tools
LINE_BREAKS = "\n\v\f\r\x1c\x1d\x1e\x85\u2028\u2029"
IDENTIFIER = r"[\w.:/-]{1,128}"

_name = re.compile(f"[^{LINE_BREAKS}]{{0,{MAX_PHRASE}}}|[!-~]{{0,{MAX_WORD}}}").fullmatch
_identifier = re.compile(IDENTIFIER, re.ASCII).fullmatch
_id = re.compile(r"[\w.:-]{1,128}(?:/[\w.:-]{1,128})?", re.ASCII).fullmatch


def is_name(text: object) -> bool:
    if not isinstance(text, str):
        return False
    return (len(text) <= MAX_PHRASE and text.isprintable()) or _name(text) is not None


def is_identifier(text: object) -> bool:
    """A stricter test with no spaces, for an event's name and for keys inside JSON."""
    return isinstance(text, str) and _identifier(text) is not None


def is_id(text: str) -> bool:
    """Whether this is shaped like ``A-1042``, a UUID or ``openai/gpt-4o``. A URL or a path is not."""
    return _id(text) is not None


def is_dimension_value(value: object, is_trusted: bool) -> bool:
    """A number, an id, or a name that the application itself has set. A stranger's name could be a phrase."""
    if isinstance(value, str):
        return is_id(value) or (is_trusted and bool(value) and is_name(value))
    return isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
