"""One conversation on LiteLLM, whose calls are plain, streamed, and streamed through aiohttp."""

import asyncio
import json

from litellm import acompletion, completion, stream_chunk_builder

from tests.matrix.conversation import ANTHROPIC_MODEL, QUESTION, TOOL_NAME, TOOL_SCHEMA, find_order

messages = [{"role": "user", "content": QUESTION}]
tools = [{"type": "function", "function": {"name": TOOL_NAME, "parameters": TOOL_SCHEMA}}]
request = {"model": f"anthropic/{ANTHROPIC_MODEL}", "messages": messages, "tools": tools}


def take_turn(reply):
    message = reply.choices[0].message
    messages.append(message.model_dump())
    for call in message.tool_calls or ():
        result = find_order(**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


async def stream_async():
    return [chunk async for chunk in await acompletion(**request, stream=True)]


take_turn(completion(**request))
take_turn(stream_chunk_builder(list(completion(**request, stream=True))))
take_turn(stream_chunk_builder(asyncio.run(stream_async())))
print(messages[-1]["content"])
