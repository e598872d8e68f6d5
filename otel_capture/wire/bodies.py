"""The two bodies of an exchange: the request as it was sent, and the reply as it arrives."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..dialects.dialect import Dialect
from ..dialects.request_text import read_request_text
from ..items import Request
from ..items.errors import MALFORMED, MAX_BYTES, TooLargeError, check_size
from ..readers import facts
from . import call_span, endpoints, framing
from .compression import decompress


class SentRequest(NamedTuple):
    request: Request | None  # None if it is past a size limit
    fields: dict[str, Any]  # the span's attributes
    provider: str  # empty if only the reply can tell

    def read(self) -> Request:
        if self.request is None:
            raise TooLargeError("the request is past a limit")
        return self.request


def read_sent_request(
    host: str, port: int, path: str, headers: Mapping[str, str], body: bytes | str
) -> SentRequest | None:
    """Read a POST, or give ``None`` if it is no model call. ``headers`` has its names in lower case."""
    found = endpoints.endpoint_of(path)
    if found is None:
        return None
    endpoint, model = found
    try:
        check_size(len(body))
        if not isinstance(body, str):
            body = decompress(body, headers.get("content-encoding", "")).decode().removeprefix("\ufeff")
        request, dialect = read_request_text(body)
    except (TooLargeError, RecursionError):
        request, dialect = None, Dialect()
    except MALFORMED:
        return None
    if request is not None:
        model = request.model = model or request.model
        request.host = request.host or endpoint.provider
        if endpoint.needs_model and not model:
            return None
    fields = call_span.request_fields(request, dialect, model, endpoints.session_id(headers))
    fields |= {facts.SERVER_ADDRESS[0]: host, "server.port": port}
    return SentRequest(request, fields, request.host if request else endpoint.provider)


class ReplyBody:
    """Collects a reply's bytes. It parses nothing until it is asked to."""

    def __init__(self, headers: Mapping[str, str]) -> None:
        self._encoding = headers.get("content-encoding", "")
        self._length = headers.get("content-length", "")
        self._data = bytearray()
        self._size = 0

    def add(self, chunk: bytes, is_decoded: bool) -> None:
        if is_decoded and self._encoding:
            self._encoding = self._length = ""
        self._size += len(chunk)
        if self._size <= MAX_BYTES:
            self._data += chunk
        else:
            self._data.clear()

    def is_whole(self) -> bool:
        return str(self._size) == self._length or framing.has_last_event(self._data)

    def may_hold_new_error(self, chunk: bytes, has_failed: bool) -> bool:
        """``chunk`` is the one that was added last."""
        if has_failed:
            return self._size <= framing.MAX_ERROR_BYTES
        return framing.may_end_with_error(self._data, self._size - len(chunk))

    def decoded(self) -> bytes:
        check_size(self._size)
        return decompress(bytes(self._data), self._encoding)
