"""Google's Agent Development Kit, 1.x or 2.x, with its own tracing."""

import asyncio
import os
from base64 import b64decode
from typing import Any

from google.adk.agents import LlmAgent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.runners import InMemoryRunner
from google.adk.tools import FunctionTool
from google.genai import types

import otel_capture
from tests.matrix import conversation as said
from tests.matrix.scenarios import CAPTURE, export_over_otlp, perform


def find_order(number: int, note: str) -> str:
    """Find an order."""
    return said.find_order(number, note)


async def _play(act: str, url: str) -> None:
    def add_tool(callback_context: Any, llm_request: Any) -> None:
        if act == "added_tool" and len(llm_request.contents) > 1:
            llm_request.append_tools([FunctionTool(said.cancel_order)])

    os.environ["GOOGLE_GEMINI_BASE_URL"] = url
    agent = LlmAgent(
        name="clerk",
        model=said.GEMINI_MODEL,
        instruction=lambda context: said.instructions(act),
        tools=[find_order],
        before_model_callback=add_tool,
    )
    runner = InMemoryRunner(agent, app_name="shop")
    ids = {"user_id": "customer", "session_id": f"{said.SESSION_ID}-{act}"}
    await runner.session_service.create_session(app_name="shop", **ids)
    parts = [types.Part(text=said.question(act, url))]
    if act == "rich":
        parts.append(types.Part.from_bytes(data=b64decode(said.IMAGE), mime_type="image/png"))
    message = types.Content(role="user", parts=parts)
    config = RunConfig(streaming_mode=StreamingMode.SSE if act == "streamed" else StreamingMode.NONE)
    async for _ in runner.run_async(new_message=message, run_config=config, **ids):
        pass


export_over_otlp()
if CAPTURE:
    otel_capture.install()

perform({"gemini": lambda act, url: asyncio.run(_play(act, url))})
