"""The OpenAI Responses API."""

from collections.abc import Callable
from functools import partial
from itertools import takewhile

from ..items import ASSISTANT, SYSTEM, USER, Item, Opaque, Part, Reasoning, Reply, Request
from ..items.json_text import canonical_json
from ..items.values import (
    Fields,
    as_count,
    as_fields,
    as_list,
    as_text,
    loose_fields,
    optional_fields,
    tidy,
    unwrap,
)
from .chat import custom_call
from .dialect import (
    ContentReader,
    Dialect,
    Nesting,
    Pieces,
    data,
    dig,
    file_media,
    function_tool,
    hint,
    linked_media,
    opaque,
    read_payload,
    text_block,
    tool_call,
    tool_result,
)

# A stream's entries as they first arrived. OpenAI seals reasoning again for the last event, with other bytes.
AS_STREAMED = "output_as_streamed"
_METADATA = frozenset({"id", "status", "logprobs", "annotations", "index", "created_by"})
_UNFINISHED = ("queued", "in_progress", "failed", "cancelled")

# Built-in tools whose result is an entry of its own, of the kind `<kind>_output`.
_BUILT_IN_CALLS = (
    "apply_patch_call",
    "clock_call",
    "computer_call",
    "local_shell_call",
    "program",
    "shell_call",
    "video_metadata_call",
    "video_read_call",
)
_OPAQUE_ROLES = {
    "code_interpreter_call": ASSISTANT,
    "compaction": ASSISTANT,
    "file_search_call": ASSISTANT,
    "image_generation_call": ASSISTANT,
    "mcp_approval_request": ASSISTANT,
    "mcp_call": ASSISTANT,
    "mcp_list_tools": ASSISTANT,
    "web_search_call": ASSISTANT,
    "agent_message": USER,  # what another agent says is input to this one
    "compaction_trigger": USER,
    "mcp_approval_response": USER,
    "additional_tools": SYSTEM,
    "configuration_update": SYSTEM,
    "current_time_reminder": SYSTEM,
    "reasoning_deadline": SYSTEM,
}


def opaque_item(role: str, entry: Fields) -> Item:
    return Item(role, opaque(_without(entry)))


def _without(entry: Fields, *keys: str) -> Fields:
    return {key: value for key, value in entry.items() if key not in _METADATA and key not in keys}


def _name(entry: Fields) -> str:
    name, namespace = as_text(entry.get("name")), entry.get("namespace")
    return f"{as_text(namespace)}.{name}" if namespace else name


def _function_call(entry: Fields) -> Item:
    return Item(ASSISTANT, [tool_call(entry.get("call_id"), _name(entry), entry.get("arguments"))])


def _custom_call(entry: Fields) -> Item:
    return Item(ASSISTANT, [custom_call(entry.get("call_id"), _name(entry), entry.get("input"))])


def _call_output(read_content: ContentReader, entry: Fields) -> Item:
    return tool_result(entry.get("call_id"), read_payload(read_content, entry.get("output")))


def _built_in_call(entry: Fields) -> Item:
    arguments = tidy(_without(entry, "type", "call_id", "caller"))
    return Item(ASSISTANT, [tool_call(entry.get("call_id"), entry["type"], arguments)])


def _built_in_output(entry: Fields) -> Item:
    fields = tidy(_without(entry, "type", "call_id", "caller"))
    payload: list[Part] = []
    output = fields.get("output")
    if type(output) is dict and output.get("type") == "computer_screenshot":
        payload.append(linked_media("image", output.get("image_url") or output.get("file_id")))
        del fields["output"]
    if fields:
        payload.append(data(fields))
    return tool_result(entry.get("call_id") or entry.get("id"), payload, entry.get("status") == "failed")


def _tool_search(by_client: Callable[[Fields], Item], entry: Fields) -> Item:
    return by_client(entry) if entry.get("execution") == "client" else opaque_item(ASSISTANT, entry)


def _reasoning(entry: Fields) -> Item:
    blocks = as_list(entry.get("summary")) + as_list(entry.get("content"))
    parts: list[Part] = [Reasoning(as_text(dig(block, "text"))) for block in blocks]
    if entry.get("encrypted_content") or not parts:
        parts.append(Reasoning(as_text(entry.get("encrypted_content")), sealed=True))
    return Item(ASSISTANT, parts)


def reference(entry: Fields) -> Item:
    """Read an ``item_reference``. Only its id is known. It usually points to output, so it is the model's."""
    target = entry.get("id")
    written = canonical_json(tidy({"type": "item_reference", "id": target}))
    return Item(ASSISTANT, [Opaque(written, target if type(target) is str else "")])


def _image(block: Fields) -> Pieces:
    media = linked_media("image", block.get("image_url") or block.get("file_id"))
    return [media, *hint(detail=block.get("detail"))]


def _audio(block: Fields) -> Pieces | None:
    location = block.get("audio_url") or block.get("file_id")
    return [linked_media("audio", location), *hint(format=block.get("format"))] if location else None


def _tool(definition: Fields) -> list[Fields] | None:
    is_function = definition.get("type") in ("function", None) and "name" in definition
    return [function_tool(definition, "parameters")] if is_function else None


def _request(body: Fields) -> Request | None:
    is_warm_up = body.get("generate") is False
    has_input = "input" in body or "previous_response_id" in body or "id" in loose_fields(body.get("prompt"))
    if "messages" in body or not (has_input or is_warm_up):
        return None
    entries, conversation = unwrap(body.get("input")), unwrap(body.get("conversation"))
    request = Request(
        [{"role": USER, "content": entries}] if type(entries) is str else as_list(entries),
        instructions=body.get("instructions"),
        tools=as_list(body.get("tools")),
        previous_response_id=as_text(body.get("previous_response_id")),
        server_conversation=as_text(conversation["id"] if type(conversation) is dict else conversation),
    )
    if not (request.previous_response_id or request.server_conversation):
        _take_opening_tools(request)
    return request


def _take_opening_tools(request: Request) -> None:
    """Move the tools of the ``additional_tools`` entries that open a history to the request's tools."""
    if opening := list(takewhile(_adds_tools, map(loose_fields, request.messages))):
        request.tools = [*request.tools, *(tool for entry in opening for tool in as_list(entry["tools"]))]
        request.messages, request.stores_tools = request.messages[len(opening) :], True


def _adds_tools(entry: Fields) -> bool:
    return entry.get("type") == "additional_tools" and "tools" in entry


def _reply(body: Fields) -> Reply | None:
    if "output" not in body or type(unwrap(body["output"])) is dict:
        return None
    entries = [as_fields(entry) for entry in as_list(body["output"])]
    status = as_text(body.get("status"))
    usage = optional_fields(body.get("usage"))
    reply = Reply(
        [entries] if entries and status not in _UNFINISHED else [],
        id=as_text(body.get("id")),
        model=as_text(body.get("model")),
        finish_reasons=(as_text(dig(body, "incomplete_details", "reason")) or status,),
        input_tokens=as_count(usage.get("input_tokens")),
        output_tokens=as_count(usage.get("output_tokens")),
        reasoning_tokens=as_count(dig(usage, "output_tokens_details", "reasoning_tokens")),
        cache_read_tokens=as_count(dig(usage, "input_tokens_details", "cached_tokens")),
        cache_write_tokens=as_count(dig(usage, "input_tokens_details", "cache_write_tokens")),
        item_ids=tuple([entry["id"] for entry in entries if type(entry.get("id")) is str]),
    )
    if reply.choices and body.get(AS_STREAMED):
        reply.choices.append(list(map(as_fields, as_list(body[AS_STREAMED]))))
    # NeMo Gym puts the token ids on the last entry. Several entries have them if it ran the model many times.
    with_ids = [entry for entry in entries if "generation_token_ids" in entry]
    if len(with_ids) == 1:
        reply.prompt_ids = with_ids[0].get("prompt_token_ids")
        reply.sampled_ids = (with_ids[0]["generation_token_ids"],)
    return reply


DIALECT = Dialect(
    provider="openai",
    blocks_by_type={
        "input_text": text_block,
        "output_text": text_block,
        "input_image": _image,
        "input_audio": _audio,
        "input_file": file_media,
    },
    entries={
        "function_call": _function_call,
        "function_call_output": Nesting(_call_output),
        "custom_tool_call": _custom_call,
        "custom_tool_call_output": Nesting(_call_output),
        "tool_search_call": partial(_tool_search, _built_in_call),
        "tool_search_output": partial(_tool_search, _built_in_output),
        "reasoning": _reasoning,
        "item_reference": reference,
        **dict.fromkeys(_BUILT_IN_CALLS, _built_in_call),
        **{f"{kind}_output": _built_in_output for kind in _BUILT_IN_CALLS},
        **{kind: partial(opaque_item, role) for kind, role in _OPAQUE_ROLES.items()},
    },
    tool=_tool,
    request=_request,
    reply=_reply,
    options={
        "reasoning": "reasoning",
        "prompt": "stored_prompt",
        "text": {"format": "response_format", "verbosity": "verbosity"},
        "text_format": "response_format",
    },
)
