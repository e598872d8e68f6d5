"""From bytes to text, however the file was saved: gzip or not, UTF-8 or UTF-16, any line ends."""

import codecs
import io
import json
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain

from .errors import BadInput

STANDARD_INPUT = "-"

_CHUNK_BYTES = 1 << 17
_HEAD_BYTES = 16
_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_WINDOW = zlib.MAX_WBITS | 16
_OTHER_FORMATS = {
    b"\x28\xb5\x2f\xfd": "compressed with zstd; use `zstd -dc FILE | otel-capture report -`",
    b"\xfd7zXZ": "compressed with xz; use `xz -dc FILE | otel-capture report -`",
    b"BZh": "compressed with bzip2; use `bzip2 -dc FILE | otel-capture report -`",
    b"PK\x03\x04": "a zip archive; unpack it first",
}
_BINARY = "binary data, not JSON; give the Collector's file exporter `format: json` and no `compression`"


def read_chunks(file: str) -> Iterator[bytes]:
    if file == STANDARD_INPUT and sys.stdin is None:
        raise BadInput("it is closed")
    with nullcontext(sys.stdin.buffer) if file == STANDARD_INPUT else open(file, "rb") as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            yield chunk


def decode(chunks: Iterable[bytes]) -> Iterator[str]:
    """The text of a file, in pieces. Raises `BadInput` once it has given all that can be read."""
    head, chunks = _peek(chunks)
    if head.startswith(_GZIP_MAGIC):
        head, chunks = _peek(_gunzip(chunks))
    encoding = _encoding(head)
    # Stray bytes stay distinct, so that two names in a legacy encoding never become one.
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), translate=True)
    for chunk in chunks:
        yield decoder.decode(chunk)
    yield decoder.decode(b"", final=True)


def _peek(chunks: Iterable[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """The first few bytes, and all the chunks again."""
    rest = iter(chunks)
    first = b""
    for chunk in rest:
        first += chunk
        if len(first) >= _HEAD_BYTES:
            break
    return first[:_HEAD_BYTES], chain([first], rest)


def _encoding(head: bytes) -> str:
    for magic, advice in _OTHER_FORMATS.items():
        if head.startswith(magic):
            raise BadInput(advice)
    encoding = json.detect_encoding(head)
    try:
        start = codecs.getincrementaldecoder(encoding)().decode(head)
    except UnicodeError:
        raise BadInput(_BINARY) from None
    if any(char < " " and char not in "\t\r\n" for char in start):
        raise BadInput(_BINARY)
    return encoding


def _gunzip(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Inflate a chunk at a time. Unlike `gzip.open`, this gives all that precedes a cut."""
    member = None
    try:
        for chunk in chunks:
            # Files joined with `cat` are several members, and some tools pad the last with zeros.
            while chunk := chunk if member else chunk.lstrip(b"\0"):
                member = member or zlib.decompressobj(_GZIP_WINDOW)
                yield member.decompress(chunk, _CHUNK_BYTES)
                if member.eof:
                    chunk, member = member.unused_data, None
                else:
                    chunk = member.unconsumed_tail
        if member:
            yield member.flush()
            raise BadInput("the gzip data is cut short")
    except zlib.error:
        raise BadInput("the gzip data is damaged") from None
