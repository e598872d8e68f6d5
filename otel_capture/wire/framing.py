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

from ..items.errors import IncompleteError, ShapeError, check_size
from ..items.values import Fields

_decode = json.JSONDecoder().raw_decode
_DATA_PREFIX = re.compile(r"^data: ?", re.MULTILINE)
_ERROR_EVENT = re.compile(r"^event: ?error\ndata: ?(.*)\n", re.MULTILINE)
# What stands between two chunks: an array's punctuation, and lines such as `event: ping` or `[DONE]`.
_BETWEEN_CHUNKS = re.compile(r"(?:[\s,\[\]]+|[^{\s,\[\]].*)*")
# A server-sent event after which a client stops reading, though the HTTP body may not have ended.
_LAST_EVENT = re.compile(
    rb'\n?data: ?(?:\[DONE\]|\{"error": ?[{"]'
    rb'|\{"type": ?"(?:error|message_stop|response\.(?:completed|incomplete|failed))")'
)

# Signs of an error event. Other events seldom have one, as JSON escapes a text's quotes and newlines.
_TEXT_ERROR = re.compile(rb'error(?:": ?[{"]|\r?\n)')
_AWS_ERROR = re.compile(rb":exception-type|:error-message")
MAX_ERROR_BYTES = 64 * 1024  # a longer error is noticed only once its reply has ended

# An AWS message begins with its length and its headers' length. A checksum follows these, and ends it.
_AWS_PRELUDE, _AWS_CHECKSUM_BYTES = struct.Struct(">II4x"), 4
_AWS_STARTS = b"\x00", b"\x01"  # the first byte of a length; no text begins so
_AWS_EVENT_TYPE = re.compile(rb":event-type\x07\x00(.)", re.DOTALL)  # a string, and its length


def unframe(data: bytes) -> Any:
    """The reply's one JSON value, or the list of its chunks."""
    check_size(len(data))
    if data.startswith(_AWS_STARTS):
        return list(_aws_chunks(data))
    text = data.decode(errors="replace").removeprefix("\ufeff")
    with suppress(ValueError):
        return json.loads(text)
    if chunks := list(_text_chunks(text)):
        return chunks
    if text.lstrip().startswith(("{", "[", "data:", "event:")):
        raise IncompleteError("the reply was cut or damaged")
    raise ShapeError("expected JSON or a stream")


def json_or_text(data: bytes) -> Any:
    """The body of a failed reply, which a gateway may send as plain text."""
    text = data.decode(errors="replace")
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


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


def may_end_with_error(data: bytearray, new_from: int) -> bool:
    """A quick test of the bytes that begin at ``new_from``, and of the two lines that lead up to them."""
    floor = max(new_from - MAX_ERROR_BYTES, 0)
    line = max(data.rfind(b"\n", floor, new_from), floor)
    start = max(data.rfind(b"\n", floor, line), floor)
    return (_AWS_ERROR if data.startswith(_AWS_STARTS) else _TEXT_ERROR).search(data, start) is not None


def errors_in(reply: Any) -> list[Any]:
    """The errors in an unframed reply. A provider may fail after it has sent the status 200."""
    errors = []
    for chunk in reply if type(reply) is list else [reply]:
        if type(chunk) is dict:
            holder = chunk["response"] if type(chunk.get("response")) is dict else chunk
            if holder.get("error") or chunk.get("type") == "error":
                errors.append(holder.get("error") or chunk)
    return errors


def _text_chunks(text: str) -> Iterator[Fields]:
    """Each of the text framings is a series of JSON objects, with something else between them."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = _ERROR_EVENT.sub(lambda event: json.dumps({"type": "error", "error": event[1]}), text)
    text, position = _DATA_PREFIX.sub("", text), 0
    with suppress(ValueError):  # raised at the end, and where a chunk is cut or damaged
        while between := _BETWEEN_CHUNKS.match(text, position):
            chunk, position = _decode(text, between.end())
            yield chunk


def _aws_chunks(data: bytes) -> Iterator[Fields]:
    """Each message in the form that botocore gives it."""
    start = 0
    while start + _AWS_PRELUDE.size <= len(data):
        length, header_length = _AWS_PRELUDE.unpack_from(data, start)
        headers_end, end = start + _AWS_PRELUDE.size + header_length, start + length
        if not headers_end < end <= len(data):
            return
        headers, payload = data[start:headers_end], data[headers_end : end - _AWS_CHECKSUM_BYTES]
        yield _aws_chunk(headers, payload.decode(errors="replace"))
        start = end


def _aws_chunk(headers: bytes, payload: str) -> Fields:
    header = _AWS_EVENT_TYPE.search(headers)
    if header is None:
        return {"error": payload or headers.decode(errors="replace")}
    kind = headers[header.end() : header.end() + ord(header[1])].decode()
    fields = json.loads(payload or "{}")
    # InvokeModel wraps each of the model's own chunks.
    chunk: Fields = json.loads(base64.b64decode(fields["bytes"])) if kind == "chunk" else {kind: fields}
    return chunk
