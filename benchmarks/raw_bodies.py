"""Judge a cause or a link by plain comparison of Anthropic and Chat Completions bodies.

This imports nothing from the package, so that it cannot share a mistake with it.
"""

from typing import Any

Call = dict[str, Any]


def plain(value: Any) -> Any:
    """Remove the cache markers, and write a text as a list of one block."""
    if isinstance(value, list):
        return [plain(each) for each in value]
    if not isinstance(value, dict):
        return value
    if "role" in value and isinstance(value.get("content"), str):
        value = value | {"content": [{"type": "text", "text": value["content"]}]}
    return {key: plain(inner) for key, inner in value.items() if key != "cache_control"}


def parent_of(calls: list[Call], number: int) -> int | None:
    """Return the latest earlier call that sent just the messages before this call's last model turn."""
    messages = calls[number]["request"]["messages"]
    turns = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
    for earlier in reversed(range(number if turns else 0)):
        sent = calls[earlier]["request"]["messages"]
        if len(sent) == turns[-1] and plain(sent) == plain(messages[: turns[-1]]):
            return earlier
    return None


def only_appended(before: Call, after: Call) -> bool:
    old, new = plain(before["request"]), plain(after["request"])
    is_same = all(old.get(key) == new.get(key) for key in ("model", "system", "tools", "thinking"))
    return is_same and new["messages"][: len(old["messages"])] == old["messages"]


def input_tokens(call: Call) -> int:
    names = ("prompt_tokens", "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    return sum(call["response"]["usage"].get(name) or 0 for name in names)


def has_block(message: dict[str, Any], role: str, kind: str) -> bool:
    return message["role"] == role and any(block["type"] == kind for block in plain(message)["content"])


def user_text_follows_thinking(before: Call, after: Call) -> bool:
    """Whether a user's text was added, and the earlier request had thinking after its own last one."""
    old = before["request"]["messages"]
    last = max(index for index, message in enumerate(old) if has_block(message, "user", "text"))
    added = after["request"]["messages"][len(old) :]
    has_thinking = any(has_block(message, "assistant", "thinking") for message in old[last:])
    return has_thinking and any(has_block(message, "user", "text") for message in added)


def server_rewrote(before: Call, after: Call) -> bool:
    return only_appended(before, after) and (
        input_tokens(after) < input_tokens(before)
        or bool((after["response"].get("context_management") or {}).get("applied_edits"))
        or ("sonnet-4-5" in after["request"]["model"] and user_text_follows_thinking(before, after))
    )


def server_changed(before: Call, after: Call) -> bool:
    old, new = (call["response"].get("provider") for call in (before, after))
    return bool(old and new) and old != new


_CHECKS = {
    "server_changed": server_changed,
    "server_rewrote": server_rewrote,
    "rewritten": lambda before, after: not only_appended(before, after),
    "expired": lambda before, after: (
        "claude" in after["request"]["model"] and after["start"] - before["start"] > 300
    ),
}


def bears_out(cause: str, before: Call, after: Call) -> bool:
    """Whether the two calls show the cause. One that has no check here counts as not shown."""
    return cause in _CHECKS and _CHECKS[cause](before, after)
