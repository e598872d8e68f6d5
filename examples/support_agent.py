"""The agent of docs/tutorial.md. It works, but it costs too much.

It needs no key, because it talks to a scripted model on this machine. It knows nothing of otel-capture.
"""

import json
from datetime import datetime

from openai import OpenAI
from opentelemetry import trace

from examples.agent import CUSTOMER, INSTRUCTIONS
from examples.loopback import serve
from examples.shop import BACK_OFFICE, TOOLS
from examples.stand_in import StandIn

tracer = trace.get_tracer("shop.agent")


def system_prompt():
    return f"It is {datetime.now():%H:%M:%S.%f}. {INSTRUCTIONS}"


def tools():
    descriptions = {name: name.replace("_", " ") for name in TOOLS}
    descriptions.update(BACK_OFFICE)
    schema = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
    return [
        {"type": "function", "function": {"name": name, "description": text, "parameters": schema}}
        for name, text in descriptions.items()
    ]


def answer(client, history):
    """Call the model, and run the tools that it asks for, until it has an answer for the customer."""
    while True:
        messages = [{"role": "system", "content": system_prompt()}, *history]
        completion = client.chat.completions.create(model="gpt-4o", messages=messages, tools=tools())
        reply = completion.choices[0].message
        history.append(reply.model_dump(exclude_none=True))
        if not reply.tool_calls:
            return reply.content
        for call in reply.tool_calls:
            result = TOOLS[call.function.name](**json.loads(call.function.arguments))
            history.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})


def main():
    with serve(StandIn().answer) as url, tracer.start_as_current_span("help a customer"):
        client, history = OpenAI(base_url=url, api_key="none"), []
        for question in CUSTOMER:
            history.append({"role": "user", "content": question})
            print(answer(client, history))


if __name__ == "__main__":
    main()
