"""A main loop on plain httpx, and a small side call on `openai`."""

import json
import os

import httpx
from openai import OpenAI

from tests.matrix.conversation import OPENAI_MODEL, QUESTION, TOOL_NAME, TOOL_SCHEMA, find_order

messages = [{"role": "user", "content": QUESTION}]
tools = [{"type": "function", "function": {"name": TOOL_NAME, "parameters": TOOL_SCHEMA}}]
request = {"model": OPENAI_MODEL, "messages": messages, "tools": tools}

while messages[-1]["role"] != "assistant":
    reply = httpx.post(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", json=request).json()
    messages.append(reply["choices"][0]["message"])
    for call in messages[-1].get("tool_calls", ()):
        result = find_order(**json.loads(call["function"]["arguments"]))
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
OpenAI().chat.completions.create(
    model=OPENAI_MODEL, messages=[{"role": "user", "content": "Give it a title"}]
)
print(messages[-1]["content"])
