"""What fills a request, as counts and lists of tools."""

import json
import random

import pytest

from otel_capture.calls.digests import contents
from otel_capture.calls.digests.memo import Memo
from otel_capture.privacy.recognition import is_prose
from otel_capture.privacy.scrub import is_allowed
from otel_capture.processors.span_file import otlp_line
from tests.conversations import CHAT, DIALECTS, model, result, system, tool, user
from tests.tracing import Pipeline

TOOLS = (tool("read"), tool("search"), tool("idle"))


def send(says, reply=None, tools=TOOLS, pipeline=None, dialect=CHAT):
    request = {"model": "m", **dialect.request(says, tools)}
    return (pipeline or Pipeline()).call(request, dialect.reply(reply or model("Done.")), "c")


def sized(chars):
    """A payload whose JSON has this many characters."""
    return {"r": "x" * (chars - 8)}


def lines(seed, count, chars=49):
    rng = random.Random(seed)
    return ["".join(rng.choices("abcdefgh ", k=chars or rng.randint(0, 120))) for _ in range(count)]


def repeated(*texts):
    return send([user("\n".join(text)) for text in texts])["count.repeated_chars"]


@pytest.mark.parametrize("name", ["chat", "responses", "anthropic", "bedrock"])
def test_results_count_under_the_tool_of_their_call_in_whatever_order_they_come(name):
    says = [
        user("Go"),
        model("Hm", ("a", "read", {}), ("b", "search", {})),
        result("b", sized(12_000)),
        result("a", sized(25)),
        model("", ("c", "read", {})),
        result("c", sized(10)),
    ]
    row = send(says, model("", ("d", "search", {}), ("e", "search", {})), dialect=DIALECTS[name])
    assert set(row["tools.results"]) == {"read=35", "search=12000"}
    assert row["tools.large_results"] == ("search=12000",)
    assert row["tools.called"] == ("search",)
    assert (row["count.model_chars"], row["count.largest_item_chars"]) == (8, 12_000)
    sizes = dict(entry.split("=") for entry in row["tools.definitions"])
    assert list(sizes) == ["read", "search", "idle"]
    assert sum(map(int, sizes.values())) == row["count.tool_definition_chars"]


def test_calls_without_ids_are_answered_in_order():
    says = [
        user("Go"),
        model("", ("", "read", {}), ("", "search", {})),
        result("", sized(20)),
        result("", sized(30)),
    ]
    assert send(says)["tools.results"] == ("read=20", "search=30")


@pytest.mark.parametrize("name", ["SECRET_made_up", "SECRET with spaces", "SECRET" * 30])
def test_a_name_that_is_made_up_or_is_no_name_stays_off_the_span(name):
    tools = TOOLS if name == "SECRET_made_up" else (*TOOLS, tool(name))
    says = [user("Go"), model("", ("a", name, {})), result("a", sized(20_000))]
    row = send(says, model("", ("b", name, {})), tools)
    assert "SECRET" not in json.dumps(dict(row.span.attributes))
    assert row["tools.large_results"] == ("=20000",)


def test_deferred_tools_and_a_servers_own_are_not_listed():
    tools = [
        {"name": "read", "input_schema": {}},
        {"name": "later", "input_schema": {}, "defer_loading": True},
        {"name": "web_search", "type": "web_search_20250305"},
    ]
    row = Pipeline().call({"system": "Hi", "messages": [], "tools": tools}, None)
    assert [entry.partition("=")[0] for entry in row["tools.definitions"]] == ["read"]


def test_200_tools_add_under_a_kilobyte_to_the_mean_span_and_pass_as_names():
    tools = [tool(f"mcp__github__operation_{number}") for number in range(200)]
    pipeline, says, rows = Pipeline(), [user("Go")], []
    for number in range(60):
        reply = model("", (f"c{number}", f"mcp__github__operation_{number % 5}", {}))
        rows.append(send(says, reply, tools, pipeline))
        says += [reply, result(f"c{number}", f"Result {number}")]
    assert [number for number, row in enumerate(rows) if "tools.definitions" in row] == [0, 50]
    listed = "otel_capture.tools.definitions", rows[0]["tools.definitions"]
    assert len(listed[1]) == 200 and is_allowed(*listed) and not is_prose(*listed)
    new = ("tools.", "model_chars", "tool_definition_chars", "largest_item_chars", "repeated_chars")
    added = [
        json.dumps(entry, separators=(",", ":"))
        for row in rows
        for entry in json.loads(otlp_line(row.span))["resourceSpans"][0]["scopeSpans"][0]["spans"][0][
            "attributes"
        ]
        if any(part in entry["key"] for part in new)
    ]
    assert 500 < len("".join(added)) / len(rows) < 1024


def test_other_tools_are_listed_again():
    pipeline, says = Pipeline(), [user("Go"), model("Done."), user("More")]
    send(says[:1], pipeline=pipeline)
    assert len(send(says, tools=TOOLS[:2], pipeline=pipeline)["tools.definitions"]) == 2


def test_a_run_of_lines_is_repeated_from_500_characters_on_also_among_other_lines():
    long, short = lines(1, 11), lines(2, 9)
    assert repeated(lines(3, 5) + long, lines(4, 20) + long + lines(5, 1), long) == 2 * 550
    assert repeated(long + lines(3, 5) + long) == 550
    assert repeated(lines(3, 5) + short, lines(4, 20) + short) == 0
    assert repeated(long, long[::-1]) == 0
    assert repeated(["x" * 600], ["y" + "x" * 600]) == 0


def test_a_copy_of_the_instructions_is_repeated_only_while_they_have_it():
    rules, pipeline = "\n".join(lines(1, 11)), Pipeline()
    says, found = [user(f"Go\n{rules}")], []
    for instructions in (f"9:00\n{rules}", f"9:01\n{rules}", "x" * 900, "Be brief."):
        row = send([system(instructions), *says], pipeline=pipeline)
        found.append((row["count.repeated_chars"], row["count.largest_item_chars"]))
        says += [model("Done."), user("More")]
    assert found == [(550, 554), (550, 554), (0, 900), (0, 552)]


def test_equal_lines_are_repeated_only_after_a_whole_run_of_them():
    assert repeated(["x" * 49] * 15) == 0
    assert repeated(["x" * 49] * 15, ["x" * 49] * 15) == 750


@pytest.mark.parametrize("seed", range(40))
def test_a_copied_run_is_found_whatever_the_lengths_of_the_lines(seed):
    rng, text = random.Random(seed), lines(seed, 60, chars=0)
    start = rng.randrange(40)
    run = text[start : start + rng.randint(5, 20)]
    chars = len("\n".join(run))
    found = repeated(text, ["before" * rng.randint(1, 40), *run, "after" * rng.randint(1, 40)])
    assert found == (chars + 1 if chars >= 500 else 0)


@pytest.mark.parametrize("seed", range(5))
def test_the_counts_are_the_same_without_the_memo(seed, monkeypatch):
    rng, reminder, pipeline = random.Random(seed), "\n".join(lines(0, 12)), Pipeline()
    histories = [[system(reminder), user("Go")]]
    for number in range(40):
        says = list(rng.choice(histories[-3:]))
        if rng.random() < 0.3:
            says[rng.randrange(len(says))] = rng.choice([user("Edited"), system("Other")])
        for step in range(rng.randint(0, 2)):
            output = rng.choice(["OK", sized(10_000)])
            says += [model("", (f"c{step}", rng.choice(["read", "search"]), {})), result(f"c{step}", output)]
        says += rng.choice([[], [user(f"{number}\n{reminder}")]])
        histories.append(says)
        rows = [send(says, pipeline=pipeline)]
        with monkeypatch.context() as patched:
            patched.setattr(contents, "CONTENTS", Memo(0))
            rows.append(send(says))
        for row in rows:
            row.pop("tools.definitions", None)
        one, other = ({k: v for k, v in row.items() if k.startswith(("count.", "tools."))} for row in rows)
        assert one == other
