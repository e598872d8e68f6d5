"""Read a model call from a span, whichever instrumentation library recorded it.

- A *reader* knows where one library puts the request and the reply. Each library has a file, and each
  reader a line in ``READERS``.
- A *scope* is the span's instrumentation scope name, which usually tells us the library.
- *The conventions* are OpenTelemetry's semantic conventions for GenAI: the ``gen_ai.*`` attributes.
- A *fact* is something known about a call apart from its content, such as its model or its token counts.
- A *placeholder* is text that a library writes instead of content, such as ``__REDACTED__``.

Read ``view.py`` first, then ``semconv.py``, which most readers build on. The entry points are ``reader_for``
and ``request_of`` below.

We keep these readers working, but add no new ones: the wire reads any library's calls. tests/matrix/README.md
compares what each library records with what was sent. An agent's span may list the tools that its run began
with. We do not use that list, because a call may have others.
"""

from fnmatch import fnmatchcase
from functools import lru_cache

from ..calls import facts
from ..calls.items import Request
from . import (
    adk,
    agent_framework,
    anthropic_client,
    botocore,
    crewai,
    dspy,
    haystack,
    langfuse,
    litellm,
    llama_index,
    logfire,
    mlflow,
    openinference,
    openlit,
    openllmetry,
    placeholders,
    pydantic_ai,
    semantic_kernel,
    semconv,
    smolagents,
    strands,
)
from .view import Reader, SpanView

# The first reader that recognises a span reads it. So put a library before the convention that it builds on.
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
    logfire.AGENTS_READER,
    pydantic_ai.READER,
    anthropic_client.READER,
    adk.READER,
    agent_framework.READER,
    botocore.READER,
    openlit.READER,
    semantic_kernel.READER,
    strands.READER,
    openllmetry.RESPONSES_READER,
    openllmetry.LANGCHAIN_READER,
    openllmetry.FLATTENED_READER,
    semconv.READER,
)


@lru_cache(maxsize=1024)
def _readers_of(scope: str) -> tuple[Reader, ...]:
    """Return the readers to try for a scope, ending with the reader of the conventions.

    If no reader names the scope, we try each one that can recognise a span without it (``Reader.travels``).
    """
    own = [reader for reader in READERS if any(fnmatchcase(scope, glob) for glob in reader.scopes)]
    return tuple(dict.fromkeys([*(own or (reader for reader in READERS if reader.travels)), semconv.READER]))


@lru_cache(maxsize=1024)
def _marks_of(scope: str, reader_scopes: tuple[str, ...]) -> tuple[str, ...]:
    """Return the placeholders to look for: those of the span's scope, and those of ``reader_scopes``."""
    globs = (glob for glob in placeholders.MARKS if glob in reader_scopes or fnmatchcase(scope, glob))
    return tuple(mark for glob in globs for mark in placeholders.MARKS[glob])


def reader_for(span: SpanView) -> Reader | None:
    """The reader of a model call; ``None`` for any other span."""
    for reader in _readers_of(span.scope):
        is_call = reader.is_call(span)
        if is_call is not None:
            return reader if is_call else None
    return None


def request_of(span: SpanView, reader: Reader) -> Request | None:
    span.marks = _marks_of(span.scope, reader.scopes if reader.travels else ())
    request = reader.request(span)
    if request is not None and not request.model:
        request.model = facts.text(span.attributes, facts.MODEL)
    return request
