"""Calls whose token ids a test chooses."""

import json

import httpx


def chat(step):
    """The request of a conversation's call, and the message that answers it."""
    messages = []
    for number in range(step + 1):
        messages.append({"role": "user", "content": f"What is step {number}?"})
        messages.append({"role": "assistant", "content": f"This is step {number}."})
    return {"model": "policy", "messages": messages[:-1]}, messages[-1]


def chat_call(step, prompt, *sampled):
    request, message = chat(step)
    choices = [{"message": message, "finish_reason": "stop", "token_ids": ids} for ids in sampled]
    return request, {"choices": choices, "prompt_token_ids": prompt}


def completion_call(step, prompt, *sampled):
    choices = [
        {"text": f"This is step {step}.", "finish_reason": "stop", "token_ids": ids} for ids in sampled
    ]
    return {"model": "policy", "prompt": prompt}, {"choices": choices}


def counted_call(step, input_tokens, output_tokens, reasoning_tokens=0):
    """A call without ids."""
    request, message = chat(step)
    details = {"reasoning_tokens": reasoning_tokens}
    usage = {"prompt_tokens": input_tokens, "completion_tokens": output_tokens}
    choice = {"message": message, "finish_reason": "stop"}
    return request, {"choices": [choice], "usage": usage | {"completion_tokens_details": details}}


def events(*chunks):
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks).encode() + b"data: [DONE]\n\n"


def post(request, reply, conversation="rollout", path=None):
    """Send a request through httpx to a mock that gives this reply."""
    body, content = (one if type(one) is bytes else json.dumps(one).encode() for one in (request, reply))
    transport = httpx.MockTransport(lambda sent: httpx.Response(200, content=iter([content])))
    path = path or ("/v1/completions" if "prompt" in request else "/v1/chat/completions")
    headers = {"x-session-id": conversation} if conversation else {}
    with httpx.Client(transport=transport, trust_env=False) as client:
        return client.post(f"http://127.0.0.1{path}", content=body, headers=headers)
