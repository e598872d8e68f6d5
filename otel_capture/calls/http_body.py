"""Collect the bytes of an HTTP body, and undo its ``Content-Encoding``."""

import re
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any

from ..errors import MALFORMED, ShapeError, check_size
from . import framing
from .dialects.usage import LOW_LATENCY
from .items.values import Fields, loose_fields

# Bedrock states the input and output tokens here. The replies of some of its models have no other usage.
TOKEN_HEADERS = ("x-amzn-bedrock-input-token-count", "x-amzn-bedrock-output-token-count")
TIER_HEADER = "x-amzn-bedrock-service-tier"
LATENCY_HEADER = "x-amzn-bedrock-performanceconfig-latency"
ERROR_HEADER = "x-amzn-errortype"
_ERROR_FIELDS = ("code", "status", "type")  # OpenAI's, Google's and Anthropic's
_ERROR_CODE = re.compile(r"[A-Za-z][\w.-]{0,63}", re.ASCII)
_ERROR_OVERLAP_BYTES = 256  # enough for a quote, however it is escaped, that two chunks share
_STEP = 1024  # a body is unpacked in steps, so that we can stop once it is past the size limit


class ReplyBody:
    """A reply's bytes as they arrive. It parses nothing until it is asked to."""

    def __init__(self, headers: Mapping[str, str], has_failed: bool) -> None:
        self.has_failed = has_failed
        self._headers = headers
        self._length = headers.get("content-length", "")
        encoding = headers.get("content-encoding")
        self._decompressor = Decompressor(encoding) if encoding else None
        self._data = bytearray()
        self._received = 0  # bytes, before they are decompressed
        self._fault: type[Exception] | None = None  # the kind of error that made us drop the bytes
        self._chunk_reader: framing.ChunkReader | None = None
        # How many bytes of `_data` each of three methods has dealt with.
        self._searched = self._handed_out = self._size_when_asked = 0

    def add(self, chunk: bytes, is_decoded: bool) -> None:
        if is_decoded and self._decompressor:
            self._decompressor = None
            self._length = ""  # it counts the compressed bytes
        self._received += len(chunk)
        if self._fault is None:
            try:
                self._data += self._decompressor.feed(chunk) if self._decompressor else chunk
                check_size(len(self._data))
            except Exception as error:
                self._fault = type(error)
                self._data.clear()

    def is_whole(self) -> bool:
        return str(self._received) == self._length or framing.has_last_event(self._data)

    def has_last_event(self) -> bool:
        return framing.has_last_event(self._data.rstrip()[-framing.MAX_ERROR_BYTES :] + b"\n\n")

    def is_stream(self) -> bool:
        return framing.is_stream(self._data)

    def tokens_in_headers(self) -> list[int | None]:
        """The input and the output tokens."""
        counts = (self._headers.get(name, "") for name in TOKEN_HEADERS)
        return [int(count) if count.isdecimal() else None for count in counts]

    def tier_in_headers(self) -> str:
        is_faster = self._headers.get(LATENCY_HEADER) == LOW_LATENCY
        return LOW_LATENCY if is_faster else self._headers.get(TIER_HEADER, "")

    def error_code(self) -> str:
        """The provider's name for its error, such as ``context_length_exceeded``, or ``""``."""
        codes: list[object] = [self._headers.get(ERROR_HEADER, "").partition(":")[0]]
        with suppress(*MALFORMED):
            reply = framing.unframe(self.decoded()) if len(self._data) <= framing.MAX_ERROR_BYTES else None
            outer = loose_fields(reply[0] if type(reply) is list else reply)
            codes += map(loose_fields(outer.get("error") or outer).get, _ERROR_FIELDS)
        names = (code for code in codes if type(code) is str and _ERROR_CODE.fullmatch(code))
        return next((name for name in names if name != "error"), "")

    def decoded(self) -> bytes:
        if self._fault is not None:
            raise self._fault
        return bytes(self._data)

    def has_doubled(self) -> bool:
        """Whether the size has doubled since this was last true. To parse only then takes linear time."""
        if len(self._data) < 2 * self._size_when_asked:
            return False
        self._size_when_asked = len(self._data)
        return True

    def may_hold_new_error(self) -> bool:
        """A quick test of the bytes that have arrived since the last time."""
        start = self._searched
        self._searched = len(self._data)
        return self.has_failed or framing.may_end_with_error(self._data, start)

    def take_new(self, is_over: bool) -> tuple[list[Fields], list[str]]:
        """Return the chunks and the errors that have arrived since the last time. No byte is parsed twice."""
        start = self._handed_out
        new = bytes(self._data[start:])
        self._handed_out += len(new)
        if not self.has_failed:
            self._chunk_reader = self._chunk_reader or framing.ChunkReader()
            chunks = self._chunk_reader.feed(new, is_over)
            return chunks, framing.errors_in(chunks)
        if not new or start >= framing.MAX_ERROR_BYTES:
            return [], []
        overlap = self._data[max(start - _ERROR_OVERLAP_BYTES, 0) : start]
        return [], [(overlap + new).decode(errors="replace")]


def decompress(data: bytes, encoding: str) -> bytes:
    """A body that was cut short gives the part that had arrived."""
    return Decompressor(encoding).feed(data) if encoding else data


class Decompressor:
    """Unpacks one body as its pieces arrive."""

    def __init__(self, encoding: str) -> None:
        names = reversed(encoding.lower().replace(",", " ").split())
        self._layers = [_Layer(_DECODERS[name]) for name in names if name in _DECODERS]

    def feed(self, data: bytes) -> bytes:
        for layer in self._layers:
            data = layer.unpack(data)
        return data


class _Layer:
    def __init__(self, new_decoder: Callable[[], Any]) -> None:
        self._new_decoder = new_decoder
        self._decoder: Any = None

    def unpack(self, data: bytes) -> bytes:
        unpacked = bytearray()
        for start in range(0, len(data), _STEP):
            rest = data[start : start + _STEP]
            while rest:
                # A server may compress each event of a stream by itself.
                if self._decoder is None or self._decoder.eof:
                    self._decoder = self._new_decoder()
                unpacked += self._decoder.decompress(rest)
                check_size(len(unpacked))
                rest = self._decoder.unused_data if self._decoder.eof else b""
        return bytes(unpacked)


def _zlib() -> Any:
    return zlib.decompressobj(zlib.MAX_WBITS | 32)  # takes the header of gzip or of deflate


def _brotli() -> Any:
    return SimpleNamespace(decompress=_installed("brotli", "brotlicffi").Decompressor().process, eof=False)


def _zstd() -> Any:
    decoder = _installed("compression.zstd", "backports.zstd", "zstandard").ZstdDecompressor()
    return decoder.decompressobj() if hasattr(decoder, "decompressobj") else decoder


def _installed(*modules: str) -> ModuleType:
    """An HTTP library asks for an encoding only if it has one of the modules that read it."""
    for name in modules:
        try:
            return import_module(name)
        except ImportError:
            continue
    raise ShapeError(f"the body's encoding needs the module {modules[-1]}")


_DECODERS = {"gzip": _zlib, "x-gzip": _zlib, "deflate": _zlib, "br": _brotli, "zstd": _zstd}
