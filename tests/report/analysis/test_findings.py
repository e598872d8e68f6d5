"""Each finding's cost, against the difference between the bills of an agent with the fault and without."""

from dataclasses import replace

import pytest

from tests.report.simulated import (
    CLAUDE,
    GPT,
    HAIKU,
    Block,
    Provider,
    converse,
    dense,
    one_shots,
    prose,
    shortened,
    window,
)

MODELS = pytest.mark.parametrize("model", [CLAUDE, GPT])
TRIMS = pytest.mark.parametrize("trim", [lambda history: history, window], ids=["appending", "window"])
FORTY = ("read", "search", *(f"idle_{number}" for number in range(38)))


@pytest.fixture
def finding(billed):
    """The faulty run's one finding of a kind, once its cost is seen to come true."""

    def check(kind, faulty, cured, name=None, within=0.05):
        findings = billed(faulty.spans, "--json").json["findings"]
        (found,) = (row for row in findings if row["kind"] == kind and name in (None, row["name"]))
        assert found["cost_usd"] == pytest.approx(faulty.bill - cured.bill, rel=within)
        assert found["meaning"] and found["cure"]
        costs = [row["cost_usd"] for row in findings]
        assert costs == sorted(costs, reverse=True)
        return found

    return check


@MODELS
@pytest.mark.parametrize("processes", [1, 3])
def test_a_healthy_agent_has_no_finding(billed, model, processes):
    provider = Provider(model, processes=processes)
    for name in "abc":
        converse(provider, name=name)
    assert billed(provider.spans, "--json").json["findings"] == []


@MODELS
@TRIMS
def test_unused_tools(finding, model, trim):
    faulty = converse(Provider(model), turns=10, tools=FORTY, trim=trim)
    found = finding("unused_tools", faulty, converse(Provider(model), turns=10, trim=trim))
    assert (set(found["tools"]), found["calls"]) == (set(FORTY[2:]), 10)


@MODELS
@TRIMS
@pytest.mark.parametrize("processes", [1, 3])
def test_repeated_text(finding, model, trim, processes):
    def run(remind):
        def output(turn, seed):
            return prose(2000, turn) + f"\n{prose(1500, 'reminder')}" * remind(turn)

        return converse(
            Provider(model, processes=processes if trim is not window else 1), output=output, trim=trim
        )

    # A window of four results always holds one first copy.
    finding(
        "repeated_text", run(lambda turn: True), run(lambda turn: turn % (4 if trim is window else 99) == 0)
    )


@MODELS
@TRIMS
@pytest.mark.parametrize("large", [prose(100_000, "log"), dense(20_000, "image")], ids=["prose", "base64"])
def test_large_result(finding, model, trim, large):
    def run(text):
        return converse(
            Provider(model), trim=trim, output=lambda turn, _: text if turn == 3 else prose(3000, turn)
        )

    found = finding("large_result", run(large), run(shortened(large, 2000)))
    assert (found["name"], found["calls"]) == ("search", 4 if trim is window else 8)


@MODELS
@pytest.mark.parametrize(
    ("tools", "chars", "limit"), [(("read", "search"), 33_000, 2000), (("read",) * 2, 5500, 600)]
)
def test_results_that_cost_much_are_a_finding_whatever_the_size_of_each(billed, model, tools, chars, limit):
    def run(most):
        def output(turn, _):
            return shortened(prose(chars, turn), most if tools[turn % 2] == "read" else None)

        return converse(Provider(model), tools=tools, output=output)

    findings = billed(run(None).spans, "--json").json["findings"]
    (found,) = (row for row in findings if row["name"] == "read")
    assert found["limit_tokens"] == limit and f"{limit:,} tokens" in found["cure"]
    assert found["cost_usd"] == pytest.approx(run(None).bill - run(limit).bill, rel=0.05)


def test_expired_is_worth_what_the_longer_lifetime_saves_and_names_the_setting(finding):
    faulty, cured = (
        converse(Provider(CLAUDE, lifetime=each), pauses=(5,) * 9 + (400,) * 2) for each in (300, 3600)
    )
    assert '"ttl": "1h"' in finding("miss", faulty, cured, "expired", within=0.001)["cure"]


def test_expired_is_no_finding_where_the_longer_lifetime_would_not_pay(billed):
    result = billed(converse(Provider(CLAUDE), pauses=(5, 400)).spans, "--json").json
    assert (result["findings"], [miss["cause"] for miss in result["misses"]]) == ([], ["expired"])


def test_expired_on_a_model_with_one_lifetime_says_how_soon_to_call(finding):
    found = finding("miss", converse(Provider(GPT), pauses=(5,) * 9 + (400,)), converse(Provider(GPT)))
    assert found["cure"] == "Call again within 5m."


@pytest.mark.parametrize("marker", ["end", "instructions"])
def test_a_marker_under_the_floor_names_the_floor(billed, finding, marker):
    def run(tokens, marker):
        provider = Provider(HAIKU, marker)
        rules = Block("instructions", shortened(prose(30_000, "rules"), tokens))
        for number in range(10):
            question = Block("user", prose(100, number))
            provider.send((), [rules, question], Block("model", prose(100, -number)), None)
        return provider

    found = finding("below_floor", run(3200, marker), run(4096, "instructions"))
    assert found["limit_tokens"] == 4096 and "4,096" in found["cure"]
    assert (
        f"{HAIKU} caches no prefix under 4,096 tokens" in billed(run(3200, marker).spans, "--details").prose
    )
    assert "4,096" not in billed(run(4200, "instructions").spans).out


def with_new_ids(history):
    return [replace(block, call_id=block.call_id and f"{block.call_id}n") for block in history]


@MODELS
@pytest.mark.parametrize("processes", [1, 2])
def test_new_ids_for_old_tool_calls_are_misses(billed, finding, model, processes):
    agent = {"turns": 6, "output": lambda turn, _: prose(6000, turn)}
    faulty = converse(Provider(model, processes=processes), trim=with_new_ids, **agent)
    found = finding("miss", faulty, converse(Provider(model), **agent), "rewritten")
    assert found["calls"] == 4
    result = billed(faulty.spans, "--fail-on", "miss")
    assert result.status == 1 and "No cache miss" not in result.out and "No rewrite" not in result.out


def test_a_parent_that_is_not_in_the_files_makes_no_miss(billed):
    provider = converse(Provider(CLAUDE, processes=2))
    provider.pipelines.pop(0)
    result = billed(provider.spans, "--json").json
    assert result["misses"] == []


@pytest.mark.parametrize(("shared", "marker"), [(False, None), (True, "instructions")])
def test_unread_writes(finding, shared, marker):
    faulty, cured = one_shots(Provider(CLAUDE), shared), one_shots(Provider(CLAUDE, marker), shared)
    assert finding("unread_writes", faulty, cured)["calls"] == 20


def test_unread_writes_are_found_beside_a_healthy_conversation(finding):
    faulty, cured = (converse(Provider(CLAUDE)) for _ in range(2))
    cured.marker = None
    finding("unread_writes", one_shots(faulty, False), one_shots(cured, False))


@pytest.mark.parametrize("pauses", [(), (5, 400)])
def test_lifetime_too_long(finding, pauses):
    faulty, cured = (converse(Provider(CLAUDE, lifetime=seconds), pauses=pauses) for seconds in (3600, 300))
    finding("lifetime_too_long", faulty, cured, within=0.001)


def test_a_long_lifetime_that_pays_is_no_finding(billed):
    provider = converse(Provider(CLAUDE, lifetime=3600), pauses=(5, 5, 5, 5, 400, 5, 5, 5, 400))
    assert billed(provider.spans, "--json").json["findings"] == []


@MODELS
@pytest.mark.parametrize("processes", [1, 2])
def test_repeated_request(finding, model, processes):
    faulty = converse(Provider(model, processes=processes), twice=True)
    assert finding("repeated_request", faulty, converse(Provider(model)))["calls"] == 12


@MODELS
def test_a_request_is_repeated_at_once_also_in_another_trace_and_with_no_id(finding, model):
    finding(
        "repeated_request", converse(Provider(model), twice=True, name=""), converse(Provider(model), name="")
    )


def test_the_same_question_from_two_users_is_no_repeated_request(billed):
    provider = Provider(GPT)
    for _ in range(3):
        provider.send(
            (), [Block("instructions", "Help."), Block("user", "Hello")], Block("model", "Hi"), None
        )
    assert billed(provider.spans, "--fail-on", "repeated_request").status == 0


@MODELS
def test_a_clock_in_the_instructions(finding, model):
    faulty = converse(Provider(model), instructions=lambda turn: f"{turn}\n{prose(6000, 'rules')}")
    assert finding("miss", faulty, converse(Provider(model)))["name"] == "rewritten"


def test_a_trim_that_pays_does_not_hide_the_cost_of_a_clock(finding):
    def run(instructions):
        provider = converse(Provider(GPT), turns=40, trim=window, name="trimmer")
        return converse(provider, instructions=instructions)

    finding(
        "miss", run(lambda turn: f"{turn}\n{prose(6000, 'other')}"), run(lambda turn: prose(6000, "other"))
    )


def test_a_window_costs_its_misses_less_what_it_saved(finding):
    finding("miss", converse(Provider(CLAUDE), trim=window), converse(Provider(CLAUDE)), "rewritten")


@TRIMS
@pytest.mark.parametrize(("marker", "cause"), [("instructions", "marker_misplaced"), (None, "not_enabled")])
def test_a_marker_saves_only_what_no_window_breaks(finding, trim, marker, cause):
    faulty, cured = (converse(Provider(CLAUDE, each), turns=7, trim=trim) for each in (marker, "end"))
    finding("miss", faulty, cured, cause)


@pytest.mark.parametrize("conversation", ["c", "another"])
def test_a_compaction_counts_its_summaries_where_they_share_its_conversation(billed, conversation):
    provider = Provider(CLAUDE)

    def compact(history):
        if len(history) < 12:
            return history
        summary = prose(6000, len(history[-1].text))
        transcript = Block("user", "\n".join(block.text for block in history))
        provider.send(
            (), [Block("instructions", "Summarise."), transcript], Block("model", summary), conversation
        )
        return [Block("user", summary), *history[-4:]]

    spans = converse(provider, trim=compact).spans
    (miss,) = billed(spans, "--json").json["misses"]
    if conversation == "c":
        assert miss["net_usd"] == pytest.approx(provider.bill - converse(Provider(CLAUDE)).bill, rel=0.1)
    note = "not counting the calls that wrote the summaries"
    assert (note in " ".join(billed(spans).out.split())) == (conversation != "c")
