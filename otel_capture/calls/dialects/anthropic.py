"""Anthropic Messages."""

from ..items import Part, Reasoning, Reply, Request
from ..items.values import Fields, as_count, as_fields, as_list, as_text, optional_fields, tidy
from .dialect import (
    ContentReader,
    Dialect,
    Nesting,
    Pieces,
    dig,
    function_tool,
    hint,
    inline_media,
    is_unfinished,
    linked_media,
    opaque,
    read_payload,
    tool_call,
    tool_result,
    total,
)
from .usage import billed_usages

_SERVER_TOOL_BLOCKS = (
    "server_tool_use",
    "code_execution_tool_result",
    "web_fetch_tool_result",
    "web_search_tool_result",
)


def _thinking(block: Fields) -> Pieces | None:
    thinking = block.get("thinking")
    if thinking is None:
        return None
    # Mistral has a block of this name that holds a list of text blocks.
    texts = [thinking] if isinstance(thinking, str) else [as_fields(b).get("text") for b in as_list(thinking)]
    parts = [Reasoning(as_text(text)) for text in texts]
    if signature := as_text(block.get("signature")):
        parts.append(Reasoning(signature, sealed=True))
    return parts


def _media(block: Fields) -> Pieces | None:
    if block.get("source") is None:
        return None
    modality, source = block["type"], as_fields(block["source"])
    media: Part
    if source.get("type") == "base64":
        media = inline_media(modality, source.get("media_type"), source.get("data"))
    elif source.get("type") == "text":
        media = inline_media(modality, None, as_text(source.get("data")).encode(errors="surrogatepass"))
    elif source.get("type") in ("url", "file"):
        media = linked_media(modality, source.get("url") or source.get("file_id"))
    else:
        return None
    settings = {key: block.get(key) for key in ("context", "citations", "transformations")}
    return [media, *hint(name=block.get("title"), **settings)]


def _tool_result(read_content: ContentReader, block: Fields) -> Pieces:
    payload = read_payload(read_content, block.get("content") or None)
    status = block.get("status")
    if status == "running":  # more results of the call will follow
        payload += hint(status=status)
    return [tool_result(block.get("tool_use_id"), payload, bool(block.get("is_error")) or status == "failed")]


def system_settings(message: Fields) -> list[Part]:
    """A system message may set the effort from there on, or say when its text is no longer shown."""
    if "output_config" not in message and "clear_at" not in message:
        return []
    clear_at = None if message.get("clear_at") == "never" else message.get("clear_at")
    return opaque({"output_config": tidy(message.get("output_config")) or None, "clear_at": clear_at})


def _server_tool(block: Fields) -> Pieces:
    """Keep the block as opaque JSON, without the default ``caller``: replies have it, requests may not."""
    fields = tidy(block)
    if fields.get("caller") == {"type": "direct"}:
        del fields["caller"]
    return opaque(fields)


def _tool(definition: Fields) -> list[Fields] | None:
    return [function_tool(definition, "input_schema")] if "input_schema" in definition else None


def _request(body: Fields) -> Request | None:
    if "messages" not in body or not ("system" in body or "thread" in body):
        return None  # without `system` or `thread`, the Chat Completions dialect can read the request
    previous_id = as_text(dig(body, "thread", "previous_message_id"))
    tools = as_list(body.get("tools"))
    return Request(
        body["messages"],
        body.get("system"),
        tools,
        previous_response_id=previous_id,
        continues_thread=bool(previous_id),
    )


def _sum(usages: list[Fields], name: str) -> int | None:
    return total(*[as_count(usage.get(name)) for usage in usages])


def _reply(body: Fields) -> Reply | None:
    if "content" not in body or not ("stop_reason" in body or "usage" in body):
        return None
    usage = optional_fields(body.get("usage"))
    billed = billed_usages(usage)
    read, written = _sum(billed, "cache_read_input_tokens"), _sum(billed, "cache_creation_input_tokens")
    return Reply(
        [] if is_unfinished(body, "stop_reason") else [[{"role": "assistant", "content": body["content"]}]],
        id=as_text(body.get("id")),
        model=as_text(body.get("model")),
        finish_reasons=(as_text(body.get("stop_reason")),),
        input_tokens=total(_sum(billed, "input_tokens"), read, written),
        output_tokens=_sum(billed, "output_tokens"),
        reasoning_tokens=as_count(dig(usage, "output_tokens_details", "thinking_tokens")),
        cache_read_tokens=read,
        cache_write_tokens=written,
    )


DIALECT = Dialect(
    provider="anthropic",
    reads_other_requests=True,
    blocks_by_type={
        "thinking": _thinking,
        "redacted_thinking": lambda block: [Reasoning(as_text(block.get("data")), sealed=True)],
        "image": _media,
        "document": _media,
        "container_upload": lambda block: [linked_media("document", block.get("file_id"))],
        "tool_use": lambda block: [tool_call(block.get("id"), block.get("name"), block.get("input"))],
        "tool_result": Nesting(_tool_result),
        **dict.fromkeys(_SERVER_TOOL_BLOCKS, _server_tool),
    },
    tool=_tool,
    request=_request,
    reply=_reply,
    options={
        "thinking": "thinking",
        "mcp_servers": "mcp_servers",
        "output_format": "response_format",
        "output_config": {"format": "response_format", "effort": "reasoning_effort"},
    },
)
