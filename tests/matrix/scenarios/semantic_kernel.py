"""A Semantic Kernel agent with its own diagnostics, whose messages are lines of Python's logging."""

import asyncio
import logging
from typing import Any

from openai import AsyncOpenAI
from opentelemetry.instrumentation.logging.handler import LoggingHandler
from semantic_kernel import Kernel
from semantic_kernel.agents import ChatCompletionAgent
from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion
from semantic_kernel.functions import kernel_function

import otel_capture
from tests.matrix import conversation as said
from tests.matrix.scenarios import CAPTURE, export_over_otlp, perform
from tests.matrix.scenarios.clients import ADDED_FUNCTION

FIND = kernel_function(said.find_order, description=said.TOOL_DESCRIPTION)


async def play(act: str, url: str) -> None:
    async def around_tool(context: Any, next: Any) -> None:
        context.chat_history.messages[0].content = said.instructions(act)
        if act == "added_tool":
            function = {**ADDED_FUNCTION, "parameters": said.TOOL_SCHEMA}
            context.execution_settings.tools[1:] = [{"type": "function", "function": function}]
        await next(context)

    kernel = Kernel()
    kernel.add_function("shop", FIND)
    kernel.add_filter("auto_function_invocation", around_tool)
    async with AsyncOpenAI(base_url=f"{url}/v1") as client:
        kernel.add_service(OpenAIChatCompletion(said.OPENAI_MODEL, async_client=client))
        clerk = ChatCompletionAgent(kernel=kernel, name="clerk", instructions=said.instructions(act))
        invoke = clerk.invoke_stream if act == "streamed" else clerk.invoke
        async for _ in invoke(said.question(act, url)):
            pass


export_over_otlp()
if CAPTURE:
    otel_capture.install()
logger = logging.getLogger("semantic_kernel")
logger.addHandler(LoggingHandler())
logger.setLevel(logging.INFO)

perform({"chat": lambda act, url: asyncio.run(play(act, url))})
