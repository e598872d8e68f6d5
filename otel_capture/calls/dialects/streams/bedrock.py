"""Join Bedrock's streams: ConverseStream, Nova's similar stream, and text completions."""

from ...items.values import Fields, as_list, optional_fields
from ..completions import completions_of
from . import openai
from .deltas import arguments, by_index, join, latest, with_whole_text

_BLOCK_EVENTS = ("contentBlockStart", "contentBlockDelta")
_METRICS = "amazon-bedrock-invocationMetrics"


def converse(events: list[Fields]) -> Fields | None:
    last = latest(events)
    if last.keys().isdisjoint(("messageStart", "messageStop", *_BLOCK_EVENTS)):
        return None
    pieces = (event[key] for event in events for key in _BLOCK_EVENTS if key in event)
    content = [_block(block) for block in by_index(pieces, "contentBlockIndex")]
    if _METRICS in last:  # Nova's own stream may give each piece of one text an index
        content = with_whole_text(content)
    return {
        "stopReason": None,
        **optional_fields(last.get("messageStop")),
        **optional_fields(last.get("metadata")),
        "output": {"message": {"role": "assistant", "content": content}},
    }


def _block(events: list[Fields]) -> Fields:
    starts = latest(event.get("start") for event in events)
    block = join([event.get("delta") for event in events])
    if "toolUse" in starts:
        text = optional_fields(block.get("toolUse")).get("input", "")
        return {"toolUse": {**starts["toolUse"], "input": arguments(text)}}
    if "toolResult" in starts:
        content = [part for event in events for part in as_list(event.get("delta", {}).get("toolResult"))]
        return {"toolResult": {**starts["toolResult"], "content": content}}
    if "image" in starts:
        return {"image": {**starts["image"], **block.get("image", {})}}
    if (reasoning := block.get("reasoningContent")) is not None:
        return {
            "reasoningContent": reasoning if "redactedContent" in reasoning else {"reasoningText": reasoning}
        }
    return {"text": block.get("text", "")}


def completion(chunks: list[Fields]) -> Fields | None:
    choices = [completions_of(chunk) for chunk in chunks]
    if not any(choices):
        return None
    metrics = optional_fields(latest(chunks).get(_METRICS))
    usage = {
        "prompt_tokens": metrics.get("inputTokenCount"),
        "completion_tokens": metrics.get("outputTokenCount"),
    }
    return openai.chat([{"choices": pieces, "usage": usage} for pieces in choices])
