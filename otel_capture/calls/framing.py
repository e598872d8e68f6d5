"""Turn a reply's bytes into JSON: one body, or the list of a stream's chunks.

A stream is *framed* as server-sent events, JSON lines, a JSON array or an AWS event stream. If it was cut
short, we give the chunks that had arrived whole.
"""

import base64
import json
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ..errors import IncompleteError, ShapeError, TooLargeError, check_size
from .items.json_text import parse_json, parse_json_at
from .items.values import Fields

# Each pattern begins with the line break before its line, as that is many times faster to find than `^`.
_DATA_PREFIX = re.compile(r"\ndata: ?")
_COMMENT = re.compile(r"\n:.*(?=\n)")
_ERROR_EVENT = re.compile(r"\nevent: ?error\ndata: ?(.*)(?=\n)")
# What stands between two chunks: an array's punctuation, and lines such as `event: ping` or `[DONE]`.
_BETWEEN_CHUNKS = re.compile(r"(?:[\s,\[\]]+|[^{\s,\[\]].*)*")
# A server-sent event after which a client stops reading, though the HTTP body may not have ended.
_LAST_EVENT = re.compile(
    rb'\n?data: ?(?:\[DONE\]|\{"error": ?[{"]'
    rb'|\{"type": ?"(?:error|message_stop|response\.(?:completed|incomplete|failed))")'
)
# A line of server-sent events, an array, an AWS message, or the first of Ollama's or Cohere's JSON lines.
_STREAM_START = re.compile(
    rb'(?:\xef\xbb\xbf)?\s*(?:(?:data|event|id|retry)?:|[\[\x00\x01]|\{.*"(?:done|is_finished)": ?false)'
)

# Signs of an error event. Other events seldom have one, as JSON escapes a text's quotes and newlines.
_TEXT_ERROR = re.compile(rb'error(?:": ?[{"]|\r?\n)')
_AWS_ERROR = re.compile(rb":exception-type|:error-message")
MAX_ERROR_BYTES = 64 * 1024  # a longer error is noticed only once its reply has ended
_LONG_CHUNK_CHARS = 8 * 1024

# An AWS message begins with its length and its headers' length. A checksum follows these, and ends it.
_AWS_PRELUDE, _AWS_CHECKSUM_BYTES = struct.Struct(">II4x"), 4
_AWS_STARTS = b"\x00", b"\x01"  # the first byte of a length; no text begins so
_AWS_EVENT_TYPE = re.compile(rb":event-type\x07\x00(.)", re.DOTALL)  # a string, and its length


def unframe(data: bytes) -> Any:
    """The reply's one JSON value, or the list of its chunks."""
    check_size(len(data))
    if data.startswith(_AWS_STARTS):
        return ChunkReader().feed(data, is_over=True)
    text = data.decode(errors="replace").removeprefix("\ufeff")
    with suppress(json.JSONDecodeError):
        return parse_json(text)
    reader = ChunkReader()
    chunks = reader.feed(data, is_over=True)
    if reader.is_too_deep:
        raise TooLargeError("nested too deeply")
    if chunks:
        return chunks
    if text.lstrip().startswith(("{", "[", "data:", "event:")):
        raise IncompleteError("the reply was cut or damaged")
    raise ShapeError("expected JSON or a stream")


def without_framing(response: Any) -> Any:
    """Unframe a reply that is bytes, text, or a list of the pieces in which a stream's bytes arrived."""
    if type(response) is list and response and all(type(piece) is bytes for piece in response):
        is_chunks = all(piece == b"[DONE]" or (piece[:1], piece[-1:]) == (b"{", b"}") for piece in response)
        return response if is_chunks else unframe(b"".join(response))
    if type(response) is str and not response.lstrip().startswith(("{", "[")):
        response = response.encode(errors="replace")
    return unframe(bytes(response)) if isinstance(response, (bytes, bytearray, memoryview)) else response


def has_last_event(data: bytearray) -> bool:
    """Whether these server-sent events end with the one that closes a reply."""
    is_whole = data.endswith((b"\n\n", b"\n\r\n"))
    return is_whole and _LAST_EVENT.match(data, max(data.rfind(b"\ndata:"), 0)) is not None


def is_stream(data: bytearray) -> bool:
    """Whether these bytes begin as a stream does, and not as one JSON object or a page."""
    return _STREAM_START.match(data) is not None


def unfinished_id(reply: object) -> str:
    """The id of a response on which the provider goes on working after this reply; ``""`` for any other."""
    if type(reply) is list:  # a stream that is left ends its call, unless that runs in the background
        states = (chunk.get("response") for chunk in reversed(reply) if type(chunk) is dict)
        latest = next((state for state in states if type(state) is dict), {})
        reply = latest if latest.get("background") else None
    if type(reply) is dict and reply.get("status") in ("queued", "in_progress"):
        return reply["id"] if type(reply.get("id")) is str else ""
    return ""


def may_end_with_error(data: bytearray, new_from: int) -> bool:
    """A quick test of the bytes that begin at ``new_from``, and of the two lines that lead up to them."""
    floor = max(new_from - MAX_ERROR_BYTES, 0)
    line = max(data.rfind(b"\n", floor, new_from), floor)
    start = max(data.rfind(b"\n", floor, line), floor)
    return (_AWS_ERROR if data.startswith(_AWS_STARTS) else _TEXT_ERROR).search(data, start) is not None


def errors_in(reply: Any) -> list[str]:
    """The errors in an unframed reply, as text. A provider may fail after it has sent the status 200."""
    errors = []
    for chunk in reply if type(reply) is list else [reply]:
        if type(chunk) is dict:
            inner = chunk.get("response") or chunk.get("x_groq")
            error = chunk.get("error") or (inner.get("error") if type(inner) is dict else None)
            if error or chunk.get("type") == "error":
                errors.append(str({"error": error or chunk}))
    return errors


class ChunkReader:
    """Finds the chunks of a stream whose bytes come a few at a time."""

    def __init__(self) -> None:
        self.is_too_deep = False  # we have stopped at a chunk that is past the limit on nesting
        self._is_aws: bool | None = None
        self._is_events = False  # only there is a line that begins with a colon a comment
        self._bytes = bytearray()  # the start of a line, or of an AWS message
        self._text = ""  # the start of a chunk that has several lines
        self._awaited_chars = 0

    def feed(self, data: bytes, is_over: bool) -> list[Fields]:
        """Return the chunks that these bytes complete."""
        self._bytes += data
        if self._is_aws is None and data:
            self._is_aws = data.startswith(_AWS_STARTS)
        if self._is_aws:
            return list(self._aws_chunks())
        self._text += self._whole_lines(is_over)
        # Trying a huge chunk again after each piece of it would take quadratic time.
        return self._text_chunks() if is_over or len(self._text) >= self._awaited_chars else []

    def _whole_lines(self, is_over: bool) -> str:
        """Take the lines that have arrived whole, without the framing of server-sent events."""
        end = len(self._bytes) if is_over else self._bytes.rfind(b"\n") + 1
        last_line = self._bytes.rfind(b"\n", 0, max(end - 1, 0)) + 1
        if not is_over and self._bytes.startswith(b"event:", last_line):  # it belongs to the next line
            end = last_line
        text = self._bytes[:end].decode(errors="replace").removeprefix("\ufeff")
        del self._bytes[:end]
        text = "\n" + text.replace("\r\n", "\n").replace("\r", "\n")
        self._is_events = self._is_events or "\ndata:" in text
        if self._is_events:
            text = _COMMENT.sub("", text)
        text = _ERROR_EVENT.sub(lambda event: "\n" + json.dumps({"type": "error", "error": event[1]}), text)
        return _DATA_PREFIX.sub("\n", text)[1:]

    def _text_chunks(self) -> list[Fields]:
        """Each of the text framings is a series of JSON objects, with something else between them."""
        chunks = []
        position = 0
        try:
            while between := _BETWEEN_CHUNKS.match(self._text, position):
                position = between.end()
                chunk, position = parse_json_at(self._text, position)
                chunks.append(chunk)
        except ValueError as error:  # raised at the end, and where a chunk is cut or damaged
            self.is_too_deep = isinstance(error, TooLargeError)
        self._text = self._text[position:]
        self._awaited_chars = 2 * len(self._text) if len(self._text) > _LONG_CHUNK_CHARS else 0
        return chunks

    def _aws_chunks(self) -> Iterator[Fields]:
        """Each message in the form that botocore gives it."""
        data = self._bytes
        while len(data) >= _AWS_PRELUDE.size:
            length, header_length = _AWS_PRELUDE.unpack_from(data)
            headers_end = _AWS_PRELUDE.size + header_length
            if not headers_end < length <= len(data):
                return
            headers = bytes(data[:headers_end])
            payload = data[headers_end : length - _AWS_CHECKSUM_BYTES].decode(errors="replace")
            del data[:length]
            yield _aws_chunk(headers, payload)


def _aws_chunk(headers: bytes, payload: str) -> Fields:
    header = _AWS_EVENT_TYPE.search(headers)
    if header is None:
        return {"error": payload or headers.decode(errors="replace")}
    kind = headers[header.end() : header.end() + ord(header[1])].decode()
    fields = parse_json(payload or "{}")
    # InvokeModel wraps each of the model's own chunks.
    chunk: Fields = (
        parse_json(base64.b64decode(fields["bytes"]).decode()) if kind == "chunk" else {kind: fields}
    )
    return chunk
