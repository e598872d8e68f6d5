"""How often the rule for quotes is wrong: `python -m benchmarks.quotes support-conversations.jsonl`.

Each conversation is replayed in a trace of its own. Spans in that trace then get the sentences of a
conversation about another task of the same shop, which is as like a prompt as an unrelated value can be. A
plain search of the text says which of them are quotes.
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path

from opentelemetry.sdk.trace import TracerProvider

import otel_capture

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")


def judge(conversations: list[dict]) -> Counter[tuple[str, str]]:
    """Count the values by their kind, `quote` or `other`, and by their fate, `removed` or `kept`."""
    provider = otel_capture.install(TracerProvider(shutdown_on_exit=False), key="benchmark")
    tracer = provider.get_tracer("shop")
    outcomes: Counter[tuple[str, str]] = Counter()
    for number, conversation in enumerate(conversations):
        other = conversations[(number + len(conversations) // 2 + 1) % len(conversations)]
        with tracer.start_as_current_span("conversation"):
            texts, messages = _replay(conversation["messages"], provider)
            for value in _sentences(other["messages"]):
                span = tracer.start_span("step", attributes={"value": value})
                span.end()
                kind = "quote" if _is_quote(value.casefold(), texts, messages) else "other"
                outcomes[kind, "kept" if "value" in span.attributes else "removed"] += 1
    return outcomes


def _replay(messages: list[dict], provider: TracerProvider) -> tuple[str, list[str]]:
    """Make the calls. Return all their text, and each message or argument that counts even if it is short."""
    replies = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
    for index in replies:
        with otel_capture.model_call({"messages": messages[:index]}, tracer_provider=provider) as call:
            call.set_response({"choices": [{"message": messages[index], "finish_reason": "stop"}]})
    seen = messages[: replies[-1] + 1]
    arguments = [call["function"]["arguments"] for each in seen for call in each.get("tool_calls") or ()]
    texts = [message.get("content") or "" for message in seen]
    texts += map(otel_capture.canonicalize_tool_arguments, arguments)
    whole = [message.get("content") or "" for message in seen if message["role"] in ("user", "assistant")]
    whole += re.findall(r'"([^"]*)"', "".join(arguments))
    return "\0".join(texts).casefold(), [text.strip().casefold() for text in whole]


def _sentences(messages: list[dict]) -> list[str]:
    said = [message.get("content") or "" for message in messages if message["role"] in ("user", "assistant")]
    return [sentence for text in said for sentence in _SENTENCE_END.split(text) if 0 < len(sentence) <= 200]


def _is_quote(value: str, texts: str, messages: list[str]) -> bool:
    if any(value[start : start + 24] in texts for start in range(len(value) - 23)):
        return True
    return any(len(message) >= 12 and " " in message and message in value for message in messages)


if __name__ == "__main__":
    found = judge(list(map(json.loads, Path(sys.argv[1]).read_text().splitlines())))
    for kind, wrong in (("quote", "kept"), ("other", "removed")):
        total = found[kind, "kept"] + found[kind, "removed"]
        print(f"{kind}: {found[kind, wrong]:,} of {total:,} {wrong} ({found[kind, wrong] / total:.1%})")
