"""A crew under OpenInference's event listener."""

from typing import Any

from crewai import LLM, Agent, Crew, Task
from crewai.events import crewai_event_bus
from crewai.hooks import clear_all_llm_call_hooks, register_before_llm_call_hook
from crewai.tools import tool
from openinference.instrumentation.crewai import CrewAIInstrumentor

import otel_capture
from tests.matrix import conversation as said
from tests.matrix.scenarios import CAPTURE, export_over_otlp, perform
from tests.matrix.scenarios.clients import ADDED_FUNCTION


def play(act: str, url: str) -> None:
    def before_call(context: Any) -> None:
        context.messages[0] = {**context.messages[0], "content": said.instructions(act)}
        if act == "added_tool" and context.iterations == 1:  # it has no hook for this
            function = {**ADDED_FUNCTION, "parameters": said.TOOL_SCHEMA}
            context.executor._openai_tools.append({"type": "function", "function": function})

    clear_all_llm_call_hooks()
    register_before_llm_call_hook(before_call)
    model = LLM(f"openai/{said.OPENAI_MODEL}", base_url=f"{url}/v1", stream=act == "streamed")
    clerk = Agent(
        role="clerk",
        goal=said.SYSTEM,
        backstory=said.SYSTEM,
        llm=model,
        tools=[tool(said.TOOL_NAME)(said.find_order)],
        max_retry_limit=0,
    )
    task = Task(description=said.question(act, url), expected_output=said.SYSTEM, agent=clerk)
    try:
        Crew(agents=[clerk], tasks=[task]).kickoff()
    finally:
        crewai_event_bus.flush()  # the listener makes its spans in other threads


export_over_otlp()
if CAPTURE:
    otel_capture.install()
CrewAIInstrumentor().instrument(use_event_listener=True)

perform({"chat": play})
