"""Join a stream's chunks into the reply body that the same call would return without streaming.

A *chunk* is one event of the stream. If the stream broke off, the body is one that its dialect reads as
unfinished. Each API has a function here, listed in ``_JOINERS``, and ``deltas.py`` has what they share.
"""

from collections.abc import Callable
from typing import Any

from ...errors import IncompleteError
from ..items.json_text import parsed
from ..items.values import Fields, as_fields, as_list, as_text, check_sharing, optional_fields
from . import sglang
from .completions import completions_of
from .deltas import arguments, by_index, join, latest, with_whole_text
from .dialect import dig
from .gemini import UNJOINED, present
from .responses import AS_STREAMED

_END = ("[DONE]", b"[DONE]")
_ANTHROPIC_BLOCK_EVENTS = ("content_block_start", "content_block_delta", "content_block_stop")
_ANTHROPIC_EVENTS = ("message_start", "message_delta", *_ANTHROPIC_BLOCK_EVENTS)
_APPENDED = ("text", "thinking")
_CONVERSE_BLOCK_EVENTS = ("contentBlockStart", "contentBlockDelta")
_METRICS = "amazon-bedrock-invocationMetrics"
_CONTENT = ("text", "image", "audio", "video", "document")


def whole_reply(chunks: list[Any], is_from_json: bool) -> Fields | None:
    """Return the joined body, or ``None`` if the list is not a stream that we know."""
    opened = [_opened(chunk) for chunk in chunks if not (type(chunk) in (str, bytes) and chunk in _END)]
    if not is_from_json:
        check_sharing(opened)
    return next((body for join in _JOINERS if (body := join(opened)) is not None), None)


def _opened(chunk: Any) -> Fields:
    fields = chunk if type(chunk) is dict else as_fields(parsed(chunk))
    if "chunk" in fields:  # an event of InvokeModel, or of the OpenAI client's `stream`
        return as_fields(parsed(dig(fields, "chunk", "bytes") or fields["chunk"]))
    return as_fields(fields["data"]) if "data" in fields and len(fields) == 1 else fields  # Mistral's client


def _chat(chunks: list[Fields]) -> Fields | None:
    replies = [chunk for chunk in chunks if chunk.get("choices") is not None]
    if not replies:
        return None
    pieces = (choice for chunk in replies for choice in as_list(chunk["choices"]))
    broke = any(chunk.get("error") for chunk in chunks)
    return {**latest(replies), "choices": [_choice(one, broke) for one in by_index(pieces)]}


def _choice(pieces: list[Fields], broke: bool) -> Fields:
    last = latest(pieces)
    reason = None if broke else last.get("finish_reason", last.get("stop_reason"))
    deltas = [
        piece.get("delta") or piece.get("message") or {"content": piece.get("text")} for piece in pieces
    ]
    choice = {"message": join(deltas), "finish_reason": reason}
    if "token_ids" in last:
        choice["prompt_token_ids"] = last.get("prompt_token_ids")
        choice["token_ids"] = _sampled_ids(pieces, deltas)
    return choice


def _sampled_ids(pieces: list[Fields], deltas: list[Any]) -> list[Any]:
    """Join a choice's token ids. If some of its text came without them, they are not known."""
    ids: list[Any] = []
    for piece, delta in zip(pieces, deltas, strict=True):
        more = piece.get("token_ids")
        if type(more) is list:
            ids += more
        elif any(value for key, value in optional_fields(delta).items() if key != "role"):
            return []
    return ids


def _responses(events: list[Fields]) -> Fields | None:
    """The last event has the whole reply. Some gateways empty its output, as each item came before."""
    events = [event for event in events if as_text(event.get("type")).startswith("response.")]
    if not events:
        return None
    response = as_fields(latest(events).get("response", {"status": "in_progress"}))
    done = [event.get("item") for event in events if event["type"] == "response.output_item.done"]
    output = as_list(response.get("output")) or done
    is_sealed_again = len(done) == len(output) and _seals(done) != _seals(output)
    return {**response, "output": output, AS_STREAMED: done if is_sealed_again else None}


def _seals(entries: list[Any]) -> list[Any]:
    return [optional_fields(entry).get("encrypted_content") for entry in entries]


def _anthropic(events: list[Fields]) -> Fields | None:
    broke = any(event.get("type") == "error" for event in events)
    events = [event for event in events if event.get("type") in _ANTHROPIC_EVENTS]
    if not events:
        return None
    if events[0]["type"] != "message_start":
        raise IncompleteError("the stream's start is missing")
    start = as_fields(events[0].get("message"))
    ends = [event for event in events if event["type"] == "message_delta"]
    message = {**start, **latest(event.get("delta") for event in ends)}
    blocks = by_index(event for event in events if event["type"] in _ANTHROPIC_BLOCK_EVENTS)
    return {
        **message,
        "content": as_list(start.get("content"))
        + [_anthropic_block(b) for b in blocks if not b[-1].get("incomplete")],
        "stop_reason": None if broke else message.get("stop_reason"),
        "context_management": latest((start, *ends)).get("context_management"),
        "usage": latest(holder.get("usage") for holder in (start, *ends)),
    }


def _anthropic_block(events: list[Fields]) -> Fields:
    block = dict(as_fields(events[0].get("content_block")))
    for key, value in join([event.get("delta") for event in events]).items():
        if key in _APPENDED:
            block[key] = as_text(block.get(key)) + value
        elif key == "partial_json" and value:
            block["input"] = arguments(value)
        elif key in ("signature", "content", "encrypted_content"):
            block[key] = value
    return block


def _converse(events: list[Fields]) -> Fields | None:
    last = latest(events)
    if last.keys().isdisjoint(("messageStart", "messageStop", *_CONVERSE_BLOCK_EVENTS)):
        return None
    pieces = (event[key] for event in events for key in _CONVERSE_BLOCK_EVENTS if key in event)
    content = [_converse_block(block) for block in by_index(pieces, "contentBlockIndex")]
    if _METRICS in last:  # Nova's own stream may give each piece of one text an index
        content = with_whole_text(content)
    return {
        "stopReason": None,
        **optional_fields(last.get("messageStop")),
        **optional_fields(last.get("metadata")),
        "output": {"message": {"role": "assistant", "content": content}},
    }


def _converse_block(events: list[Fields]) -> Fields:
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


def _bedrock_completion(chunks: list[Fields]) -> Fields | None:
    choices = [completions_of(chunk) for chunk in chunks]
    if not any(choices):
        return None
    metrics = optional_fields(latest(chunks).get(_METRICS))
    usage = {
        "prompt_tokens": metrics.get("inputTokenCount"),
        "completion_tokens": metrics.get("outputTokenCount"),
    }
    return _chat([{"choices": pieces, "usage": usage} for pieces in choices])


def _generate_content(chunks: list[Fields]) -> Fields | None:
    replies = list(map(present, chunks))
    whole = latest(replies)
    if whole.keys().isdisjoint(("candidates", "promptFeedback")):
        return None
    pieces = (present(candidate) for reply in replies for candidate in as_list(reply.get("candidates")))
    return {**whole, "candidates": [] if "error" in whole else list(map(_candidate, by_index(pieces)))}


def _candidate(pieces: list[Fields]) -> Fields:
    runs: list[list[Fields]] = []
    for piece in pieces:
        for position, part in enumerate(map(present, as_list(present(piece.get("content")).get("parts")))):
            if present(part.get("functionCall")).keys() & {"partialArgs", "willContinue"}:
                raise IncompleteError("the stream has a call's arguments by path")
            if position == 0 and runs and _continues(runs[-1][-1], part):
                runs[-1].append(part)
            elif part != {"text": ""}:  # the last chunk often has one
                runs.append([part])
    parts = [join(run) if len(run) > 1 else run[0] for run in runs]
    last = latest(pieces)
    candidate = {"content": {"parts": parts}, "finish_reason": last.get("finishReason")}
    if "groundingMetadata" in last:  # its searches are billed, and any chunk may name them
        groundings = [present(piece.get("groundingMetadata")) for piece in pieces]
        candidate["groundingMetadata"] = latest(groundings) | {
            key: [entry for each in groundings for entry in as_list(each.get(key))]
            for key in ("webSearchQueries", "groundingChunks")
        }
    if any(len(run) > 1 for run in runs):  # the client's own chats keep each chunk's parts apart
        candidate[UNJOINED] = {"parts": [part for run in runs for part in run]}
    return candidate


def _continues(before: Fields, part: Fields) -> bool:
    return (
        "text" in before
        and "text" in part
        and bool(before.get("thought")) == bool(part.get("thought"))
        and not ("thoughtSignature" in before and "thoughtSignature" in part)
    )


def _interaction(events: list[Fields]) -> Fields | None:
    if not any(as_text(event.get("event_type")).startswith(("interaction.", "step.")) for event in events):
        return None
    updates = (
        e if e.get("event_type") == "interaction.status_update" else e.get("interaction") for e in events
    )
    whole = {"status": "in_progress", **latest(updates)}
    if any(event.get("event_type") == "error" for event in events):
        whole["status"] = "failed"
    steps = by_index(event for event in events if event.get("event_type") in ("step.start", "step.delta"))
    return {**whole, "steps": as_list(whole.get("steps")) or list(map(_step, steps))}


def _step(events: list[Fields]) -> Fields:
    step = dict(as_fields(events[0].get("step")))
    deltas = [optional_fields(event.get("delta")) for event in events]

    def of_kind(*kinds: str) -> list[Fields]:
        return [delta for delta in deltas if delta.get("type") in kinds]

    step |= latest(of_kind(step["type"], "thought_signature")) | {"type": step["type"]}
    if content := of_kind(*_CONTENT):
        step["content"] = with_whole_text(as_list(step.get("content")) + content)
    if summary := [delta.get("content") for delta in of_kind("thought_summary")]:
        step["summary"] = with_whole_text(as_list(step.get("summary")) + summary)
    if text := "".join(as_text(delta.get("arguments")) for delta in of_kind("arguments_delta")):
        step["arguments"] = arguments(text)
    return step


def _ollama(chunks: list[Fields]) -> Fields | None:
    """Text comes in pieces, but each tool call comes whole."""
    if not any("done" in chunk and "message" in chunk for chunk in chunks):
        return None
    pieces = [optional_fields(chunk.get("message")) for chunk in chunks]
    calls = [call for piece in pieces for call in as_list(piece.get("tool_calls"))]
    message = join([{**piece, "tool_calls": None} for piece in pieces])
    return {**latest(chunks), "message": {**message, "tool_calls": calls}}


# Each function returns None for the chunks of another API.
_JOINERS: tuple[Callable[[list[Fields]], Fields | None], ...] = (
    _chat,
    _responses,
    _anthropic,
    _converse,
    _bedrock_completion,
    _generate_content,
    _interaction,
    _ollama,
    sglang.join_chunks,
)
