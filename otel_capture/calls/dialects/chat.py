"""OpenAI Chat Completions, and what compatible servers add to it."""

from typing import Any

from ...errors import ShapeError
from ..items import Part, Reasoning, Reply, Request, Text, ToolCall
from ..items.json_text import canonical_json
from ..items.values import Fields, as_count, as_fields, as_list, as_text, loose_fields, tidy
from .dialect import (
    Dialect,
    Pieces,
    dig,
    file_media,
    function_tool,
    hint,
    inline_media,
    is_unfinished,
    linked_media,
    opaque,
    text_block,
    tool_call,
)
from .usage import usage_of

_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")
_SELF_HOSTED_OPTIONS = (
    "add_generation_prompt",
    "add_special_tokens",
    "chat_template",
    "chat_template_kwargs",
    "continue_final_message",
    "documents",
    "media_io_kwargs",
    "mm_processor_kwargs",
)
_CACHE_READ = (
    ("prompt_tokens_details", "cached_tokens"),
    ("prompt_token_details", "cached_tokens"),  # Mistral has this and the next too
    ("num_cached_tokens",),
    ("prompt_cache_hit_tokens",),  # DeepSeek
    ("cache_read_input_tokens",),  # LiteLLM
)
_CACHE_WRITE = (
    ("prompt_tokens_details", "cache_write_tokens"),
    ("prompt_tokens_details", "created_cache_tokens"),  # vLLM
    ("prompt_tokens_details", "cache_creation_tokens"),  # LiteLLM has this and the next
    ("cache_creation_input_tokens",),
)
_RARE_FIELDS = frozenset({*_REASONING_FIELDS, "refusal", "audio", "function_call", "phase"})


def model_parts(message: Fields, content: list[Part]) -> list[Part]:
    """Return a model message's parts in order: reasoning, ``content``, extras like a refusal, tool calls."""
    if not _RARE_FIELDS.isdisjoint(message):
        content = [*_reasoning(message), *content, *_trailing_parts(message)]
    if calls := message.get("tool_calls"):
        for call in calls if type(calls) is list else as_list(calls):
            content += _tool_call(call if type(call) is dict else as_fields(call))
    return content


def _reasoning(message: Fields) -> list[Part]:
    values = [message.get(name) for name in _REASONING_FIELDS]
    if type(values[0]) is str and values[0] == values[1]:  # some servers send one text under both names
        del values[0]
    return [
        Reasoning(value) if type(value) is str else Reasoning(canonical_json(tidy(value)), sealed=True)
        for value in values
        if value
    ]


def _trailing_parts(message: Fields) -> list[Part]:
    parts = hint(phase=message["phase"]) if message.get("phase") else []
    if refusal := as_text(message.get("refusal")):
        parts.append(Text(refusal))
    if audio_id := dig(message, "audio", "id"):  # the id is all that a later request sends back
        parts.append(linked_media("audio", audio_id))
    if name := dig(message, "function_call", "name"):
        parts.append(tool_call("", name, dig(message, "function_call", "arguments")))
    return parts


def _tool_call(call: Fields) -> list[Part]:
    if call.get("type") == "custom":
        custom = as_fields(call.get("custom"))
        return [custom_call(call.get("id"), custom.get("name"), custom.get("input"))]
    function = call.get("function")
    if type(function) is not dict:
        if function is None and call.get("type") in (None, "function"):
            raise ShapeError("a tool call has no function")
        if function is None:
            return opaque(call)
        function = as_fields(function)
    part = tool_call(call.get("id"), function.get("name"), function.get("arguments"))
    if "extra_content" in call and (signature := dig(call, "extra_content", "google", "thought_signature")):
        return [Reasoning(as_text(signature), sealed=True), part]
    return [part]


def custom_call(call_id: Any, name: Any, text: Any) -> ToolCall:
    """A custom tool takes free text, in which white space counts even if it reads as JSON."""
    return ToolCall(as_text(call_id), as_text(name), as_text(text), text)


def _url_block(modality: str, link: Any) -> Pieces:
    if isinstance(link, str):
        return [linked_media(modality, link)]
    link = as_fields(link)
    return [linked_media(modality, link.get("url")), *hint(detail=link.get("detail"))]


def _audio(block: Fields) -> Pieces | None:
    if block.get("audio_url") or block.get("file_id"):
        return None
    return [inline_media("audio", None, dig(block, "input_audio", "data"))]


def _tool(definition: Fields) -> list[Fields] | None:
    function = definition.get("function")
    return None if function is None else [function_tool(as_fields(function), "parameters")]


def _request(body: Fields) -> Request | None:
    if "messages" not in body:
        return None
    tools = as_list(body.get("tools")) + as_list(body.get("functions"))
    return Request(body["messages"], body.get("system_instructions"), tools)  # the conventions' name


def _reply(body: Fields) -> Reply | None:
    if body.get("choices") is None:
        return None
    choices = [as_fields(choice) for choice in as_list(body["choices"])]
    # Mistral and DeepSeek on Bedrock call it `stop_reason`.
    reasons = [choice.get("finish_reason", choice.get("stop_reason")) for choice in choices]
    finished = not any(is_unfinished(choice, "finish_reason") for choice in choices)
    usage = usage_of(body)
    reply = Reply(
        [[_message(choice)] for choice in choices if finished],
        id=as_text(body.get("id")),
        model=as_text(body.get("model")),
        finish_reasons=tuple(map(as_text, reasons)),
        input_tokens=as_count(usage.get("prompt_tokens")),
        output_tokens=as_count(usage.get("completion_tokens")),
        reasoning_tokens=as_count(dig(usage, "completion_tokens_details", "reasoning_tokens")),
        cache_read_tokens=_first_count(usage, _CACHE_READ),
        cache_write_tokens=_first_count(usage, _CACHE_WRITE),
    )
    if reply.choices:
        _add_token_ids(reply, body, choices)
    return reply


def _add_token_ids(reply: Reply, body: Fields, choices: list[Fields]) -> None:
    """vLLM has the ids on the body or its choices, SGLang also in ``sglext``, and NeMo Gym on messages."""
    messages = [entries[0] for entries in reply.choices]
    extension = loose_fields(body["sglext"]) if "sglext" in body else {}
    reply.prompt_ids = (
        body.get("prompt_token_ids")
        or choices[0].get("prompt_token_ids")
        or messages[0].get("prompt_token_ids")
        or extension.get("input_ids")
    )
    sampled = [
        choice.get("token_ids") or choice.get("response_token_ids") or message.get("generation_token_ids")
        for choice, message in zip(choices, messages, strict=True)
    ]
    listed = extension.get("output_ids")
    reply.sampled_ids = tuple(listed if type(listed) is list and len(listed) == len(choices) else sampled)


def _message(choice: Fields) -> Fields:
    if choice.get("message") is None and choice.get("text") is not None:  # a text completion
        return {"role": "assistant", "content": as_text(choice["text"])}
    return {**as_fields(choice.get("message")), "role": "assistant"}


def _first_count(usage: Fields, paths: tuple[tuple[str, ...], ...]) -> int | None:
    for path in paths:
        if path[0] in usage and (count := as_count(dig(usage, *path))) is not None:
            return count
    return None


DIALECT = Dialect(
    provider="openai",
    reads_other_requests=True,
    blocks_by_type={
        "text": text_block,
        "refusal": lambda block: [Text(as_text(block.get("refusal")))],
        "image_url": lambda block: _url_block("image", block.get("image_url")),
        "audio_url": lambda block: _url_block("audio", block.get("audio_url")),
        "video_url": lambda block: _url_block("video", block.get("video_url")),
        "document_url": lambda block: _url_block("document", block.get("document_url")),
        "input_audio": _audio,
        "file": lambda block: file_media(as_fields(block["file"])) if block.get("file") else None,
    },
    tool=_tool,
    request=_request,
    reply=_reply,
    options={
        "tool_choice": "tool_choice",
        "function_call": "tool_choice",
        "parallel_tool_calls": "parallel_tool_calls",
        "response_format": "response_format",
        "reasoning_effort": "reasoning_effort",
        "verbosity": "verbosity",
        "web_search_options": "web_search_options",
        **{name: name for name in _SELF_HOSTED_OPTIONS},
    },
)
