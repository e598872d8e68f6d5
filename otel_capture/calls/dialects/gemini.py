"""Gemini's generateContent, in camel case as on the wire and in snake case as in its client."""

import re
from typing import Any

from ..items import Part, Reasoning, Reply, Request, Text
from ..items.json_text import canonical_base64
from ..items.values import (
    VERBATIM_KEYS,
    Fields,
    as_count,
    as_fields,
    as_list,
    as_text,
    check_sharing,
    optional_fields,
    tidy,
    unwrap,
)
from .dialect import (
    ContentReader,
    Dialect,
    Nesting,
    Pieces,
    data,
    flatten,
    function_tool,
    hint,
    inline_media,
    is_unfinished,
    known_total,
    linked_media,
    modality_of,
    opaque,
    tool_call,
    tool_result,
    total,
)

UNJOINED = "unjoinedContent"  # our own field on a streamed candidate: its parts as the chunks had them
_PART_FIELDS = (
    "text",
    "inline_data",
    "file_data",
    "function_call",
    "function_response",
    "executable_code",
    "code_execution_result",
    "tool_call",
    "tool_response",
    "thought_signature",
)
_OPTIONS = {
    "tool_config": "tool_choice",
    "cached_content": "cached_content",
    "media_resolution": "media_resolution",
    "response_json_schema": "response_format",
    "response_schema": "response_format",
    "response_mime_type": "response_mime_type",
    "thinking_config": "thinking",
}
_UNDERSCORE = re.compile(r"_([a-z])")


def camel(name: str) -> str:
    return _UNDERSCORE.sub(lambda match: match[1].upper(), name) if "_" in name else name


def present(value: Any) -> Fields:
    """The fields that are set, by their names in camel case."""
    return {camel(key): inner for key, inner in optional_fields(value).items() if inner is not None}


def _deep_camel(value: Any) -> Any:
    if type(value) is list:
        return [_deep_camel(inner) for inner in value]
    if type(value) is not dict:
        return value
    return {camel(k): inner if k in VERBATIM_KEYS else _deep_camel(inner) for k, inner in value.items()}


def _part(read_content: ContentReader, block: Fields) -> Pieces:
    """Read any Gemini part. This also reads Bedrock's ``{"text": ...}`` block, which has the same shape."""
    part = present(block)
    part.pop("partMetadata", None)
    signature, is_thought = part.pop("thoughtSignature", None), part.pop("thought", False)
    pieces: list[Any] = [Reasoning(canonical_base64(unwrap(signature)), sealed=True)] if signature else []
    if "text" in part:
        pieces.append((Reasoning if is_thought else Text)(as_text(part.pop("text"))))
    elif "functionCall" in part:
        call = as_fields(part.pop("functionCall"))
        pieces.append(tool_call(call.get("id"), call.get("name"), call.get("args") or {}))
    elif "functionResponse" in part:
        result = present(part.pop("functionResponse"))
        payload: list[Part] = [data(result["response"])] if "response" in result else []
        pieces.append(tool_result(result.get("id"), payload + flatten(read_content(result.get("parts")))))
    elif "inlineData" in part or "fileData" in part:
        media = present(part.pop("inlineData", None) or part.pop("fileData", None))
        return [
            *pieces,
            _media(media),
            *hint(name=media.get("displayName"), detail=_deep_camel(tidy(part)) or None),
        ]
    return pieces + opaque(_deep_camel(tidy(part))) if part else pieces


def _media(media: Fields) -> Part:
    mime_type = media.get("mimeType")
    if "data" in media:
        return inline_media(modality_of(mime_type), mime_type, media["data"])
    return linked_media(modality_of(mime_type), media.get("fileUri"))


def _tool(definition: Fields) -> list[Fields] | None:
    if "functionDeclarations" not in definition and "function_declarations" not in definition:
        return None
    others = present(definition)
    tools = [
        function_tool(function, "parametersJsonSchema")
        if "parametersJsonSchema" in function
        else function_tool({**function, "parameters": tidy(function.get("parameters"))}, "parameters")
        for function in map(present, as_list(others.pop("functionDeclarations", None)))
    ]
    return [*tools, others] if others else tools


def _contents(contents: Any) -> list[Any]:
    """Group ``contents`` into messages, as Gemini's client does before it sends them.

    A nested list is one user message. Bare parts in a row form one message: the model's if they are function
    calls, and otherwise the user's. So ``["Look:", image]`` is one user message with two parts.
    """
    contents = unwrap(contents)
    if type(contents) is not list:
        contents = [contents]
    check_sharing([content for content in contents if isinstance(content, (list, tuple))])
    entries: list[Any] = []
    run: Fields = {}
    for content in contents:
        value = content if type(content) is dict else unwrap(content)
        if type(value) is dict and "parts" in value:
            entries.append(content)
            run = {}
        elif type(value) is list:
            entries.append({"role": "user", "parts": list(map(_bare_part, value))})
            run = {}
        else:
            role = "model" if type(value) is dict and "functionCall" in present(value) else "user"
            if run.get("role") != role:
                entries.append(run := {"role": role, "parts": []})
            run["parts"].append(_bare_part(content))
    return entries


def _bare_part(part: Any) -> Any:
    """Replace an uploaded file with a part that refers to it, as the client does."""
    fields = {} if isinstance(part, str) else present(part)
    if "uri" in fields and "mimeType" in fields:
        return {"fileData": {"fileUri": fields["uri"], "mimeType": fields["mimeType"]}}
    return part


def _request(body: Fields) -> Request | None:
    if "contents" not in body:
        return None
    settings = {**present(body), **present(body.get("config"))}
    instructions = unwrap(settings.get("systemInstruction"))
    if type(instructions) is dict and "parts" in instructions:
        instructions = instructions["parts"]
    tools = unwrap(settings.get("tools"))
    tools = [tools] if type(tools) is dict else as_list(tools)
    return Request(_contents(body["contents"]), instructions, [_declared(tool) for tool in tools])


def _declared(tool: Any) -> Any:
    """The client accepts a Python function as a tool. Describe it by its name, docstring and annotations."""
    if not callable(tool):
        return tool
    signature = repr(getattr(tool, "__annotations__", None))
    return {"name": getattr(tool, "__name__", ""), "description": tool.__doc__, "parameters": signature}


def _reply(body: Fields) -> Reply | None:
    if not ("candidates" in body or "promptFeedback" in body or "prompt_feedback" in body):
        return None
    body = present(body)
    candidates = [as_fields(candidate) for candidate in as_list(body.get("candidates"))]
    usage = present(body.get("usageMetadata"))
    finished = [candidate for candidate in candidates if not is_unfinished(candidate, "finish_reason")]
    contents = [candidate.get("content") for candidate in finished]
    if len(finished) == len(candidates):
        contents += [candidate[UNJOINED] for candidate in finished if UNJOINED in candidate]
    return Reply(
        [
            [{"role": "model", "parts": as_list(optional_fields(content).get("parts"))}]
            for content in contents
        ],
        id=as_text(body.get("responseId")),
        model=as_text(body.get("modelVersion")),
        finish_reasons=tuple(as_text(present(candidate).get("finishReason")) for candidate in candidates),
        input_tokens=total(
            as_count(usage.get("promptTokenCount")), as_count(usage.get("toolUsePromptTokenCount"))
        ),
        output_tokens=known_total(
            as_count(usage.get("candidatesTokenCount")), as_count(usage.get("thoughtsTokenCount"))
        ),
        reasoning_tokens=as_count(usage.get("thoughtsTokenCount")),
        cache_read_tokens=as_count(usage.get("cachedContentTokenCount")),
    )


_BOTH_CASES = {cased: name for key, name in _OPTIONS.items() for cased in (key, camel(key))}

DIALECT = Dialect(
    provider="gcp.gen_ai",
    operation="generate_content",
    blocks_by_field={cased: Nesting(_part) for key in _PART_FIELDS for cased in (key, camel(key))},
    tool=_tool,
    request=_request,
    reply=_reply,
    options={
        **{key: name for key, name in _BOTH_CASES.items() if key != "toolConfig"},
        **dict.fromkeys(("config", "generationConfig", "generation_config"), _BOTH_CASES),
        "toolConfig": {"functionCallingConfig": "tool_choice", "function_calling_config": "tool_choice"},
    },
)
