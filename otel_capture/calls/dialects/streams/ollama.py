"""The stream of Ollama's own chat API."""

from ...items.values import Fields, as_list, optional_fields
from .deltas import join, latest


def chat(chunks: list[Fields]) -> Fields | None:
    """Text comes in pieces, but each tool call comes whole."""
    if not any("done" in chunk and "message" in chunk for chunk in chunks):
        return None
    pieces = [optional_fields(chunk.get("message")) for chunk in chunks]
    calls = [call for piece in pieces for call in as_list(piece.get("tool_calls"))]
    message = join([{**piece, "tool_calls": None} for piece in pieces])
    return {**latest(chunks), "message": {**message, "tool_calls": calls}}
