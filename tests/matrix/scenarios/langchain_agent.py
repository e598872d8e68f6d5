"""The acts, played by a LangChain agent, which runs on LangGraph."""

from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI, OpenAIEmbeddings

from tests.matrix import conversation as said
from tests.matrix.scenarios.clients import opening


def chat(act: str, url: str) -> None:
    if act == "embedding":
        # The length check would download a tokenizer.
        OpenAIEmbeddings(
            model=said.EMBEDDING_MODEL, base_url=f"{url}/v1", check_embedding_ctx_length=False
        ).embed_query(said.EMBEDDED)
        return
    model = ChatOpenAI(
        model=said.OPENAI_MODEL, base_url=f"{url}/v1", streaming=act == "streamed", stream_usage=True
    )
    tools = [] if act == "long" else [tool(description=said.TOOL_DESCRIPTION)(said.find_order)]
    agent = create_agent(model, tools, system_prompt=said.SYSTEM)
    agent.invoke({"messages": opening(act, url)}, {"configurable": {"thread_id": f"{said.SESSION_ID}-{act}"}})


APIS = {"chat": chat}
