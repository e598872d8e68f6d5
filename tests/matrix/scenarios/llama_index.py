"""A LlamaIndex agent under OpenInference."""

import asyncio
from typing import Any

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.llms import ChatMessage
from llama_index.core.tools import FunctionTool
from llama_index.llms.openai import OpenAI
from openinference.instrumentation.llama_index import LlamaIndexInstrumentor

import otel_capture
from tests.matrix import conversation as said
from tests.matrix.scenarios import CAPTURE, export_over_otlp, perform


async def find_order(number: int, note: str) -> str:
    """Find an order. Not in a thread, so that results come in the order of their calls."""
    return said.find_order(number, note)


async def _play(act: str, url: str) -> None:
    class Clerk(FunctionAgent):
        async def take_step(self, ctx: Any, llm_input: Any, tools: Any, memory: Any) -> Any:
            if act == "added_tool" and await ctx.store.get(self.scratchpad_key, default=[]):
                tools = [*tools, FunctionTool.from_defaults(said.cancel_order)]
            system = ChatMessage(role="system", content=said.instructions(act))
            return await super().take_step(ctx, [system, *llm_input], tools, memory)

    model = OpenAI(said.OPENAI_MODEL, api_base=f"{url}/v1", max_retries=0)
    model.additional_kwargs["stream_options"] = {"include_usage": True}
    await Clerk(name="clerk", llm=model, tools=[find_order], streaming=act == "streamed").run(
        said.question(act, url)
    )


export_over_otlp()
if CAPTURE:
    otel_capture.install()
LlamaIndexInstrumentor().instrument()

perform({"chat": lambda act, url: asyncio.run(_play(act, url))})
