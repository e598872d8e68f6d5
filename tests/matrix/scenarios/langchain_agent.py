"""The acts, played by a LangChain agent, which runs on LangGraph."""

from functools import partial
from typing import Any

from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI, OpenAIEmbeddings

from tests.matrix import conversation as said
from tests.matrix.scenarios.clients import opening

CALLBACKS: list[object] = []


def _play(api: str, act: str, url: str) -> None:
    if act == "embedding":
        # The length check would download a tokenizer.
        OpenAIEmbeddings(
            model=said.EMBEDDING_MODEL, base_url=f"{url}/v1", check_embedding_ctx_length=False
        ).embed_query(said.EMBEDDED)
        return
    options: dict[str, Any] = {"streaming": act == "streamed", "stream_usage": True}
    if api == "messages":
        model: Any = ChatAnthropic(model=said.ANTHROPIC_MODEL, base_url=url, max_tokens=2048, **options)
    else:
        options["use_responses_api"] = api == "responses"
        model = ChatOpenAI(model=said.OPENAI_MODEL, base_url=f"{url}/v1", **options)
    tools = [] if act == "long" else [tool(description=said.TOOL_DESCRIPTION)(said.find_order)]
    config = {"configurable": {"thread_id": f"{said.SESSION_ID}-{api}-{act}"}, "callbacks": CALLBACKS}
    create_agent(model, tools, system_prompt=said.SYSTEM).invoke({"messages": opening(act, url)}, config)


APIS = {api: partial(_play, api) for api in ("chat", "responses", "messages")}
