"""No content reaches the backend with otel-capture, and without it some does."""

import re
import struct
from typing import Any

from tests.matrix import conversation as said
from tests.matrix import runs
from tests.matrix.calls import spans_of
from tests.matrix.cases import CELLS, RUNS, each
from tests.matrix.receiver import Span
from tests.matrix.running import Run
from tests.matrix.setups import MODEL_SETUPS, SETUPS


def markers(sent: bytes, spans: list[Span]) -> set[str]:
    """Return the kinds of content that are anywhere in the bytes, or a number on the spans."""
    found = {match.decode() for match in re.findall(said.MARKER.encode() + rb"_([a-z]*)", sent)}
    values = [value for span in spans for value in span.attributes.values()]
    if said.ORDER_NUMBER in values or re.search(rb"(?<![\d.])%d(?!\d)" % said.ORDER_NUMBER, sent):
        found.add("number")
    if str(said.VECTOR[0]).encode() in sent or struct.pack("<d", said.VECTOR[0]) in sent:
        found.add("vector")
    if said.IMAGE[:64].encode() in sent or bytes(range(64)) in sent:
        found.add("image")
    return found


def exported(run: Run) -> set[str]:
    return markers(b"".join(run.backend.bodies), run.backend.spans)


def has_marker(found: str, *places: object) -> bool:
    return f"{said.MARKER}_{found}" in repr(places)


@each("name kind", RUNS)
def test_no_content_reaches_the_backend(name: str, kind: str) -> None:
    run = runs.result(name, kind)
    assert run.backend.spans
    assert exported(run) == set()
    assert "otel_capture" not in run.stderr or kind in SETUPS[name].variants  # as in a hint or a traceback
    assert "holds prose" not in run.stderr


@each("name api", CELLS)
def test_without_otel_capture_content_does_reach_it(name: str, api: str) -> None:
    bare = runs.result(name, runs.BARE)
    for act, marker in [("plain", "question"), ("plain", "answer"), ("refused", "refused")]:
        if f"{api}.{act}" in SETUPS[name].no_span:
            continue
        spans = spans_of(bare, f"{api}.{act}")
        ids = {span.span_id for span in spans}
        assert has_marker(marker, spans, [record for record in bare.backend.logs if record.span_id in ids])
        assert marker in exported(bare)


@each("name", [name for name in SETUPS if name not in MODEL_SETUPS])
def test_without_otel_capture_an_mcp_error_reaches_it(name: str) -> None:
    assert has_marker("refused", spans_of(runs.result(name, runs.BARE), "mcp.refused"))


@each("name", [name for name in SETUPS if "logfire" in name])
def test_logfire_still_sends_its_pending_spans(name: str) -> None:
    def pending(kind: str) -> list[Any]:
        spans = runs.result(name, kind).backend.spans
        return [
            s for s in spans if s.attributes.get("logfire.span_type") == "pending_span" and s.scope != "shop"
        ]

    assert pending(runs.CAPTURED)
    if name == "logfire":  # the others start their spans without content
        assert said.MARKER in repr(pending(runs.BARE))


def unguarded(name: str) -> str:
    return f"{SETUPS[name].apis[0]}.unguarded"


@each("name", SETUPS)
def test_every_span_holds_for_a_library_that_we_have_never_met(name: str) -> None:
    run = runs.result(name, runs.STRANGER)
    switch = min(span.start for span in run.backend.spans if span.name == unguarded(name))
    spans = [span for span in run.backend.spans if span.start < switch]
    assert any(span.scope != "shop" for span in spans)
    assert markers(repr(spans).encode(), spans) == set()
    assert "holds prose" not in run.stderr.partition(unguarded(name))[0]


@each("name", MODEL_SETUPS)
def test_without_every_span_its_conversation_gets_the_warning(name: str) -> None:
    run = runs.result(name, runs.STRANGER)
    leaking = {span.scope for span in spans_of(run, unguarded(name)) if has_marker("history", span)}
    warned = set(re.findall(r"of the scope '(.*)' holds prose", run.stderr))
    assert leaking <= warned
    assert not any(said.MARKER in line for line in run.stderr.splitlines() if "holds prose" in line)
    # The library is a stranger indeed: what it puts on spans without us, it does now.
    bare = spans_of(runs.result(name, runs.BARE), SETUPS[name].plays("plain")[0])
    assert bool(leaking) == has_marker("history", bare)
