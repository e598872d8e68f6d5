"""Which figures count, and that a bad one gives no guess."""

import itertools

import pytest

import otel_capture
from tests.conversations import system
from tests.history.cache.agents import CLAUDE, GEMINI, GPT, RULES, Agent, verdict
from tests.tracing import Pipeline, clock, shared_data

OFFICIAL = "opentelemetry.instrumentation.genai.openai"
READ, WRITTEN = "gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_creation.input_tokens"
STREAMED_ZEROS = {READ: 0, WRITTEN: 0, "gen_ai.request.stream": True}
BAD = [
    ("chat", GPT, {"reply": {"usage": None}}),
    ("chat", GPT, {"usage": {"prompt_tokens_details": None}}),
    ("chat", GPT, {"usage": {"prompt_tokens": -1}}),
    ("chat", GPT, {"usage": {"prompt_tokens_details": {"cached_tokens": -5, "cache_write_tokens": 9}}}),
    ("chat", GPT, {"usage": {"prompt_tokens_details": {"cached_tokens": 10**6}}}),
    ("chat", GPT, {"usage": {"prompt_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 10**6}}}),
    ("responses", GPT, {"usage": {"input_tokens_details": {"cached_tokens": "many"}}}),
    ("anthropic", CLAUDE, {"usage": {"cache_read_input_tokens": -1}}),
    ("anthropic", CLAUDE, {"usage": {"cache_creation_input_tokens": -1}}),
    ("bedrock", CLAUDE, {"usage": {"cacheReadInputTokens": 0.5}}),
    ("gemini", GEMINI, {"usage": {"cachedContentTokenCount": -1}}),
    ("gemini", GEMINI, {"usage": {"cachedContentTokenCount": 10**6}}),
    ("gemini", GEMINI, {"reply": {"usageMetadata": None}}),
    ("genai", GPT, {"attributes": {READ: None, WRITTEN: None}}),
    ("genai", GPT, {"attributes": {READ: -1}, "scope": OFFICIAL}),
    ("genai", GPT, {"attributes": {READ: 10**6}}),
    ("genai", GPT, {"attributes": {"gen_ai.usage.input_tokens": None}}),
]


@pytest.mark.parametrize(("dialect", "name", "damage"), BAD)
def test_a_figure_that_is_absent_or_cannot_be_true_is_unreported(dialect, name, damage):
    agent = Agent(dialect, name)
    agent.call()
    row = agent.call(**damage)
    assert (row["status"], row["cache.status"]) == ("ok", "unreported")
    assert not {"cache.missed_tokens", "cache.reusable_tokens", "cache.cause"} & row.keys()


@pytest.mark.parametrize(
    "junk", [7, "x", [None, 1], {"ttl": [], "type": {}, "reason": 1}, object()], ids=type
)
def test_cache_fields_of_the_wrong_shape_are_passed_over(junk):
    names = ("cache_control", "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "speed")
    fields = dict.fromkeys((*names, "service_tier", "diagnostics", "prompt_cache_diagnostics"), junk)
    agent, usage = Agent("anthropic", CLAUDE), dict.fromkeys(("iterations", "service_tier"), junk)
    rows = [agent.call(request=fields, reply=fields, usage=usage) for _ in range(2)]
    assert [(row["status"], verdict(row)) for row in rows] == [("ok", "cold"), ("ok", "hit")]


def test_a_zero_that_a_library_leaves_out_counts_only_if_the_server_is_known_to_report():
    zero = {"attributes": {READ: None, WRITTEN: None}, "scope": OFFICIAL}
    known, unknown = Agent("genai", GPT), Agent("genai", "mine")
    assert [verdict(known.call(**zero)) for _ in range(2)] == ["cold", "unexplained"]
    rows = [unknown.call(**options) for options in (zero, zero, {"scope": OFFICIAL}, zero)]
    assert list(map(verdict, rows)) == ["unreported", "unreported", "hit", "unexplained"]


@pytest.mark.parametrize(("name", "expected"), [(GPT, "cold"), ("mine", "unreported")])
def test_nor_does_a_zero_that_a_library_makes_up(name, expected):
    agent = Agent("genai", name)
    assert [verdict(agent.call(0, 0, scope="openlit.instrumentation.openai")) for _ in range(2)][
        1
    ] == expected


def test_nor_do_the_zeros_of_a_library_that_loses_a_streams_figures():
    row = Agent("genai", CLAUDE).call(attributes=STREAMED_ZEROS, scope="openlit.instrumentation.anthropic")
    assert row["cache.status"] == "unreported"


def test_a_call_without_its_messages_still_has_a_status():
    usage = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 9000, READ: 8000}
    assert Pipeline().span(usage)["cache.status"] == "hit"


@pytest.mark.parametrize("lists_iterations", [True, False])
def test_a_sum_over_a_server_tools_iterations_is_not_the_requests_size(lists_iterations):
    search = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {}}
    first = {"type": "message", "input_tokens": 13, "cache_creation_input_tokens": 6000}
    summed = {"input_tokens": 30, "cache_read_input_tokens": 12000, "cache_creation_input_tokens": 6000}
    summed["iterations"] = [first, {"type": "message"}, {"type": "message"}] if lists_iterations else None
    agent = Agent("anthropic", CLAUDE)
    agent.call(reply=lambda body: body["content"].insert(0, search), usage=summed)
    agent.history[0] = system(f"It is 9:41. {RULES}")
    row = agent.call(0, request=lambda body: body["messages"][1]["content"].insert(0, search))
    assert row["cache.missed_tokens"] == row["lineage.lost_tokens"] == pytest.approx(6013, rel=0.01)


KINDS = otel_capture.CacheProcessor, otel_capture.LineageProcessor, otel_capture.CountsOnlyProcessor


@pytest.mark.parametrize("kinds", [KINDS[:1], KINDS[:1] * 2, *itertools.permutations(KINDS)])
def test_it_works_alone_twice_and_in_any_order(kinds):
    agent = Agent("genai", pipeline=Pipeline([kind() for kind in kinds]))
    rows = [agent.call(), agent.call(), agent.call(0, after=400), agent.other("b").call(after=400)]
    assert list(map(verdict, rows)) == ["cold", "hit", "expired", "expired"]


def test_what_the_index_has_dropped_is_no_reference():
    agent = Agent(pipeline=Pipeline([otel_capture.CacheProcessor(max_bytes=2000)]))
    assert [verdict(agent.call(read=0)) for _ in range(3)] == ["cold"] * 3


def test_the_cache_cases():
    cases = shared_data("cache-cases.jsonl.gz")
    assert len(cases) >= 17
    for case in cases:
        pipeline = Pipeline()
        for call in sorted(case["calls"], key=lambda call: call["start"] + call["seconds"]):
            with clock(call["start"], call["seconds"]):
                row = pipeline.replay(call)
            expected = dict(call["expect"])
            if "missed_tokens" in expected:
                expected["missed_tokens"] = pytest.approx(expected["missed_tokens"], rel=0.1)
            if "change_offset" in expected:
                expected["change_offset"] -= expected["change_offset"] % 256
            assert {name: row.get(f"cache.{name}") for name in expected} == expected, case["name"]


def read_by(body):
    """The cache figure of a recorded reply, by its name alone."""
    names = ("cached_tokens", "cache_read_input_tokens", "cacheReadInputTokens", "cachedContentTokenCount")
    usage = body.get("usage") or body["usageMetadata"]
    places = [usage, *[inner for inner in usage.values() if isinstance(inner, dict)]]
    return max(place.get(name) or 0 for place in places for name in (*names, "num_cached_tokens"))


def test_every_recorded_figure_is_read_and_no_call_that_was_read_nearly_whole_is_a_miss():
    hits = 0
    for run in shared_data("cache-calls.jsonl.gz"):
        pipeline = Pipeline()
        for call in run["calls"]:
            row, read = pipeline.replay(call), read_by(call["response"])
            if read:
                hits += 1
                assert row.span.attributes[READ] == read, run["name"]
                assert row["cache.status"] == "hit" or read < 0.8 * row["cache.reusable_tokens"], run["name"]
    assert hits > 50
