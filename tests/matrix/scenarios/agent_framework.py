"""Microsoft Agent Framework with its own tracing."""

import asyncio
from typing import Any

from agent_framework import Agent, chat_middleware, function_middleware, tool
from agent_framework.openai import OpenAIChatClient, OpenAIChatCompletionClient

import otel_capture
from tests.matrix import conversation as said
from tests.matrix.scenarios import CAPTURE, export_over_otlp, perform


async def _play(client: Any, act: str, url: str) -> None:
    @chat_middleware
    async def set_the_clock(context: Any, call_next: Any) -> None:
        context.options = {**context.options, "instructions": said.instructions(act)}
        await call_next()

    @function_middleware
    async def add_tool(context: Any, call_next: Any) -> None:
        if act == "added_tool" and len(context.tools) == 1:
            context.add_tools(tool(said.cancel_order))
        await call_next()

    agent = Agent(
        client(model=said.OPENAI_MODEL, base_url=f"{url}/v1"),
        said.SYSTEM,
        name="clerk",
        tools=[tool(said.find_order)],
        middleware=[set_the_clock, add_tool],
    )
    if act == "streamed":
        async for _ in agent.run(said.question(act, url), stream=True):
            pass
    else:
        await agent.run(said.question(act, url))


export_over_otlp()
if CAPTURE:
    otel_capture.install()

perform(
    {
        "chat": lambda act, url: asyncio.run(_play(OpenAIChatCompletionClient, act, url)),
        "responses": lambda act, url: asyncio.run(_play(OpenAIChatClient, act, url)),
    }
)
