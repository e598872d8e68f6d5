"""An Agno agent that streams from Ollama."""

from agno.agent import Agent
from agno.models.ollama import Ollama

from tests.matrix.conversation import QUESTION, SYSTEM, find_order

agent = Agent(model=Ollama(id="llama3.1"), instructions=SYSTEM, tools=[find_order])
print("".join(event.content or "" for event in agent.run(QUESTION, stream=True)))
