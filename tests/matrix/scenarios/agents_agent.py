"""The acts, played by an agent of the OpenAI Agents SDK."""

import asyncio
from functools import partial
from typing import Any

import agents
from openai import AsyncOpenAI

from tests.matrix import conversation as said
from tests.matrix.scenarios.clients import opening

# The SDK's default processor uploads every trace to OpenAI.
agents.set_trace_processors([])


def _play(model_class: Any, act: str, url: str) -> None:
    tool = agents.function_tool(said.find_order, description_override=said.TOOL_DESCRIPTION)
    added = agents.function_tool(said.cancel_order, is_enabled=lambda run, _: run.usage.requests > 0)
    config = agents.RunConfig(group_id=f"{said.SESSION_ID}-{act}")

    async def run() -> None:
        async with AsyncOpenAI(base_url=f"{url}/v1") as client:
            model = model_class(said.OPENAI_MODEL, client)
            tools = {"long": [], "added_tool": [tool, added]}.get(act, [tool])
            agent = agents.Agent(
                "clerk", instructions=lambda run, _: said.instructions(act), model=model, tools=tools
            )
            if act == "streamed":
                async for _ in agents.Runner.run_streamed(
                    agent, opening(act, url), run_config=config
                ).stream_events():
                    pass
            else:
                await agents.Runner.run(agent, opening(act, url), run_config=config)

    asyncio.run(run())


APIS = {
    "chat": partial(_play, agents.OpenAIChatCompletionsModel),
    "responses": partial(_play, agents.OpenAIResponsesModel),
}
