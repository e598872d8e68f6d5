"""Undo a body's ``Content-Encoding``. A body that was cut short gives the part that had arrived."""

import zlib
from collections.abc import Callable
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any

from ..errors import ShapeError, check_size

_STEP = 1024  # a body is unpacked in steps, so that we can stop once it is past the size limit


def decompress(data: bytes, encoding: str) -> bytes:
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
