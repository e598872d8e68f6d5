"""Haystack with its own tracing: an agent, and for the long act a chat generator in a pipeline."""

from dataclasses import replace
from functools import partial
from typing import Any

from haystack import Pipeline, tracing
from haystack.components.agents import Agent
from haystack.components.agents.state import State, replace_values
from haystack.components.generators.chat import OpenAIChatGenerator, OpenAIResponsesChatGenerator
from haystack.dataclasses import ChatMessage, ImageContent
from haystack.hooks import hook
from haystack.tools import Tool, Toolset
from haystack_integrations.tracing.opentelemetry import OpenTelemetryTracer
from opentelemetry import trace

import otel_capture
from tests.matrix import conversation as said
from tests.matrix.scenarios import CAPTURE, export_over_otlp, perform
from tests.matrix.scenarios.clients import IMAGES, opening

FIND = Tool(said.TOOL_NAME, said.TOOL_DESCRIPTION, said.TOOL_SCHEMA, said.find_order)
CANCEL = replace(FIND, name=said.ADDED_TOOL_NAME, function=said.cancel_order)


class Growing(Toolset):
    """An agent works on a copy of its toolset, so this one reads from the list that it was given."""

    def __init__(self, offered: list[Tool]) -> None:
        super().__init__(list(offered))
        self.read = offered.__iter__

    def __iter__(self) -> Any:
        return self.read()


def play(generator_class: Any, act: str, url: str) -> None:
    generator = generator_class(model=said.OPENAI_MODEL, api_base_url=f"{url}/v1")
    makers = {"user": ChatMessage.from_user, "assistant": ChatMessage.from_assistant}
    messages = [ChatMessage.from_system(said.SYSTEM)]
    messages += [makers[message["role"]](message["content"]) for message in opening(act, url)]
    if act in IMAGES:
        image = ImageContent(IMAGES[act], "image/png")
        messages[1] = ChatMessage.from_user(content_parts=[messages[1].text, image])
    if act == "long":
        pipeline = Pipeline()
        pipeline.add_component("llm", generator)
        pipeline.run({"llm": {"messages": messages}})
        return

    offered = [FIND]

    def set_instructions(state: State) -> None:
        system = ChatMessage.from_system(said.instructions(act))
        state.set("messages", [system, *state.get("messages")[1:]], handler_override=replace_values)

    def add_tool(state: State) -> None:
        offered[1:] = [CANCEL] if act == "added_tool" else []

    hooks = {"before_llm": [hook(set_instructions)], "after_tool": [hook(add_tool)]}
    agent = Agent(chat_generator=generator, tools=Growing(offered), hooks=hooks)
    agent.run(messages, streaming_callback=(lambda chunk: None) if act == "streamed" else None)


export_over_otlp()
if CAPTURE:
    otel_capture.install()
tracing.enable_tracing(OpenTelemetryTracer(trace.get_tracer("haystack")))

perform(
    {"chat": partial(play, OpenAIChatGenerator), "responses": partial(play, OpenAIResponsesChatGenerator)}
)
