"""Tell whether a text quotes an error, without keeping the error's text.

Both are reduced to their words, so that escapes, quotation marks and case make no difference. Of the error
we keep *marks*: hashes of phrases that another text is unlikely to hold by chance. A text quotes the error
if one of its own phrases has such a hash.
"""

import html
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TypeVar
from urllib.parse import unquote

from .stock_words import STOCK_WORDS

Phrase = tuple[str, ...]
_Entry = TypeVar("_Entry")

_MAX_WORDS = 8  # of a phrase
# A phrase that is a whole string of the error, or a whole clause, needs this weight: see `_weight`.
_STRING_WEIGHT, _CLAUSE_WEIGHT = 1, 3
_MAX_MARKS = 96  # for one error: so many of its strings, so many of its clauses, and so many other phrases
_MAX_CHARS = 50_000  # from each end of an error

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese have no spaces, so each character is a word.
_UNSPACED = (
    "\u0e00-\u109f\u1780-\u17ff\u3005-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
)
_LETTERS = rf"[^\W{_UNSPACED}]+"
# A model's name, a request's id or an address is one word, though it has several parts.
_WORD = re.compile(rf"{_LETTERS}(?:(?:[-./@]|://){_LETTERS})*|\w")
_NOT_PLAIN = re.compile(r"[&%\\\n]")
_ENTITY = re.compile(r"&#?\w{1,8};")  # `html.unescape` raises on a very long number
# JSON inside JSON doubles each backslash, so any number of them starts an escape.
_ESCAPE = re.compile(
    r"\\+(?:(?P<bytes>x{0}{{2}}(?:\\+x{0}{{2}})*)|(?P<units>u{0}{{4}}(?:\\+u{0}{{4}})*)"
    r"|U(?P<point>000{0}{{5}})|(?P<space>[nrtbf]))?".format("[0-9a-fA-F]")
)
_STACK_FRAMES = re.compile(
    r'^([ |]*)File ".*\n(?:\1  .*\n)*|^[ |]*(?:Traceback \(|The above exception|During handling).*',
    re.MULTILINE,
)
# A string starts after a key of JSON or of a dict, or after the dash in "Error code: 400 - ".
_STRING_START = re.compile(r"""["'][\w.-]+["'] ?:| - """)
_CLAUSE_END = re.compile(r"""[:.,;!?](?!\S)|["`\n()\[\]{}<>“”«»「」。、\uff1a\uff0c\uff01\uff1f]|\B'|'\B""")


def words_of(text: str) -> list[str]:
    return _WORD.findall(_plain(text))


def phrases_in(words: Sequence[str]) -> Iterator[Phrase]:
    """Every phrase of these words that could have a mark."""
    shifted = [words[start:] for start in range(min(len(words), _MAX_WORDS))]
    return chain.from_iterable(zip(*shifted[:size], strict=False) for size in range(2, len(shifted) + 1))


def telling_phrases(error: str) -> list[Phrase]:
    """The phrases by which to know an error. A long error gives a sample of them.

    For ``{"message": "Bad input: I am ill"}``, they include the string "bad input i am ill" and the clause
    "i am ill". They do not include "bad input", which has only stock words.
    """
    if len(error) > 2 * _MAX_CHARS:
        error = f"{error[:_MAX_CHARS]}\n{error[-_MAX_CHARS:]}"
    text = _plain(error)
    words = _WORD.findall(text)
    strings = _STRING_START.split(text)
    clauses = [clause for string in strings for clause in _CLAUSE_END.split(string)]
    others = (_long_phrase(words[start : start + _MAX_WORDS]) for start in _sample(range(len(words))))
    return [
        *_openings([text, *strings], _STRING_WEIGHT),
        *_openings(clauses, _CLAUSE_WEIGHT),
        *filter(None, others),
    ]


def only_word(error: str) -> str | None:
    """The word of an error that has just one, unless that is a stock word."""
    words = words_of(error[:_MAX_CHARS])
    return words[0] if len(words) == 1 and _weight(words[0]) else None


def _openings(texts: list[str], least_weight: int) -> Sequence[Phrase]:
    """For each text, the long phrase that it starts with. A short text counts whole, if it weighs enough."""
    openings = []
    for words in map(_WORD.findall, dict.fromkeys(texts)):
        if phrase := _long_phrase(words):
            openings.append(phrase)
        elif 1 < len(words) <= _MAX_WORDS and sum(map(_weight, words)) >= least_weight:
            openings.append(tuple(words))
    return _sample(openings)


def _long_phrase(words: Sequence[str]) -> Phrase | None:
    """The first eight words, where a word of weight 2 counts twice. They must not all be stock words."""
    count = 0
    for size, word in enumerate(words[:_MAX_WORDS], 1):
        count += _weight(word) or 1
        if count >= _MAX_WORDS and any(map(_weight, words[:size])):
            return tuple(words[:size])
    return None


def _weight(word: str) -> int:
    """0 for a stock word, also a compound such as ``invalid_request_error``; 1 for one character; else 2."""
    return 0 if STOCK_WORDS.issuperset(word.split("_")) else min(len(word), 2)


def _sample(entries: Sequence[_Entry]) -> Sequence[_Entry]:
    """The start, which survives a length limit; the end, which has the newest message; some in between."""
    if len(entries) <= _MAX_MARKS:
        return entries
    edge = _MAX_MARKS // 4
    middle = entries[edge:-edge]
    return [*entries[:edge], *middle[:: len(middle) // (2 * edge) + 1], *entries[-edge:]]


def _plain(text: str) -> str:
    """The text without escapes and stack frames, in lower case, and with JSON's null as Python prints it."""
    if _NOT_PLAIN.search(text):
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
        text = _STACK_FRAMES.sub("\n", _ESCAPE.sub(_unescaped, unquote(text)))
    return text.casefold().replace("null", "none")


def _unescaped(escape: re.Match[str]) -> str:
    if escape["bytes"]:  # UTF-8 in the repr of bytes, or Latin-1 in that of a string
        data = bytes.fromhex(re.sub(r"[\\x]", "", escape["bytes"]))
        return data.decode(errors="ignore") or data.decode("latin-1")
    if escape["units"]:
        return bytes.fromhex(re.sub(r"[\\u]", "", escape["units"])).decode("utf-16-be", "replace")
    if escape["point"]:
        return chr(int(escape["point"], 16))
    return "\n" if escape["space"] else ""
