"""A smolagents agent under OpenInference."""

from typing import Any, ClassVar

from openinference.instrumentation.smolagents import SmolagentsInstrumentor
from smolagents import LogLevel, OpenAIModel, Tool, ToolCallingAgent

import otel_capture
from tests.matrix import conversation as said
from tests.matrix.scenarios import CAPTURE, export_over_otlp, perform


class FindOrder(Tool):
    name, description, output_type = said.TOOL_NAME, said.TOOL_DESCRIPTION, "string"
    inputs: ClassVar = {
        key: {**kind, "description": key} for key, kind in said.TOOL_SCHEMA["properties"].items()
    }

    def forward(self, number: int, note: str) -> str:
        return said.find_order(number, note)


class CancelOrder(FindOrder):
    name, description = said.ADDED_TOOL_NAME, said.ADDED_TOOL_DESCRIPTION


def _play(act: str, url: str) -> None:
    def after_step(step: Any) -> None:
        if act == "clock":
            agent.memory.system_prompt.system_prompt = said.instructions(act)
        elif act == "added_tool":
            agent.tools[said.ADDED_TOOL_NAME] = CancelOrder()

    agent = ToolCallingAgent(
        [FindOrder()],
        OpenAIModel(said.OPENAI_MODEL, api_base=f"{url}/v1"),
        name="clerk",
        stream_outputs=act == "streamed",
        step_callbacks=[after_step],
        max_tool_threads=1,
        verbosity_level=LogLevel.OFF,
    )
    agent.prompt_templates["system_prompt"] = said.instructions(act)
    agent.run(said.question(act, url))


export_over_otlp()
if CAPTURE:
    otel_capture.install()
SmolagentsInstrumentor().instrument()

perform({"chat": _play})
