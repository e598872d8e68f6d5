"""A LangGraph agent whose middleware summarises its history."""

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver


def find_order(number: str) -> str:
    """Look an order up."""
    return f"Order {number} is PRIVATE. " * 300


model = ChatOpenAI(model="gpt-4o")
agent = create_agent(
    model,
    [find_order],
    system_prompt="You help the customers of a PRIVATE shop.",
    middleware=[SummarizationMiddleware(model, trigger=("messages", 10), keep=("messages", 4))],
    checkpointer=InMemorySaver(),
)
for number in range(4):
    question = {"role": "user", "content": f"Where is order PRIVATE-{number}?"}
    agent.invoke({"messages": [question]}, {"configurable": {"thread_id": "customer-7"}})
