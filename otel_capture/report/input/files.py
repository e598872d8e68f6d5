"""From a file to its lines, however it was saved: gzip or not, UTF-8 or UTF-16, any line ends."""

import codecs
import gzip
import io
import json
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from typing import Any

from ..model.errors import BadInput

STANDARD_INPUT = "-"

_BUFFER_BYTES = 1 << 17
_HEAD_BYTES = 16
_GZIP_MAGIC = b"\x1f\x8b"
_ADDRESS = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_PASSED_OVER = re.compile(r"^\.|\.html$")
# No text begins with four NUL bytes, not even in UTF-32.
_LEADING_NULS = bytes(4)
_OTHER_FORMATS = {
    b"\x28\xb5\x2f\xfd": "compressed with zstd; use `zstd -dc FILE | otel-capture report -`",
    b"\xfd7zXZ": "compressed with xz; use `xz -dc FILE | otel-capture report -`",
    b"BZh": "compressed with bzip2; use `bzip2 -dc FILE | otel-capture report -`",
    b"PK\x03\x04": "a zip archive; unpack it first",
    b"PAR1": 'a Parquet file; use `pandas.read_parquet(FILE).to_json(NEW, orient="records")`',
}
_BINARY = "binary data, not JSON; give the Collector's file exporter `format: json` and no `compression`"


def is_address(source: str) -> bool:
    """Whether this is meant as a backend's address. It may hold a password, so it must not be shown."""
    return _ADDRESS.match(source) is not None


def files_in(path: str) -> list[str]:
    """List the files under a folder, except hidden ones and `.html` pages. Any other path lists itself."""
    if path == STANDARD_INPUT or not os.path.isdir(path):
        return [path]
    found: list[str] = []
    # A folder that cannot be listed is returned as a file. Opening it then fails, and reports the problem.
    for folder, inner, names in os.walk(path, onerror=lambda error: found.append(error.filename)):
        inner[:] = [name for name in inner if not name.startswith(".")]
        found.extend(os.path.join(folder, name) for name in names if not _PASSED_OVER.search(name))
    return sorted(found)


def read_lines(
    file: str, longest: int, faults: list[str], advance: Callable[[int], None] | None = None
) -> Iterator[str]:
    """Yield a file's lines. A line of more than `longest` characters comes in several parts.

    If reading fails, the lines end there and the reason is appended to `faults`. `advance` is called with the
    number of bytes in each read.
    """
    try:
        if file == STANDARD_INPUT and sys.stdin is None:
            raise BadInput("it is closed")
        with nullcontext(sys.stdin.buffer) if file == STANDARD_INPUT else open(file, "rb") as stream:
            data = io.BufferedReader(_UntilFault(stream, faults, advance), _BUFFER_BYTES)
            if data.peek().startswith(_GZIP_MAGIC):
                data = io.BufferedReader(_UntilFault(gzip.open(data), faults), _BUFFER_BYTES)  # noqa: SIM115
            if data.peek().startswith(_LEADING_NULS):
                _skip_leading_nuls(data)
            encoding = _encoding(data.peek()[:_HEAD_BYTES])
            # Invalid bytes are escaped, not replaced, so that two names in a legacy encoding stay different.
            errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
            with io.TextIOWrapper(data, encoding, errors) as text:
                text._CHUNK_SIZE = _BUFFER_BYTES  # type: ignore[attr-defined]  # its own 8 KB bypass our buffer
                yield from iter(partial(text.readline, longest), "")
    except (BadInput, OSError) as error:
        faults.append(_reason(error))


def _skip_leading_nuls(data: Any) -> None:
    """Skip the NULs that log rotation leaves when it empties a file whose writer keeps its old offset."""
    while (ahead := data.peek()).startswith(b"\0"):
        data.read(len(ahead) - len(ahead.lstrip(b"\0")))


class _UntilFault(io.RawIOBase):
    """A stream that treats a read error as its end, and appends the reason to `faults`.

    An exception would lose the text that was already read into the buffers around this stream.
    """

    def __init__(self, stream: Any, faults: list[str], advance: Callable[[int], None] | None = None) -> None:
        self._stream, self._faults, self._advance = stream, faults, advance
        self._ended = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = 0
        # A pipe may give a byte at a time, which is too little to tell the encoding.
        while size < min(len(buffer), _HEAD_BYTES) and not self._ended:
            try:
                count = self._stream.readinto1(buffer[size:])
            except (OSError, EOFError, zlib.error) as error:
                self._faults.append(_reason(error))
                count = 0
            size, self._ended = size + count, not count
        if self._advance:
            self._advance(size)
        return size


def _reason(error: Exception) -> str:
    if isinstance(error, EOFError):
        return "the gzip data is cut short"
    if isinstance(error, gzip.BadGzipFile | zlib.error):
        return "the gzip data is damaged"
    return f"cannot be read: {error.strerror}" if isinstance(error, OSError) else str(error)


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
