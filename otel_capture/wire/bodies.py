"""The two bodies of an exchange: the request as it was sent, and the reply as it arrives."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..dialects.dialect import Dialect
from ..dialects.request_text import read_request_text
from ..items import Request
from ..items.errors import MALFORMED, TooLargeError, check_size
from ..readers import facts
from . import call_span, endpoints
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
