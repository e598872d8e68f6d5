"""A small tool-using agent for a bicycle shop. It knows nothing of otel-capture."""

import json
from collections.abc import Callable, Iterable
from datetime import datetime
from itertools import cycle
from typing import Any

from openai import OpenAI
from opentelemetry import trace

from examples.shop import BACK_OFFICE, HANDBOOK, TOOLS

Messages = list[dict[str, Any]]

INSTRUCTIONS = (
    "You help the customers of a bicycle shop. Look an order up before you say anything about it, and "
    "check its delivery if it arrived damaged. Offer a replacement if the part is in stock, and a refund "
    f"otherwise. Never promise a date that the carrier has not given. Be brief.\n{HANDBOOK}"
)
CUSTOMER = (
    "Order A-1042 came with a bent front wheel. Can you help?",
    "A replacement would be great. Please send it to the same address.",
)
_MAX_CALLS_PER_ANSWER = 8
_tracer = trace.get_tracer("bike_shop")
_SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
OWN_TOOLS = {name: name.replace("_", " ") for name in TOOLS}
ALL_TOOLS = BACK_OFFICE | OWN_TOOLS


def unchanged(messages: Messages) -> Messages:
    return messages


def with_a_clock(messages: Messages) -> Messages:
    now = datetime.now().time().isoformat()
    return [{"role": "system", "content": f"It is {now}. {INSTRUCTIONS}"}, *messages[1:]]


def with_an_old_result_trimmed(messages: Messages) -> Messages:
    results = [message for message in messages if message["role"] == "tool"]
    oldest = results[0] if len(results) > 2 else None
    return [{**m, "content": m["content"][:20] + " [trimmed]"} if m is oldest else m for m in messages]


def run(
    clients: Iterable[OpenAI],
    model: str,
    conversation_id: str,
    prepare: Callable[[Messages], Any],
    tools: dict[str, str],
) -> Messages:
    """Serve the customer. `prepare` turns the history into the messages that are sent.

    `tools` has the description of each tool that the model is offered. The calls go to the clients in turn.
    """
    definitions: Any = [
        {"type": "function", "function": {"name": name, "description": description, "parameters": _SCHEMA}}
        for name, description in tools.items()
    ]
    balancer = cycle(clients)
    messages: Messages = [{"role": "system", "content": INSTRUCTIONS}]
    about = {"gen_ai.agent.name": "bike-shop", "gen_ai.conversation.id": conversation_id}
    with _tracer.start_as_current_span("invoke_agent bike-shop", attributes=about):
        for question in CUSTOMER:
            messages.append({"role": "user", "content": question})
            for _ in range(_MAX_CALLS_PER_ANSWER):
                completion = next(balancer).chat.completions.create(
                    model=model, messages=prepare(messages), tools=definitions, max_tokens=1024
                )
                reply = completion.choices[0].message.model_dump(exclude_none=True)
                messages += [reply, *map(_use_tool, reply.get("tool_calls", ()))]
                if not reply.get("tool_calls"):
                    break
    return messages


def _use_tool(call: dict[str, Any]) -> dict[str, Any]:
    name, arguments = call["function"]["name"], call["function"]["arguments"]
    with _tracer.start_as_current_span(f"execute_tool {name}", attributes={"gen_ai.tool.name": name}) as span:
        try:
            result = json.dumps(TOOLS[name](**json.loads(arguments)))
        except (KeyError, TypeError, ValueError):
            result = "There is no such tool, or it takes other arguments."
        # The hard case for otel-capture: the agent puts text on a span of its own.
        span.set_attributes({"gen_ai.tool.call.arguments": arguments, "gen_ai.tool.call.result": result})
    return {"role": "tool", "tool_call_id": call["id"], "content": result}
