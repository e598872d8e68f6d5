"""Amazon Bedrock: the Converse API, and InvokeModel's envelope around a body in another dialect."""

import io
from functools import partial
from typing import Any

from ..items import Reasoning, Reply, Request
from ..items.json_text import canonical_base64, parsed
from ..items.values import Fields, as_count, as_fields, as_list, as_text, optional_fields, unwrap
from .dialect import (
    ContentReader,
    Dialect,
    Nesting,
    Pieces,
    data,
    dig,
    flatten,
    function_tool,
    hint,
    inline_media,
    is_unfinished,
    linked_media,
    tool_call,
    tool_result,
    total,
)

_REQUEST_FIELDS = ("modelId", "toolConfig", "inferenceConfig", "additionalModelRequestFields")
_CLAUDE_VERSION = "bedrock-2023-05-31"
_ENVELOPE = {"body", "contentType", "stream"}


def _media(modality: str, block: Fields) -> Pieces | None:
    media = as_fields(block[modality])
    source = optional_fields(media.get("source"))
    if source.get("bytes") is not None:
        part = inline_media(modality, f"{modality}/{as_text(media.get('format'))}", source["bytes"])
    elif source.get("text") is not None:
        part = inline_media(modality, None, as_text(source["text"]).encode(errors="surrogatepass"))
    elif source.get("s3Location") is not None:
        part = linked_media(modality, dig(source, "s3Location", "uri"))
    else:
        return None
    return [part, *hint(**{key: media.get(key) for key in ("name", "context", "citations")})]


def _tool_use(block: Fields) -> Pieces:
    use = as_fields(block["toolUse"])
    return [tool_call(use.get("toolUseId"), use.get("name"), use.get("input"))]


def _tool_result(read_content: ContentReader, block: Fields) -> Pieces:
    result = as_fields(block["toolResult"])
    payload = flatten(read_content(result.get("content")))
    return [tool_result(result.get("toolUseId"), payload, result.get("status") == "error")]


def _reasoning(block: Fields) -> Pieces:
    content = as_fields(block["reasoningContent"])
    if content.get("redactedContent") is not None:
        return [Reasoning(canonical_base64(unwrap(content["redactedContent"])), sealed=True)]
    parts = [Reasoning(as_text(dig(content, "reasoningText", "text")))]
    if signature := as_text(dig(content, "reasoningText", "signature")):
        parts.append(Reasoning(signature, sealed=True))
    return parts


def _tool(definition: Fields) -> list[Fields] | None:
    if "cachePoint" in definition:
        return []
    if "toolSpec" not in definition:
        return None
    spec = as_fields(definition["toolSpec"])
    return [function_tool({**spec, "inputSchema": dig(spec, "inputSchema", "json")}, "inputSchema")]


def _request(body: Fields) -> Request | None:
    if "messages" not in body or not any(key in body for key in _REQUEST_FIELDS):
        return None
    tools: Any = as_list(dig(body, "toolConfig", "tools"))
    return Request(body["messages"], body.get("system"), tools, model=as_text(body.get("modelId")))


def _reply(body: Fields) -> Reply | None:
    if type(unwrap(body.get("output"))) is not dict:
        return None
    usage = optional_fields(body.get("usage"))
    # Nova's replies through InvokeModel use the names that end in `TokenCount`.
    read = as_count(usage.get("cacheReadInputTokens", usage.get("cacheReadInputTokenCount")))
    written = as_count(usage.get("cacheWriteInputTokens", usage.get("cacheWriteInputTokenCount")))
    return Reply(
        [] if is_unfinished(body, "stopReason") else [[as_fields(dig(body, "output", "message"))]],
        id=as_text(dig(body, "ResponseMetadata", "RequestId")),
        finish_reasons=(as_text(body.get("stopReason")),),
        input_tokens=total(as_count(usage.get("inputTokens")), read, written),
        output_tokens=as_count(usage.get("outputTokens")),
        cache_read_tokens=read,
        cache_write_tokens=written,
    )


DIALECT = Dialect(
    provider="aws.bedrock",
    blocks_by_field={
        **{modality: partial(_media, modality) for modality in ("image", "audio", "video", "document")},
        "json": lambda block: [data(block["json"])],
        "toolUse": _tool_use,
        "toolResult": Nesting(_tool_result),
        "reasoningContent": _reasoning,
        "citationsContent": Nesting(lambda read, block: read(dig(block, "citationsContent", "content"))),
    },
    tool=_tool,
    request=_request,
    reply=_reply,
    options={
        "toolConfig": {"toolChoice": "tool_choice"},
        "outputConfig": {"textFormat": "response_format", "effort": "reasoning_effort"},
        "promptVariables": "prompt_variables",
        "additionalModelRequestFields": {
            "thinking": "thinking",
            "reasoning_config": "thinking",
            "reasoningConfig": "thinking",
            "reasoning_effort": "reasoning_effort",
            "output_config": "output_config",
        },
    },
)


def open_request(request: Fields) -> tuple[Fields, str]:
    """Unwrap the body from InvokeModel's arguments. Any other request is returned unchanged.

    The second value is Bedrock's provider name if the request goes to Bedrock, and otherwise ``""``.
    """
    if "body" in request and request.keys().isdisjoint(("messages", "input", "contents")):
        body = as_fields(_opened(request["body"]))
        if request.get("modelId"):
            return {**body, "model": request["modelId"]}, DIALECT.provider
        request = body
    return request, DIALECT.provider if request.get("anthropic_version") == _CLAUDE_VERSION else ""


def open_reply(response: Any) -> Any:
    """The body or the events inside the client's response, once the application has read them."""
    response = parsed(response)
    if type(response) is dict and ("ResponseMetadata" in response or response.keys() <= _ENVELOPE):
        for key in ("body", "stream"):
            if key in response:
                return _opened(response[key])
    return response


def _opened(body: Any) -> Any:
    """Parse a body. The only stream that we read is ``BytesIO``, as we would use up any other."""
    return parsed(body.getvalue() if isinstance(body, io.BytesIO) else body)
