"""An AutoGen team, whose runtime traces its messages. The calls have the official instrumentation."""

import asyncio
from typing import Any

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core.models import SystemMessage
from autogen_core.tools import FunctionTool, StaticWorkbench
from autogen_ext.models.openai import OpenAIChatCompletionClient
from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor

import otel_capture
from tests.matrix import conversation as said
from tests.matrix.scenarios import CAPTURE, export_over_otlp, perform


async def play(act: str, url: str) -> None:
    async def find_order(number: int, note: str) -> str:
        clerk._system_messages[0] = SystemMessage(content=said.instructions(act))  # it has no hook for this
        tools[1:] = [FunctionTool(said.cancel_order, "Cancel.")] if act == "added_tool" else []
        return said.find_order(number, note)

    tools: list[Any] = [FunctionTool(find_order, said.TOOL_DESCRIPTION)]
    usage = {"stream_options": {"include_usage": True}} if act == "streamed" else {}
    client = OpenAIChatCompletionClient(model=said.OPENAI_MODEL, base_url=f"{url}/v1", **usage)
    clerk = AssistantAgent(
        "clerk",
        client,
        workbench=StaticWorkbench(tools),
        system_message=said.instructions(act),
        model_client_stream=act == "streamed",
        max_tool_iterations=3,
    )
    try:
        await RoundRobinGroupChat([clerk], max_turns=1).run(task=said.question(act, url))
    finally:
        await client.close()


export_over_otlp()
if CAPTURE:
    otel_capture.install()
OpenAIInstrumentor().instrument()

perform({"chat": lambda act, url: asyncio.run(play(act, url))})
