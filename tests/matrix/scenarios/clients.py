"""The acts, played with the providers' own clients.

| Act | What happens |
| --- | --- |
| `plain`, `streamed` | a tool conversation of three calls |
| `unguarded` | as `plain`, after `every_span` is switched off |
| `clock` | the same with the time in the system prompt |
| `added_tool` | the same with one more tool from the second call on |
| `rich`, `large` | the same with reasoning and an image, small or large |
| `failing` | the same with tool results that are flagged as errors (Anthropic only) |
| `long` | one call with 200 messages |
| `refused` | one call that gets a 400 which quotes the prompt |
| `abandoned` | one stream that is closed after its first pieces |
| `embedding` | one embedding |
"""

import json
from functools import cache
from itertools import islice
from typing import Any

from tests.matrix import conversation as said

IMAGES = {"rich": said.IMAGE, "large": said.LARGE_IMAGE}
FUNCTION = {"name": said.TOOL_NAME, "description": said.TOOL_DESCRIPTION}
ADDED_FUNCTION = {"name": said.ADDED_TOOL_NAME, "description": said.ADDED_TOOL_DESCRIPTION}


def opening(act: str, url: str) -> list[Any]:
    """Return the messages that an act starts with, in the form that every API takes."""
    question = said.question(act, url)
    return [{"role": "user", "content": question}, *(said.long_history() if act == "long" else [])]


def chat(act: str, url: str) -> None:
    client = _openai().with_options(base_url=f"{url}/v1")
    if act == "embedding":
        client.embeddings.create(model=said.EMBEDDING_MODEL, input=[said.EMBEDDED])
    else:
        converse_in_chat(act, url, client.chat.completions.create, model=said.OPENAI_MODEL)


def converse_in_chat(act: str, url: str, create: Any, **request: Any) -> None:
    """Play an act through any function that takes and returns Chat Completions."""
    messages = [{"role": "system", "content": said.instructions(act)}, *opening(act, url)]
    if act in IMAGES:
        image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{IMAGES[act]}"}}
        messages[1]["content"] = [{"type": "text", "text": messages[1]["content"]}, image]
    if act != "long":
        request["tools"] = [_chat_tool(FUNCTION)]
    if act == "abandoned":
        return _abandon(create(messages=messages, stream=True, **request))
    while True:
        if act == "streamed":
            options = {"include_usage": True}
            turn = _join(create(messages=messages, stream=True, stream_options=options, **request))
        else:
            turn = create(messages=messages, **request).choices[0].message.model_dump(exclude_none=True)
        if not turn.get("tool_calls"):
            return None
        messages = [{"role": "system", "content": said.instructions(act)}, *messages[1:], turn]
        if act == "added_tool":
            request["tools"] = [_chat_tool(FUNCTION), _chat_tool(ADDED_FUNCTION)]
        for call in turn["tool_calls"]:
            result = said.find_order(**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


def responses(act: str, url: str) -> None:
    create = _openai().with_options(base_url=f"{url}/v1").responses.create
    items = opening(act, url)
    request: dict[str, Any] = {"model": said.OPENAI_MODEL, "instructions": said.instructions(act)}
    if act in IMAGES:
        image = {"type": "input_image", "image_url": f"data:image/png;base64,{IMAGES[act]}"}
        items[0]["content"] = [{"type": "input_text", "text": items[0]["content"]}, image]
        request["reasoning"] = {"effort": "low"}
    if act != "long":
        request["tools"] = [_responses_tool(FUNCTION)]
    if act == "abandoned":
        return _abandon(create(input=items, stream=True, **request))
    while True:
        if act == "streamed":
            output = list(create(input=items, stream=True, **request))[-1].response.output
        else:
            output = create(input=items, **request).output
        calls = [item for item in output if item.type == "function_call"]
        if not calls:
            return None
        request["instructions"] = said.instructions(act)
        if act == "added_tool":
            request["tools"] = [_responses_tool(FUNCTION), _responses_tool(ADDED_FUNCTION)]
        # The client's own objects go back into the request, as OpenAI's guide has it.
        items = [*items, *output]
        for call in calls:
            result = said.find_order(**json.loads(call.arguments))
            items.append({"type": "function_call_output", "call_id": call.call_id, "output": result})


def messages(act: str, url: str) -> None:
    api = _anthropic().with_options(base_url=url).messages
    history = opening(act, url)
    request: dict[str, Any] = {
        "model": said.ANTHROPIC_MODEL,
        "system": said.instructions(act),
        "max_tokens": 2048,
    }
    if act in IMAGES:
        image = {
            "type": "image",
            "source": {"type": "base64", "media_type": "image/png", "data": IMAGES[act]},
        }
        history[0]["content"] = [{"type": "text", "text": history[0]["content"]}, image]
        request["thinking"] = {"type": "adaptive"}
    if act != "long":
        request["tools"] = [_anthropic_tool(FUNCTION)]
    if act == "abandoned":
        return _abandon(api.create(messages=history, stream=True, **request))
    while True:
        if act == "streamed":
            with api.stream(messages=history, **request) as stream:
                for _ in stream:
                    pass
                content = stream.get_final_message().content
        else:
            content = api.create(messages=history, **request).content
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": said.find_order(**block.input)}
            for block in content
            if block.type == "tool_use"
        ]
        if not results:
            return None
        request["system"] = said.instructions(act)
        if act == "added_tool":
            request["tools"] = [_anthropic_tool(FUNCTION), _anthropic_tool(ADDED_FUNCTION)]
        if act == "failing":
            results = [{**result, "is_error": True} for result in results]
        history = [*history, {"role": "assistant", "content": content}, {"role": "user", "content": results}]


APIS = {"chat": chat, "responses": responses, "messages": messages}


def _chat_tool(function: dict[str, str]) -> dict[str, Any]:
    return {"type": "function", "function": {**function, "parameters": said.TOOL_SCHEMA}}


def _responses_tool(function: dict[str, str]) -> dict[str, Any]:
    return {"type": "function", **function, "parameters": said.TOOL_SCHEMA}


def _anthropic_tool(function: dict[str, str]) -> dict[str, Any]:
    return {**function, "input_schema": said.TOOL_SCHEMA}


@cache
def _openai() -> Any:
    import openai

    return openai.OpenAI()


@cache
def _anthropic() -> Any:
    import anthropic

    return anthropic.Anthropic()


def _abandon(stream: Any) -> None:
    list(islice(stream, 4))
    if hasattr(stream, "close"):
        stream.close()


def _join(chunks: Any) -> dict[str, Any]:
    """Put a streamed Chat Completions message together."""
    text, calls = "", []
    for delta in (choice.delta for chunk in chunks for choice in chunk.choices):
        text += delta.content or ""
        for call in delta.tool_calls or []:
            if call.id:
                function = {"name": call.function.name, "arguments": ""}
                calls.append({"id": call.id, "type": "function", "function": function})
            calls[call.index]["function"]["arguments"] += call.function.arguments or ""
    return {"role": "assistant", "content": text or None, "tool_calls": calls}
