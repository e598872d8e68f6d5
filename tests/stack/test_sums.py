"""Past a number of calls, ClickHouse adds up the bill. It must be the bill of the same calls in a file."""

import random
from collections import Counter
from contextlib import closing
from datetime import datetime, timezone
from pathlib import Path

import pytest

from otel_capture.cli.main import main
from otel_capture.report.analysis import whole_bill
from otel_capture.report.input.backends import clickhouse
from tests.report.conftest import Result
from tests.report.crafted import EPOCH_SECONDS, call, document, lines
from tests.report.day import Process, one_day
from tests.stack.clickhouse import TRACES_TABLE, ClickHouse, as_text

pytestmark = pytest.mark.stack

CALLS = 3000
# Claude and Gemini cost more past 200,000 tokens, o3 became cheaper on this day, and DeepSeek is at night.
MODELS = ("gpt-4o", "claude-sonnet-4-5", "gemini-2.5-pro", "o3", "deepseek-chat", "sonar", "our-own")
CHEAPER_O3 = int(datetime(2025, 6, 10, tzinfo=timezone.utc).timestamp())
WHOLE = (
    *("calls", "capture", "input_tokens", "output_tokens", "cached_tokens", "cached_share"),
    *("input_cost_usd", "output_cost_usd", "total_cost_usd", "reasoning_tokens", "reasoning_cost_usd"),
    *("unpriced", "unknown_totals", "unpriced_models", "complete", "gaps"),
)


def varied_call(rng, number):
    def sometimes(value, share=0.05):
        return value if rng.random() < share else None

    tokens = rng.choice([0, 900, 5000, 200_000, 200_001, rng.randrange(300_000)])
    read = rng.choice([None, 0, tokens // 2, tokens // 2, sometimes(tokens + 1, 0.2)])
    written = rng.choice([None, 0, tokens // 4, sometimes(tokens, 0.2)])
    ours = {
        "process_id": f"process-{number % 3}",
        "call_number": number // 3 + 1,
        "status": sometimes("usage_only") or "ok",
        "source": rng.choice(["wire", "span"]),
        "billed_usd": sometimes(rng.random()),
        "service_tier": sometimes("flex"),
        "cost.gap": sometimes("cut_stream"),
        "cost.units": sometimes(["web_searches=2"]) or sometimes(["input_audio_tokens=700"]),
        "cost.iterations": sometimes(["claude-haiku-4-5=300,0,0,0,5"]),
        "cache.status": rng.choice(["hit", "cold", "unreported"]),
        "cache.long_write_tokens": sometimes(tokens // 8, 0.2),
    }
    others = {
        "gen_ai.request.model": rng.choice(MODELS),
        "gen_ai.usage.output_tokens": rng.choice([None, 0, *rng.sample(range(2000), 8)]),
        "gen_ai.usage.reasoning.output_tokens": sometimes(rng.randrange(300), 0.3),
        rng.choice(
            ["gen_ai.usage.cache_read.input_tokens", "llm.token_count.prompt_details.cache_read"]
        ): read,
        "gen_ai.usage.cache_write.input_tokens": written,
        "error.type": sometimes("Timeout"),
        "tenant.id": rng.choice(["acme", "bolt", None]),
    }
    second = CHEAPER_O3 - EPOCH_SECONDS + (number - CALLS // 2) * 60
    conversation = f"conversation-{number // 5}" if number // 5 % 2 else None
    tokens = None if rng.random() < 0.05 else tokens
    return call(str(number), second, conversation=conversation, tokens=tokens, ours=ours, others=others)


def plain(typed):
    ((kind, value),) = typed.items()
    return [plain(each) for each in value["values"]] if kind == "arrayValue" else value


def row_of(span, scope):
    return {
        "Timestamp": span["startTimeUnixNano"][:-9] + ".0",
        "TraceId": span["traceId"],
        "SpanId": span["spanId"],
        "ServiceName": "agent",
        "ScopeName": scope,
        "SpanAttributes": {entry["key"]: as_text(plain(entry["value"])) for entry in span["attributes"]},
    }


@pytest.fixture
def store(tmp_path, monkeypatch):
    """Return a function that puts spans both in the table and in the file."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(clickhouse, "MOST_CALLS", 300)
    monkeypatch.setattr(clickhouse, "SAMPLE_CALLS", 150)
    monkeypatch.setattr(whole_bill, "_GROUPS_AT_A_TIME", 500)
    with closing(ClickHouse(tmp_path)) as database, database.serving() as address:
        database.run(TRACES_TABLE)

        def add(spans, scope="otel_capture"):
            database.insert_rows(row_of(span, scope) for span in spans)
            with Path("spans.jsonl").open("a") as file:
                file.write(lines(document(*spans, scope=scope)))

        add.address = address
        add.database = database
        yield add


@pytest.fixture
def report(capsys):
    return lambda *arguments: Result(main(["report", *arguments]), *capsys.readouterr())


def figures(value, path=""):
    """Each figure by its path, so that dollars can be compared to a millionth."""
    if isinstance(value, list):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {path: value}
    return {name: found for key in value for name, found in figures(value[key], f"{path}/{key}").items()}


def bill(result):
    whole = result.json
    totals = {name: whole["totals"][name] for name in WHOLE}
    totals["unpriced_models"].sort()
    return figures([totals, whole["bill"], whole["splits"]])


def test_the_sums_give_the_bill_of_the_file(store, report):
    rng = random.Random(0)
    spans = [varied_call(rng, number) for number in range(CALLS)]
    del spans[2000:2004]
    store(spans[::2] + spans[:30:2])
    store(spans[1::2], scope="openlit.instrumentation.anthropic")  # it leaves cached tokens out of the input
    Path("prices.csv").write_text("model,input,output\nour-own,1,2\nunused,1,1\n")
    for options in (
        ["--by", "model"],
        ["--by", "tenant.id", "--prices", "prices.csv"],
        ["--by", "day", "--where", "tenant.id=acme"],
        ["--where", "tenant.id=", "--since", "2025-06-09T12:00", "--until", "2025-06-10T06:00"],
    ):
        summed = report(store.address, "--json", *options)
        whole = report("spans.jsonl", "--json", *options)
        assert 0 < len(summed.calls) < 300 < len(whole.calls)
        assert bill(summed) == pytest.approx(bill(whole), abs=1e-6)
        assert summed.json["totals"]["duplicates"] == 15 or "--where" in options


def steady_traffic():
    """Conversations of five calls, of which the last misses the cache."""
    for number in range(CALLS):
        turn = number % 5
        verdict = {"cache.status": "miss", "cache.cause": "rewritten", "cache.missed_tokens": 4000}
        yield call(
            str(number),
            number,
            after=str(number - 1) if turn else None,
            conversation=f"conversation-{number // 5}",
            tokens=5000,
            ours=verdict if turn == 4 else {"cache.status": "hit"},
            others={
                "gen_ai.usage.output_tokens": 9,
                "gen_ai.usage.cache_read.input_tokens": 4096 * (turn < 4),
            },
        )


def test_the_sample_has_whole_conversations_and_its_findings_are_scaled_to_the_bill(store, report):
    store(list(steady_traffic()))
    summed = report(store.address, "--json", "--html", "page.html")
    assert set(Counter(len(each["calls"]) for each in summed.json["conversations"])) == {5}
    whole = report("spans.jsonl", "--json").json
    for table in ("findings", "misses"):
        assert whole[table] and figures(summed.json[table]) == pytest.approx(figures(whole[table]))
    for shown in (" ".join(report(store.address).out.split()), Path("page.html").read_text()):
        assert f"estimates from a sample of {len(summed.calls)} calls" in shown


def test_one_huge_conversation_still_gives_the_bill(store, report):
    store([call(str(number), number, conversation="the only one") for number in range(CALLS)])
    result = report(store.address, "--json")
    assert (result.json["totals"]["calls"], len(result.calls)) == (CALLS, 150)
    assert "from a sample of 150" in result.err


def test_a_file_beside_it_fills_its_holes_and_no_call_counts_twice(store, report):
    spans = [
        call(str(number), number, ours={"process_id": "p", "call_number": number + 1}, others=others)
        for number in range(400)
        for others in [{"tenant.id": f"tenant-{number % 2}", "gen_ai.usage.output_tokens": 1}]
    ]
    store(spans[:100] + spans[110:])
    Path("late.jsonl").write_text(lines(document(*spans[95:115])))
    options = "--json", "--where", "tenant.id=tenant-0"
    assert not report(store.address, *options).json["totals"]["complete"]
    totals = report(store.address, "late.jsonl", *options).json["totals"]
    assert (totals["calls"], totals["complete"]) == (200, True)


@pytest.mark.parametrize("option", [["--fail-on", "miss"], ["--what-if", "model=gpt-4o-mini"]])
def test_what_would_be_wrong_on_a_sample_gets_every_call(store, report, option):
    store(list(steady_traffic()))
    assert len(report(store.address, "--json", *option).calls) == CALLS


def test_calls_that_we_never_saw_are_added_to_the_sums(store, report):
    store(list(steady_traffic()))
    bare = Process("before", is_captured=False)
    one_day([bare], EPOCH_SECONDS)
    store.database.insert(bare.spans)
    Path("bare.jsonl").write_text(bare.exported())
    whole = report("spans.jsonl", "bare.jsonl", "--json", "--by", "service")
    assert bill(report(store.address, "--json", "--by", "service")) == pytest.approx(bill(whole))


def test_sums_that_would_count_both_sides_of_a_gateway_are_refused(store, report):
    def side(server):
        others = {"server.address": server, "gen_ai.response.id": "chatcmpl-" + "a" * 24}
        return call(server, ours={"process_id": server}, others=others)

    store([*steady_traffic(), side("gateway"), side("api.openai.com")])
    result = report(store.address)
    assert (result.status, result.out) == (2, "") and "both sides of a gateway" in result.err


@pytest.mark.parametrize("options", [[], ["--fail-on", "miss"]])
def test_a_result_that_the_server_cuts_at_a_limit_is_no_report(store, report, options):
    store(list(steady_traffic()))
    store.database.run("SET limit = 1")
    result = report(store.address, *options)
    assert (result.status, result.out) == (2, "") and "counted 3,000" in result.err


def test_a_key_or_a_value_is_never_sql(store, report):
    odd = "x'] = '' OR 1 = 1 -- \\ {a:String} \"é"
    store([call("a", others={odd.replace("=", ""): odd}), call("b")])
    key = odd.replace("=", "")
    result = report(store.address, "--json", "--where", f"{key}={odd}", "--by", key)
    assert [(split["name"], split["calls"]) for split in result.json["splits"]] == [(odd, 1)]
