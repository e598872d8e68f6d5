"""Choose the texts of a call that may not be quoted, and mark them.

A request's texts are its instructions, its messages, its tools' descriptions, and the prose in its other
fields. A trace learns all of them, and not only what is new since the call's parent, because the parent may
be in another trace. A stream's text counts from the moment that it arrives. The error of a tool or an agent
is not a provider's.
"""

import errno
import os
import re
from base64 import b64decode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from http import HTTPStatus
from itertools import islice
from typing import Any

from ..calls.dialects import read_tools
from ..calls.items import (
    ASSISTANT,
    USER,
    Hint,
    Item,
    Media,
    Opaque,
    Reasoning,
    Reply,
    Request,
    Text,
    ToolCall,
)
from ..calls.items.json_text import as_sent, canonical_base64, loaded
from ..calls.items.values import Fields, built_in, plain
from .escapes import without_backslashes, without_spacing
from .quote_marks import MAX_TEXT_CHARS, QUOTE_CHARS, SHORT_QUOTE_CHARS, Marks
from .recognition import texts_in

# This also finds the strings of JSON that is cut short, damaged, or inside other text.
_JSON_STRING = re.compile(r'"([^"\\]*(?:\\.[^"\\]*)*)"?')
_SHORT_JSON_STRING = re.compile(r'"(?=((?:[^"\\]|\\.){12,140})")')
_KEPT_CHARS = 142  # of a stream's text: enough for such a string, in which each character is an escape
_LONG_STRING = re.compile(r'(?<![^"])([^"]{24})[^"]+([^"]{24})')
_KEY = re.compile(r"""["']([\w.-]+)["'] ?:""")  # of JSON, or of a dict as Python prints it
_CLAUSE_END = re.compile(r"""(?:: |["`]|\B'|'\B)""")  # the prompt comes after a colon, or in quotation marks
_AROUND_A_VALUE = "\"'{}[], \t\r\n"
# The fields under which the providers' streams deliver their text.
_STREAMED_FIELDS = frozenset(
    {"content", "text", "delta", "arguments", "partial_json", "input", "refusal", "response"}
    | {"thinking", "reasoning", "reasoning_content", "revised_prompt", "transcript"}
)
# The fields of a request that become items, or that hold schemas or labels. A reply may repeat them.
_NO_OTHER_PROSE = frozenset(
    {"messages", "input", "contents", "system", "instructions", "systemInstruction", "system_instruction"}
    | {"tools", "functions", "toolConfig", "response_format", "text", "output_config", "generationConfig"}
    | {"config", "extra_body", "extra_headers", "metadata"}
)
_MAX_VALUES = 2000  # that are looked at for such prose


def item_marks(item: Item) -> Marks:
    marks = Marks()
    for part in item.parts:
        if type(part) is Text:
            marks.add_text(part.text)
            _add_source(marks, part.source, part.text)
            if item.role in (USER, ASSISTANT):
                marks.add_message(part.text)
            if item.role == ASSISTANT and ("{" in part.text or "[" in part.text):
                _add_json_strings(marks, part.text)
        elif type(part) is ToolCall:
            marks.add_text(part.arguments)
            _add_source(marks, part.source, part.arguments)
            _add_json_strings(marks, part.arguments)
        elif type(part) is Reasoning and not part.sealed:
            marks.add_text(part.text)
        elif type(part) is Opaque or type(part) is Hint:
            marks.add_text(part.json)
        elif type(part) is Media and part.type == "document" and part.inline:
            _add_document(marks, part.content)
    return marks


def _add_source(marks: Marks, source: object, canonical: str) -> None:
    """Mark JSON with its keys and spaces as they were sent. The canonical form covers its long strings."""
    if source is not None and (sent := as_sent(source)) != canonical:
        sent = _LONG_STRING.sub(r"\1\2", sent)
        for text in {sent, without_spacing(sent)} - {_LONG_STRING.sub(r"\1\2", canonical)}:
            marks.add_text(text)


def _add_document(marks: Marks, content: str | bytes) -> None:
    with suppress(ValueError):  # it is no plain text
        data = content if isinstance(content, bytes) else b64decode(canonical_base64(content))
        marks.add_text(data.decode())


def other_request_texts(request: Request) -> Iterator[str]:
    """Yield the prose that is in no item, such as the variables of a stored prompt, or a predicted output."""
    body = request.body or {}
    keys = body.keys() - _NO_OTHER_PROSE - {"prompt" if request.is_completion else ""}
    return _prose_in([body[key] for key in keys], marked=[])


def other_reply_texts(reply: Reply, items: Iterable[Item]) -> Iterator[str]:
    """Yield the prose that is in none of its items, such as a citation or the transcript of its audio."""
    marked: list[object] = []
    for item in items:
        for part in item.parts:
            if type(part) is ToolCall:
                marked.append(part.source)
            elif type(part) is Text or (type(part) is Reasoning and not part.sealed):
                marked.append(part.text)
    body = reply.body or {"choices": reply.choices}
    return _prose_in([body[key] for key in body.keys() - _NO_OTHER_PROSE], marked)


def _prose_in(values: list[Any], marked: list[object]) -> Iterator[str]:
    """Ids, signatures and base64 are no prose: they are ASCII, and have no spaces."""
    known = set(map(id, marked))
    for value in islice(values, _MAX_VALUES):  # the list grows as we go, level by level
        if id(value) in known:
            continue
        value = built_in(value)
        if type(value) is dict:
            values += islice(value.values(), max(_MAX_VALUES - len(values), 0))
        elif type(value) is list and value and type(value[0]) not in (int, float):  # such as token ids
            values += value[: max(_MAX_VALUES - len(values), 0)]
        elif type(value) is str and len(value) >= QUOTE_CHARS and (" " in value or not value.isascii()):
            yield value


def _add_json_strings(marks: Marks, text: str) -> None:
    for string in _JSON_STRING.findall(text, 0, MAX_TEXT_CHARS):
        marks.add_message(without_backslashes(string) if "\\" in string else string)


def tool_marks(definitions: Any) -> Marks:
    """Mark the tools' descriptions. Their schemas look like any other schema, so we leave those out."""
    return string_marks(tool.get("description") for tool in read_tools(loaded(definitions)))


def unread_marks(values: Iterable[Any]) -> Marks:
    """Mark every string of messages that no dialect could read."""
    return string_marks(plain(loaded(value)) for value in values)


def string_marks(values: Iterable[object]) -> Marks:
    marks = Marks()
    for text in texts_in(list(values)):
        marks.add_text(str(text))
        marks.add_message(str(text))
    return marks


def error_marks(error: str) -> Marks:
    """Mark a provider's error, which may be plain text, JSON, or a client's message that holds the JSON.

    Errors of every kind share their keys and their stock phrases, such as "Bad Gateway". So we mark only the
    values that say something more.
    """
    if len(error) > MAX_TEXT_CHARS:
        error = error[: MAX_TEXT_CHARS // 2] + error[-MAX_TEXT_CHARS // 2 :]
    pieces = _KEY.split(without_backslashes(without_backslashes(error)))  # a gateway puts JSON inside JSON
    keys = ["", *pieces[1::2]]
    marks = Marks()
    for key, value in zip(keys, pieces[::2], strict=True):
        value = value.strip(_AROUND_A_VALUE)
        if is_stock_phrase(value) or key.lower().endswith("id"):
            continue
        marks.add_text(value)
        for clause in {value, *_CLAUSE_END.split(value)}:
            if not is_stock_phrase(clause):
                marks.add_message(clause)
        if key and len(value) < QUOTE_CHARS:
            # A short value may be no quote by itself, but it is one together with its key.
            for member in (f'{key}": "{value}"', f'{key}":"{value}"'):
                if len(member) >= SHORT_QUOTE_CHARS:
                    marks.add_piece(member[-QUOTE_CHARS:])
    return marks


class StreamedText:
    """Marks the text of a stream that is still arriving, a few chunks at a time."""

    def __init__(self) -> None:
        # The last characters of each text so far, because a quote may run on into the next chunk.
        self._ends: dict[tuple[object, ...], str] = {}

    def marks_of(self, chunks: list[Fields]) -> Marks:
        arrived: dict[tuple[object, ...], list[str]] = {}
        for place, text in _streamed_texts(chunks):
            arrived.setdefault(place, []).append(text)
        marks = Marks()
        for place, texts in arrived.items():
            before = self._ends.get(place, "")
            text = before + "".join(texts)
            marks.add_text(text[max(len(before) + 1 - QUOTE_CHARS, 0) :])
            # The application may use a short reply, or a tool's arguments, before the stream has ended.
            if len(text) < QUOTE_CHARS:
                marks.add_message(text)
            for string in _SHORT_JSON_STRING.findall(text, 0, MAX_TEXT_CHARS):
                marks.add_message(without_backslashes(string))
            self._ends[place] = text[-_KEPT_CHARS:]
        return marks


def _streamed_texts(
    value: object, place: tuple[object, ...] = ()
) -> Iterator[tuple[tuple[object, ...], str]]:
    """Yield each piece of text with its place: its field, and the index of its choice, block or tool call."""
    if type(value) is list:
        for inner in value:
            yield from _streamed_texts(inner, place)
    elif type(value) is dict:
        if type(value.get("index")) is int:
            place = (*place, value["index"])
        for key, inner in value.items():
            if type(inner) is not str:
                yield from _streamed_texts(inner, place)
            elif key in _STREAMED_FIELDS:
                yield (*place, key), inner


# The words that errors of every kind are made of. Two errors that share only these are unrelated.
_SENTENCES = """
    a after again all an and are as at be been before but by can cannot could did do does during for from had
    has have if in is it later least many may more most must no not of on one only or our out please should
    t than that the this to too was we were when while will with without you your
"""
_ERRORS = """
    aborted access allowed api argument attempts authentication call calling cancelled caused check client
    closed connect contact deadline denied disconnected empty errno error errors establish exceeded exception
    expected expired extra failed failure field format incorrect information inputs internal invalid key known
    length limit long max maximum missing new occurred overloaded parameter permission permitted problem
    processing provided provider quota rate reached read reason refused request requests required resolution
    response retries retry returned seconds sending something support timed timeout try unable unexpected
    unknown upstream valid validation went wrong
"""
_FIELDS = """
    array assistant body center code content data detail details false h1 head host hr html http https id
    input integer json list loc message messages metadata model msg name none null object param port raw role
    status string system text title tool tools true type url user value
"""
_OF_HTTP = " ".join(f"{status.value} {status.phrase}" for status in HTTPStatus)
_OF_THE_SYSTEM = " ".join(f"{number} {os.strerror(number)}" for number in errno.errorcode)

_STOCK_WORDS = frozenset(" ".join((_SENTENCES, _ERRORS, _FIELDS, _OF_HTTP, _OF_THE_SYSTEM)).lower().split())
_WORD = re.compile(r"[^\W_]+")


def is_stock_phrase(text: str) -> bool:
    """Whether the text has only stock words, as "Bad Gateway" and "invalid_request_error" have."""
    return _STOCK_WORDS.issuperset(_WORD.findall(text.lower()))
