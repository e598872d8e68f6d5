"""The report's dollars, against the bills of a simulated provider that shares no code with it."""

import random
import sys
from pathlib import Path

import pytest

from tests.history.cache.agents import CLAUDE, GPT, Agent, prose
from tests.report.crafted import call, document, lines, recorded
from tests.report.test_real_spans import exported
from tests.tracing import Pipeline, clock

# Dollars for a million tokens: plain, read, written, written for an hour.
PRICES = {CLAUDE: (3, 0.3, 3.75, 6), GPT: (2.5, 1.25, 2.5, "")}
PRICE_FILE = "model,input,cache_read,cache_write,long_cache_write\n" + "".join(
    f"{model},{','.join(map(str, prices))}\n" for model, prices in PRICES.items()
)


@pytest.fixture
def priced(report):
    def run(spans, *options):
        Path("prices.csv").write_text(PRICE_FILE)
        return report(spans, "--prices", "prices.csv", *options)

    return run


class Provider:
    """Simulates a provider that caches prefixes of whole messages, and adds up its bill.

    It counts a word as a token, so the report cannot get the tokens exactly right from the characters.
    """

    def __init__(self, model, lifetime=300, processes=1):
        self.model, self.lifetime, self.bill = model, lifetime, 0
        self.pipelines = [Pipeline() for _ in range(processes)]
        self.last_used, self.calls = {}, 0

    def send(self, messages, reply, now):
        sizes = [4 + len(message["content"].split()) for message in messages]
        prefixes = [str(messages[:end]) for end in range(1, len(messages) + 1)]
        kept = sum(now - self.last_used.get(prefix, -1e9) <= self.lifetime for prefix in prefixes)
        self.last_used |= dict.fromkeys(prefixes, now)
        read, rest = sum(sizes[:kept]), sum(sizes[kept:])
        _, read_price, write_price, long_price = PRICES[self.model]
        self.bill += (read * read_price + rest * (long_price if self.lifetime > 300 else write_price)) / 1e6
        details = {"cached_tokens": read} | ({"cache_write_tokens": rest} if self.model == CLAUDE else {})
        usage = {"prompt_tokens": read + rest, "completion_tokens": 12, "prompt_tokens_details": details}
        response = {"object": "chat.completion", "choices": [{"message": reply}], "usage": usage}
        pipeline, self.calls = self.pipelines[self.calls % len(self.pipelines)], self.calls + 1
        with clock(now):
            pipeline.call({"model": self.model, "messages": messages}, response, "c")

    def converse(self, trim=lambda history: history, pauses=(5,) * 24):
        rng, now, history = random.Random(1), 0, [{"role": "user", "content": "Take stock."}]
        for turn, pause in enumerate(pauses):
            now += pause
            reply, history = {"role": "assistant", "content": f"Next is shelf {turn}."}, trim(history)
            self.send([{"role": "system", "content": prose(2000, "rules")}, *history], reply, now)
            history = [*history, reply, {"role": "user", "content": prose(rng.randint(300, 1500), turn)}]
        return self

    @property
    def spans(self):
        return exported(*self.pipelines)


def clear_old_results(history):
    if sum(len(message["content"]) > 100 for message in history) < 6:
        return history
    old = [each | {"content": "[cleared]"} if len(each["content"]) > 100 else each for each in history[:-3]]
    return old + history[-3:]


TRIMS = {
    "a sliding window": lambda history: history[:1] + history[1:][-8:],
    "large steps": lambda history: history[:1] + history[-4:] if len(history) > 14 else history,
    "a summary": lambda history: (
        [{"role": "user", "content": prose(200, str(history))}, *history[-4:]]
        if len(history) > 14
        else history
    ),
    "cleared results": clear_old_results,
}


@pytest.mark.parametrize("model", PRICES)
@pytest.mark.parametrize("trim", TRIMS)
def test_the_net_of_trimming_is_within_3_percent_of_the_difference_between_the_bills(priced, model, trim):
    whole, trimmed = Provider(model).converse(), Provider(model).converse(TRIMS[trim])
    result = priced(trimmed.spans, "--json").json
    totals = result["totals"]
    net = totals["miss_cost_usd"] - totals["saved_usd"]
    assert totals["input_cost_usd"] == pytest.approx(trimmed.bill)
    assert net == pytest.approx(trimmed.bill - whole.bill, rel=0.03)
    # After a deep trim, so few tokens may be billed again that the call does not count as a miss.
    assert [miss["net_usd"] for miss in result["misses"]] in ([], [pytest.approx(net)])


@pytest.mark.parametrize("model", PRICES)
def test_where_the_cache_has_expired_a_trim_saves_the_price_of_writing(priced, model):
    # The eighth call trims. The three after it find the cache expired, and write their whole input again.
    pauses = (*[5] * 8, *[400] * 3)
    whole = Provider(model).converse(pauses=pauses)
    trimmed = Provider(model).converse(TRIMS["large steps"], pauses)
    result = priced(trimmed.spans, "--json").json
    assert [(miss["cause"], miss["calls"]) for miss in result["misses"]] == [("expired", 3)]
    assert result["totals"]["saved_usd"] == pytest.approx(whole.bill - trimmed.bill, rel=0.03)


def test_results_cleared_across_processes_have_about_the_same_net(priced):
    whole, trimmed = Provider(CLAUDE).converse(), Provider(CLAUDE, processes=3).converse(clear_old_results)
    totals = priced(trimmed.spans, "--json").json["totals"]
    assert totals["miss_cost_usd"] - totals["saved_usd"] == pytest.approx(trimmed.bill - whole.bill, rel=0.03)


@pytest.mark.parametrize("processes", [1, 3])
@pytest.mark.parametrize(
    ("pauses", "word"), [((5, 400, 400, 5, 400), "saved"), ((5, 400, *[5] * 12), "cost"), ((5, 4000), "cost")]
)
@pytest.mark.usefixtures("wide")
def test_the_longer_lifetime_is_worth_the_difference_between_the_bills(priced, pauses, word, processes):
    short = Provider(CLAUDE, processes=processes).converse(pauses=pauses)
    long = Provider(CLAUDE, lifetime=3600).converse(pauses=pauses)
    (miss,) = priced(short.spans, "--json").json["misses"]
    assert (miss["cause"], miss["calls"]) == ("expired", sum(pause > 300 for pause in pauses))
    assert miss["long_lifetime_saved_usd"] == pytest.approx(short.bill - long.bill)
    assert f"The longer lifetime would have {word} $" in priced(short.spans, "--details").out


def test_calls_in_turn_on_three_processes_are_not_blamed_for_each_process_own_pause(priced):
    provider = Provider(CLAUDE, processes=3).converse(pauses=(200,) * 9)
    result = priced(provider.spans, "--json", "--fail-on", "miss")
    assert (result.status, result.json["totals"]["cache"]["hit"]) == (0, 8)


@pytest.mark.parametrize(
    ("reads", "extras", "cause"),
    [
        ((0, 0), {}, "not_enabled"),
        ((0, None), {"attributes": {"server.address": "b"}}, "server_changed"),
        ((0, None), {}, "unexplained"),
    ],
)
def test_a_miss_across_processes_gets_the_cause_that_one_process_would_give(priced, reads, extras, cause):
    def run(pipelines):
        agent = Agent("anthropic", CLAUDE, pipelines[0])
        agent.call(*reads, attributes={"server.address": "a"})
        agent.pipeline = pipelines[-1]
        agent.call(*reads, **extras)
        return priced(exported(*pipelines), "--json", "--fail-on", cause)

    alone, apart = run([Pipeline()]), run([Pipeline(), Pipeline()])
    assert (apart.status, apart.calls[1]["link"], apart.calls[1]["cache_cause"]) == (1, "joined", cause)
    assert apart.json["misses"] == alone.json["misses"]


@pytest.mark.parametrize("status", ["hit", "unreported"])
def test_a_joined_call_whose_span_lacks_the_figures_keeps_its_verdict(priced, status):
    read = {"gen_ai.usage.cache_read.input_tokens": None if status == "hit" else 0}
    child = call("b", 1, after="a", tokens=9100, ours={"cache.status": status}, others=read)
    record = priced(lines(document(call("a", tokens=9000), child)), "--json")["b"]
    assert (record["link"], record["cache_status"]) == ("joined", status)
    assert (record["cost_usd"] is None) == (status == "hit")


def missed(name, model, tokens, cause="unexplained", written=None, long=None, **others):
    verdict = {"status": "miss", "cause": cause, "missed_tokens": tokens, "long_write_tokens": long}
    usage = {"gen_ai.usage.cache_read.input_tokens": 1000, "gen_ai.usage.cache_write.input_tokens": written}
    ours = {f"cache.{key}": value for key, value in verdict.items()}
    return call(name, tokens=10_000, ours=ours, others={"gen_ai.request.model": model} | usage | others)


@pytest.mark.parametrize(
    ("written", "long", "miss_cost", "cost"),
    [
        (0, None, 5000 * 2.7, 300 + 9000 * 3),
        (9000, None, 5000 * 3.45, 300 + 9000 * 3.75),
        (9000, 9000, 5000 * 5.7, 300 + 9000 * 6),
        (3000, 1000, 5700 + 2000 * 3.45 + 2000 * 2.7, 300 + 6000 + 2000 * 3.75 + 6000 * 3),
    ],
)
def test_a_miss_costs_what_it_was_billed_less_the_price_of_reading(priced, written, long, miss_cost, cost):
    record = priced(lines(document(missed("a", CLAUDE, 5000, written=written, long=long))), "--json")["a"]
    assert (record["miss_cost_usd"], record["cost_usd"]) == pytest.approx((miss_cost / 1e6, cost / 1e6))


def test_causes_rank_by_cost_and_without_a_price_by_tokens(priced, report, monkeypatch):
    monkeypatch.setitem(sys.modules, "genai_prices", None)
    spans = lines(
        document(
            missed("a", GPT, 3000, "expired"),
            missed("b", CLAUDE, 2000, "lookback"),
            missed("c", "mine", 9000, "concurrent"),
        )
    )
    result = priced(spans, "--json").json
    assert [(miss["cause"], miss["cost_usd"]) for miss in result["misses"]] == [
        ("lookback", 0.0054),
        ("expired", 0.00375),
        ("concurrent", None),
    ]
    assert result["totals"]["unpriced"] == 1
    assert "Input cost at least $0.0511 for 30,000 tokens, 10% read from" in priced(spans, "--details").out
    result = report(spans, "--json").json
    assert [miss["missed_tokens"] for miss in result["misses"]] == [9000, 3000, 2000]
    totals = result["totals"]
    assert {totals["input_cost_usd"], totals["miss_cost_usd"], result["misses"][0]["cost_usd"]} == {None}


@pytest.mark.usefixtures("wide")
def test_a_rewrite_that_the_provider_hit_anyway_is_harmless(priced):
    hit = {"cache.status": "hit", "cache.missed_tokens": 0, "cache.reusable_tokens": 1000}
    read = {"gen_ai.usage.cache_read.input_tokens": 990}
    rewrite = call("b", 1, ours=recorded("a", "instructions_changed", lost=10) | hit, others=read)
    spans = lines(document(call("a"), rewrite))
    result = priced(spans, "--json", "--fail-on", "miss")
    assert (result.status, result["b"]["harmless"], result.json["misses"]) == (0, True, [])
    assert "instructions_changed" not in priced(spans).out
    out = priced(spans, "--details").out
    assert "Harmless: the provider read from its cache anyway." in out and "Move what varies" not in out


def test_input_that_leaves_out_the_cached_tokens_is_made_whole(report):
    usage = {"gen_ai.usage.cache_read_input_tokens": 300, "gen_ai.usage.cache_creation_input_tokens": 200}
    spans = lines(document(call("a", others=usage), scope="opentelemetry.instrumentation.botocore.bedrock"))
    record = report(spans, "--json")["a"]
    assert (record["input_tokens"], record["cached_tokens"], record["written_tokens"]) == (1500, 300, 200)
