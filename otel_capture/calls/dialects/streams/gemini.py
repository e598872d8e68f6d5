"""The streams of Gemini's generateContent and Interactions."""

from ....errors import IncompleteError
from ...items.values import Fields, as_fields, as_list, as_text, optional_fields
from ..casing import present
from ..gemini import UNJOINED
from .deltas import arguments, by_index, join, latest, with_whole_text

_CONTENT = ("text", "image", "audio", "video", "document")


def generate_content(chunks: list[Fields]) -> Fields | None:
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
    candidate = {"content": {"parts": parts}, "finish_reason": latest(pieces).get("finishReason")}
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


def interaction(events: list[Fields]) -> Fields | None:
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
