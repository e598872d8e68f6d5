"""The acts, played by a LangChain agent, which runs on LangGraph."""

from functools import partial
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import SystemMessage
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
    middleware = [_rewriting(act)] if act in ("clock", "added_tool") else []
    if act == "added_tool":
        tools.append(tool(said.cancel_order))
    agent = create_agent(model, tools, system_prompt=said.SYSTEM, middleware=middleware)
    agent.invoke({"messages": opening(act, url)}, config)


def _rewriting(act: str) -> Any:
    @wrap_model_call
    def rewrite(request: Any, handler: Any) -> Any:
        tools = request.tools if len(request.messages) > 1 else request.tools[:1]
        return handler(request.override(system_message=SystemMessage(said.instructions(act)), tools=tools))

    return rewrite


APIS = {api: partial(_play, api) for api in ("chat", "responses", "messages")}
