"""Spans as calls. Each convention has one file, and one line in the table below."""

from fnmatch import fnmatchcase
from functools import lru_cache

from ..call import Call, add_reply, begin_call
from ..items import Request
from . import (
    adk,
    agent_framework,
    anthropic_client,
    botocore,
    crewai,
    dspy,
    facts,
    haystack,
    langfuse,
    litellm,
    llama_index,
    logfire,
    logfire_agents,
    mlflow,
    openinference,
    openlit,
    openllmetry,
    openllmetry_flattened,
    openllmetry_langchain,
    placeholders,
    pydantic_ai,
    semantic_kernel,
    semconv,
    smolagents,
    strands,
)
from .view import Reader, SpanView

# The first to know a span reads it, so a library comes before the convention that it builds on.
READERS = (
    crewai.READER,
    dspy.READER,
    llama_index.READER,
    smolagents.READER,
    openinference.READER,
    haystack.READER,
    mlflow.READER,
    langfuse.READER,
    litellm.READER,
    logfire.READER,
    logfire_agents.READER,
    pydantic_ai.READER,
    anthropic_client.READER,
    adk.READER,
    agent_framework.READER,
    botocore.READER,
    openlit.READER,
    semantic_kernel.READER,
    strands.READER,
    openllmetry.READER,
    openllmetry_langchain.READER,
    openllmetry_flattened.READER,
    semconv.READER,
)


@lru_cache(maxsize=1024)
def _readers_of(scope: str) -> tuple[Reader, ...]:
    """A library's own readers, with the conventions last. A scope that none names is known by its keys."""
    own = [reader for reader in READERS if any(fnmatchcase(scope, glob) for glob in reader.scopes)]
    return tuple(dict.fromkeys([*(own or (reader for reader in READERS if reader.travels)), semconv.READER]))


@lru_cache(maxsize=1024)
def _marks_of(scope: str, reader_scopes: tuple[str, ...]) -> tuple[str, ...]:
    """A library's placeholders. A convention that travels takes its own along."""
    globs = (glob for glob in placeholders.MARKS if glob in reader_scopes or fnmatchcase(scope, glob))
    return tuple(mark for glob in globs for mark in placeholders.MARKS[glob])


def reader_for(span: SpanView) -> Reader | None:
    """The reader of a model call; ``None`` for any other span."""
    for reader in _readers_of(span.scope):
        is_call = reader.is_call(span)
        if is_call is not None:
            return reader if is_call else None
    return None


def read_call(span: SpanView, reader: Reader) -> Call:
    span.marks = _marks_of(span.scope, reader.scopes if reader.travels else ())

    def request() -> Request | None:
        found = reader.request(span)
        if found is not None and not found.model:
            found.model = facts.text(span.attributes, facts.MODEL)
        return found

    call = begin_call(request)
    if not span.failed:
        add_reply(call, lambda: reader.reply(span))
    return call
