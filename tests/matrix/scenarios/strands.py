"""Strands Agents with its own tracing, on Bedrock."""

from typing import Any

from strands import Agent, tool
from strands.hooks import AfterToolCallEvent
from strands.models import BedrockModel
from strands.tools.executors import SequentialToolExecutor

import otel_capture
from tests.matrix import conversation as said
from tests.matrix.scenarios import CAPTURE, export_over_otlp, perform


def _play(act: str, url: str) -> None:
    def after_tool(event: Any) -> None:
        agent.system_prompt = said.instructions(act)
        if act == "added_tool" and said.ADDED_TOOL_NAME not in agent.tool_names:
            agent.tool_registry.register_tool(tool(said.cancel_order))

    agent = Agent(
        BedrockModel(model_id=said.BEDROCK_MODEL, endpoint_url=url, streaming=act == "streamed"),
        name="clerk",
        system_prompt=said.instructions(act),
        tools=[tool(said.find_order)],
        tool_executor=SequentialToolExecutor(),
        callback_handler=None,
    )
    agent.hooks.add_callback(AfterToolCallEvent, after_tool)
    agent(said.question(act, url))


export_over_otlp()
if CAPTURE:
    otel_capture.install()

perform({"converse": _play})
