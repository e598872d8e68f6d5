"""All but the content is as it is without otel-capture."""

import json
import re
from collections import Counter
from typing import Any

from tests.matrix import conversation as said
from tests.matrix import runs
from tests.matrix.calls import finished_spans, spans_of
from tests.matrix.cases import VARIANTS, each
from tests.matrix.running import Run
from tests.matrix.setups import MODEL_SETUPS, SETUPS

WITH_AND_WITHOUT_THE_WIRE = [(name, kind) for name in SETUPS for kind in (runs.WIRE, runs.CAPTURED)]


@each("name kind", WITH_AND_WITHOUT_THE_WIRE)
def test_the_provider_gets_the_same_requests(name: str, kind: str) -> None:
    bare, captured = runs.result(name, runs.BARE), runs.result(name, kind)
    assert captured.exchanges == bare.exchanges
    if name in MODEL_SETUPS:
        assert {len(captured.exchanges[play]) for play in SETUPS[name].plays("plain", "streamed")} == {3}


# What dashboards are built on, told by the words in a key and not by the allow-list.
_FACT = re.compile(
    r"(?<!metadata)\.(usage|token_count|cost)|(usage|cost)_details|\.model(_name|\.name)?$"
    r"|(session|conversation)\.id|tool\.name|(error|exception)\.type|observation\.level|tokenUsage"
)
_RAW_BODIES = "raw_gen_ai_request"  # LiteLLM's copy
# Agent Framework's conversation id is that of the previous response, and goes under that key. Semantic
# Kernel's `error.type` is a class as Python prints it, which is too long for a name; `exception.type` stays.
_NO_FACTS = ("resp_", "<class 'semantic_kernel.")
_UUID = re.compile(r"\w{8}(-\w{4}){3}-\w{12}")


def facts(run: Run) -> Counter[tuple[str, str]]:
    found: Counter[tuple[str, str]] = Counter()
    for span in finished_spans(run):
        fields = [*span.attributes.items(), *(pair for _, event in span.events for pair in event.items())]
        for key, value in fields:
            if _FACT.search(key) and span.name != _RAW_BODIES and not str(value).startswith(_NO_FACTS):
                is_json = isinstance(value, str) and value.startswith("{")
                found[key, _UUID.sub("", repr(re.findall(r"\d[\d.]*", value) if is_json else value))] += 1
    return found


@each("name", MODEL_SETUPS)
def test_usage_cost_models_sessions_tools_and_errors_still_arrive(name: str) -> None:
    bare, captured = facts(runs.result(name, runs.BARE)), facts(runs.result(name, runs.CAPTURED))
    assert not bare - captured
    values = json.dumps([value for _, value in captured])
    assert str(said.INPUT_TOKENS) in values
    assert any(model in values for model in (said.OPENAI_MODEL, said.ANTHROPIC_MODEL, said.GEMINI_MODEL))
    assert any(span.failed for span in finished_spans(runs.result(name, runs.CAPTURED)))


@each("name", [name for name in SETUPS if SETUPS[name].tool_spans])
def test_a_tool_span_keeps_its_name(name: str) -> None:
    spans = spans_of(runs.result(name, runs.CAPTURED), SETUPS[name].plays("plain")[0])
    names = [
        [s.name, *(value for key, value in s.attributes.items() if key.endswith("tool.name"))] for s in spans
    ]
    assert sum(said.TOOL_NAME in found for found in names) == 3


@each("name", SETUPS)
def test_every_span_arrives_with_its_name_timing_and_outcome(name: str) -> None:
    def shape(kind: str) -> Counter[Any]:
        spans = finished_spans(runs.result(name, kind))
        return Counter((span.failed, span.end > span.start, len(span.events)) for span in spans)

    def names(kind: str) -> Counter[str]:
        """Those that are sure to stay: short, and without content."""
        spans = finished_spans(runs.result(name, kind))
        return Counter(
            _UUID.sub("", s.name) for s in spans if len(s.name) <= 64 and said.MARKER not in s.name
        )

    assert shape(runs.CAPTURED) == shape(runs.BARE)
    assert not names(runs.BARE) - names(runs.CAPTURED)


@each("name kind", WITH_AND_WITHOUT_THE_WIRE)
def test_the_applications_own_spans_are_unchanged(name: str, kind: str) -> None:
    def own(kind: str) -> list[Any]:
        spans = [span for span in finished_spans(runs.result(name, kind)) if span.scope == "shop"]
        # Logfire sums metrics on them, and so ours too.
        unsummed = {"logfire.metrics": None}
        return [(s.name, s.attributes | unsummed, s.events, s.links, s.failed) for s in spans]

    assert own(kind) == own(runs.BARE)
    assert [span[0] for span in own(kind)] == SETUPS[name].plays()
    assert all(
        ("shop.refused" in attributes) == play.endswith("refused") for play, attributes, *_ in own(kind)
    )


@each("name variant", VARIANTS)
def test_they_are_filtered_only_where_a_library_writes_on_them(name: str, variant: str) -> None:
    own = [span for span in finished_spans(runs.result(name, variant)) if span.scope == "shop"]
    assert all("shop.note" in span.attributes for span in own) == (variant != "on-the-applications-span")
