"""DSPy under OpenInference: a tool loop on its model, and in the acts `react*` its ReAct agent."""

from functools import partial
from typing import Any

import dspy
from dspy.lm15 import FunctionTool, Message, Request
from openinference.instrumentation.dspy import DSPyInstrumentor

import otel_capture
from tests.matrix import conversation as said
from tests.matrix.scenarios import CAPTURE, export_over_otlp, perform
from tests.matrix.scenarios.clients import ADDED_FUNCTION, FUNCTION, opening


def play(name: str, act: str, url: str) -> None:
    model = dspy.LM(name, api_base=f"{url}/v1", cache=False, num_retries=0)
    if not act.startswith("react"):
        return converse(model, act, url)
    agent = dspy.ReAct("question -> answer", [said.find_order])
    with dspy.context(lm=model, adapter=dspy.ChatAdapter(use_native_function_calling=act == "react_native")):
        agent(question=said.question(act, url))


def converse(model: Any, act: str, url: str) -> None:
    messages = [getattr(Message, message["role"])(message["content"]) for message in opening(act, url)]
    functions = [] if act == "long" else [FUNCTION]
    while True:
        tools = tuple(FunctionTool(**function, parameters=said.TOOL_SCHEMA) for function in functions)
        request = Request(
            model=model.model, messages=tuple(messages), system=said.instructions(act), tools=tools
        )
        response = model(request)
        if not response.tool_calls:
            return
        results = {call.id: said.find_order(**call.input) for call in response.tool_calls}
        messages += [response.message, Message.tool(results)]
        if act == "added_tool":
            functions = [FUNCTION, ADDED_FUNCTION]


export_over_otlp()
if CAPTURE:
    otel_capture.install()
DSPyInstrumentor().instrument()

models = {"responses": f"openai/{said.OPENAI_MODEL}", "messages": f"anthropic/{said.ANTHROPIC_MODEL}"}
perform({api: partial(play, name) for api, name in models.items()})
