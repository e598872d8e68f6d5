"""Model calls whose counts are known."""

from tests.stack.crafted import Json

SECRET = "a-secret-in-the-prompt"


def chat_call(
    messages: list[Json], conversation: str | None = None, tokens: int = 1000, cached: int = 0
) -> Json:
    """The Chat Completions call that replied with the last of `messages`."""
    *sent, reply = messages
    usage = {
        "prompt_tokens": tokens,
        "completion_tokens": 20,
        "prompt_tokens_details": {"cached_tokens": cached},
    }
    choice = {
        "index": 0,
        "message": reply,
        "finish_reason": "tool_calls" if reply.get("tool_calls") else "stop",
    }
    return {
        "request": {"model": "small", "messages": sent},
        "response": {"object": "chat.completion", "model": "small", "choices": [choice], "usage": usage},
        "conversation_id": conversation,
    }


def support_calls(name: str) -> list[Json]:
    """A root, a continued call that hits the cache, and a call with a new clock in its instructions."""
    turns = [
        {"role": role, "content": f"{SECRET}: what the {role} says in turn {turn} of {name}"}
        for turn in range(3)
        for role in ("user", "assistant")
    ]
    early, late = ({"role": "system", "content": f"It is {clock}. Be brief."} for clock in ("9:00", "9:01"))
    return [
        chat_call([early, *turns[:2]], name, tokens=1000),
        chat_call([early, *turns[:4]], name, tokens=1200, cached=1000),
        chat_call([late, *turns], name, tokens=3000),
    ]


def looping_calls(name: str) -> list[Json]:
    """A root and two continued calls, whose replies all make the same tool call."""
    messages: list[Json] = [{"role": "user", "content": f"Where is order {name}?"}]
    calls = []
    for turn in range(3):
        lookup = {"id": f"call_{turn}", "type": "function", "function": {"name": "find", "arguments": "{}"}}
        messages.append({"role": "assistant", "content": None, "tool_calls": [lookup]})
        calls.append(chat_call(messages, name, tokens=200))
        messages.append({"role": "tool", "tool_call_id": lookup["id"], "content": "not found"})
    return calls
