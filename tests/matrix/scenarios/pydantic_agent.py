"""The acts, played by a Pydantic AI agent."""

import asyncio
import base64
import json
from functools import partial
from typing import Any

from pydantic_ai import Agent, BinaryContent, Embedder, Tool
from pydantic_ai.embeddings.openai import OpenAIEmbeddingModel
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from tests.matrix import conversation as said
from tests.matrix.scenarios.clients import IMAGES, opening


def find_order(number: int, note: str) -> Any:
    """A tool may give an object, which Pydantic AI records as one and sends as JSON."""
    result = said.find_order(number, note)
    return json.loads(result) if result.startswith("{") else result


async def _play(api: str, act: str, url: str) -> None:
    if api == "messages":
        model: Any = AnthropicModel(said.ANTHROPIC_MODEL, provider=AnthropicProvider(base_url=url))
    else:
        provider = OpenAIProvider(base_url=f"{url}/v1")
        if act == "embedding":
            embedder = Embedder(OpenAIEmbeddingModel(said.EMBEDDING_MODEL, provider=provider))
            await embedder.embed_query(said.EMBEDDED)
            return
        model = (OpenAIChatModel if api == "chat" else OpenAIResponsesModel)(
            said.OPENAI_MODEL, provider=provider
        )

    *earlier, last = opening(act, url)
    prompt: list[Any] = [last["content"]]
    options: dict[str, Any] = {"conversation_id": f"{said.SESSION_ID}-{api}-{act}"}
    options["message_history"] = [_as_message(**message) for message in earlier]
    if act in IMAGES:
        prompt.append(BinaryContent(base64.b64decode(IMAGES[act]), media_type="image/png"))
        options["model_settings"] = {"anthropic_thinking": {"type": "adaptive"}}
    tools = [] if act == "long" else [Tool(find_order, description=said.TOOL_DESCRIPTION)]
    if act == "added_tool":
        tools.append(Tool(said.cancel_order, prepare=_after_the_first_call))
    agent = Agent(model, name="clerk", instructions=lambda: said.instructions(act), tools=tools)
    await agent.run(prompt, event_stream_handler=_drain if act == "streamed" else None, **options)


def _as_message(role: str, content: str) -> Any:
    return ModelRequest.user_text_prompt(content) if role == "user" else ModelResponse([TextPart(content)])


async def _after_the_first_call(context: Any, definition: Any) -> Any:
    return definition if context.usage.requests else None


async def _drain(context: Any, events: Any) -> None:
    async for _ in events:
        pass


def _run(api: str, act: str, url: str) -> None:
    asyncio.run(_play(api, act, url))


APIS = {api: partial(_run, api) for api in ("chat", "responses", "messages")}
