"""Bedrock's InvokeModel: an envelope around the model's own body, which is in one of the other dialects."""

import io
from typing import Any

from ..items.canonical import parsed
from ..items.values import Fields, as_fields
from . import bedrock

_CLAUDE_VERSION = "bedrock-2023-05-31"
_ENVELOPE = {"body", "contentType", "stream"}


def open_request(request: Fields) -> tuple[Fields, str]:
    """The body inside the client's arguments, or else the request itself; and Bedrock, if it is the host."""
    if "body" in request and request.keys().isdisjoint(("messages", "input", "contents")):
        body = as_fields(_opened(request["body"]))
        if request.get("modelId"):
            return {**body, "model": request["modelId"]}, bedrock.DIALECT.provider
        request = body
    return request, bedrock.DIALECT.provider if request.get("anthropic_version") == _CLAUDE_VERSION else ""


def open_reply(response: Any) -> Any:
    """The body or the events inside the client's response, once the application has read them."""
    response = parsed(response)
    if type(response) is dict and ("ResponseMetadata" in response or response.keys() <= _ENVELOPE):
        for key in ("body", "stream"):
            if key in response:
                return _opened(response[key])
    return response


def _opened(body: Any) -> Any:
    """Any other stream is refused: reading it would take it from the application."""
    return parsed(body.getvalue() if isinstance(body, io.BytesIO) else body)
