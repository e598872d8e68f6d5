import gc
import os
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from unittest.mock import ANY

import pytest

from otel_capture.cli.main import main
from tests.report.crafted import call, document, edited, lines, recorded, sample, span_id, trace_id

SAMPLE = lines(*sample())
COMMAND = [
    sys.executable,
    "-c",
    "import sys; from otel_capture.cli.main import main; sys.exit(main())",
    "report",
]


def own_prices():
    Path("prices.csv").write_text("model,input\ngpt-4o,2.501")
    return "--prices", "prices.csv"


def rows(text):
    return [re.split(r" {2,}", line.strip()) for line in text.splitlines()]


def test_the_terminal_shows_conversations_rewrites_and_ranked_causes(report, wide):
    result = report(SAMPLE, "--details", *own_prices())
    table = rows(result.out)
    assert [
        "5 calls in 2 conversations: 2 began one, 1 only appended, 2 changed what had been sent."
    ] in table
    assert ["café-7", "agent", "3", "2", "3,500", "$0.0088", "2,100"] in table
    assert span_id("b1") not in result.out  # that conversation has no fault
    assert ["café-7", "3", span_id("a3"), "items_removed, item_edited at item 2 (tool)", "1,200"] in table
    causes = table[table.index(["Rewrites, by first change"]) + 3 :][:2]
    assert [row[:3] for row in causes] == [
        ["items_removed", "1", "1,200"],
        ["instructions_changed", "1", "900"],
    ]
    assert (result.status, result.err) == (0, "")


def test_the_terminal_says_when_it_shows_only_the_worst(report):
    spans = [
        call(str(lost), conversation=f"c{lost}.", ours=recorded("x", "compacted", lost=lost))
        for lost in range(40)
    ]
    out = report(lines(document(*spans)), "--details").out
    assert "Conversations that missed or rewrote: the worst 15 of 40" in out
    assert (out.count("c39."), out.count("c25."), out.count("c24.")) == (2, 2, 0)


def test_names_stay_text_in_the_terminal(report, wide):
    name = "[bold]x[/] :smile: \x1b]0;title\x07\n\u202e"
    odd = call("a", conversation=name, ours=recorded("x", "compacted", lost=9) | {"status": "[/oops]"})
    out = report(lines(document(odd)), "--details").out
    assert r"[bold]x[/] :smile: \x1b]0;title\x07\n\u202e" in out
    assert "1 [/oops]" in out
    assert "\x1b" not in out


def test_the_json_has_these_fields_in_version_1(report):
    result = report(SAMPLE, "--json", *own_prices())
    head = result.json
    worst = head.pop("conversations")[0]
    assert head == {
        "version": 1,
        "files": ["spans.jsonl"],
        "problem_count": 0,
        "problems": [],
        "totals": {
            "spans": 5,
            "duplicates": 0,
            "calls": 5,
            "conversations": 2,
            "joined": 1,
            "statuses": {
                "root": 2,
                "continued": 1,
                "rewritten": 2,
                "repeated": 0,
                "ambiguous": 0,
                "unknown": 0,
            },
            "capture": {"ok": 5},
            "input_tokens": 5600,
            "output_tokens": None,
            "cached_tokens": None,
            "lost_tokens": 2100,
            "unmeasured": 0,
            "cache": {"hit": 0, "miss": 0, "cold": 0, "unreported": 5},
            "cached_share": None,
            "missed_tokens": None,
            "harmless": 0,
            "input_cost_usd": 0.0140056,
            "miss_cost_usd": None,
            "saved_tokens": 0,
            "saved_usd": None,
            "unpriced": 0,
            "assumed_zeros": 0,
            "total_cost_usd": None,
            "output_cost_usd": None,
            "reasoning_tokens": None,
            "reasoning_cost_usd": None,
            "unknown_totals": 5,
            "unpriced_models": [],
            "unlisted_tools": 5,
            "key_ids": [None],
            "unused_prices": [],
            "assumed_prices": [],
            "complete": False,
            "gaps": [{"reason": "no_usage", "calls": 5, "cure": ANY, "estimated_total_usd": None}],
            "gateway_calls": 0,
        },
        "bill": [
            {"part": "input", "tokens": 5600, "cost_usd": 0.0140056},
            {"part": "cache_read", "tokens": 0, "cost_usd": 0},
            {"part": "cache_write", "tokens": 0, "cost_usd": 0},
            {"part": "output", "tokens": None, "cost_usd": None},
        ],
        "context": [{"part": "unknown", "tool": None, "tokens": 5600, "cost_usd": 0.0140056}],
        "findings": [],
        "by": None,
        "splits": [],
        "baseline": None,
        "comparison": None,
        "all_cured": None,
        "what_if": None,
        "misses": [],
        "troubles": [],
        "causes": [
            {
                "change": "items_removed",
                "rewrites": 1,
                "conversations": 1,
                "lost_tokens": 1200,
                "unmeasured": 0,
                "harmless": 0,
                "saved_tokens": 0,
                "saved_usd": None,
                "summaries_usd": None,
                "summaries_unseen": 0,
            },
            {
                "change": "instructions_changed",
                "rewrites": 1,
                "conversations": 1,
                "lost_tokens": 900,
                "unmeasured": 0,
                "harmless": 0,
                "saved_tokens": 0,
                "saved_usd": None,
                "summaries_usd": None,
                "summaries_unseen": 0,
            },
        ],
    }
    assert worst.pop("calls")[2] == {
        "trace_id": trace_id("a3"),
        "span_id": span_id("a3"),
        "start": "2026-05-28T20:26:43+00:00",
        "duration_seconds": 0.5,
        "service": "agent",
        "process": None,
        "model": "gpt-4o",
        "capture": "ok",
        "error": None,
        "status": "rewritten",
        "link": "recorded",
        "parent_trace_id": trace_id("a2"),
        "parent_span_id": span_id("a2"),
        "idle_seconds": 1.5,
        "changes": ["items_removed", "item_edited"],
        "change_index": 2,
        "change_role": "tool",
        "change_tool": None,
        "dropped_tokens": None,
        "echo": None,
        "input_items": None,
        "tool_call_streak": None,
        "input_tokens": 1000,
        "output_tokens": None,
        "cached_tokens": None,
        "reused_tokens": 300,
        "lost_tokens": 1200,
        "written_tokens": None,
        "cache_status": "unreported",
        "cache_cause": None,
        "missed_tokens": None,
        "cost_usd": 0.002501,
        "miss_cost_usd": None,
        "harmless": False,
        "tool_cycle_turns": None,
        "loop": False,
        "source": "direct",
        "backend": None,
        "service_tier": None,
        "reasoning_tokens": None,
        "billed_usd": None,
        "agent": None,
        "gap": "no_usage",
        "fees_usd": 0,
        "cost_status": "partial",
        "dimensions": {},
        "output_cost_usd": None,
        "total_cost_usd": None,
    }
    assert worst == {
        "output_cost_usd": None,
        "total_cost_usd": None,
        "id": "café-7",
        "services": ["agent"],
        "models": ["gpt-4o"],
        "rewrites": 2,
        "input_tokens": 3500,
        "lost_tokens": 2100,
        "cost_usd": 0.0087535,
        "missed_tokens": None,
        "miss_cost_usd": None,
    }


def test_a_loss_that_nobody_measured_is_unknown_rather_than_zero(report):
    content = lines(
        document(call("a", conversation="c"), call("b", 1, after="a", conversation="c", ours=edited("a")))
    )
    result = report(content, "--json").json
    assert (result["totals"]["lost_tokens"], result["totals"]["unmeasured"]) == (None, 1)
    assert result["causes"][0]["lost_tokens"] is result["conversations"][0]["lost_tokens"] is None
    assert "Tokens lost to rewrites: unknown" in report(content, "--details").out


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--fail-on", "rewritten"], 1, "rewritten in 2 calls"),
        (["--fail-on", "item_edited"], 1, "item_edited in 1 call\n"),
        (["--fail-on", "compacted, items_removed", "--fail-on", "unknown"], 1, "items_removed in 1 call\n"),
        (["--fail-on", "compacted,ambiguous"], 0, ""),
    ],
)
def test_fail_on_matches_a_status_or_any_of_a_calls_changes(report, options, status, message):
    result = report(SAMPLE, *options)
    assert result.status == status
    assert message in result.err
    assert "5 calls" in result.out


def test_a_misspelt_condition_is_refused_with_the_choices(report):
    result = report(SAMPLE, "--fail-on", "rewriten")
    assert (result.status, result.out) == (2, "")
    assert "'rewriten' is not one of: rewritten" in result.err


def test_a_guard_that_could_not_read_everything_does_not_pass(report):
    assert report(SAMPLE + "junk", "--fail-on", "compacted").status == 3
    assert report(SAMPLE + "junk", "--fail-on", "rewritten").status == 1


def test_a_guard_that_can_see_no_content_does_not_pass(report):
    blind = lines(
        document(call("a", reply=None, ours={"status": "no_content", "fingerprint.conversation": None}))
    )
    assert "no_content in 1 call" in report(blind).out
    out = report(blind, "--details").out
    assert "1 no_content" in out
    assert "No call was linked" in out
    result = report(blind, "--fail-on", "rewritten")
    assert result.status == 2
    assert "cannot judge" in result.err


@pytest.mark.parametrize(
    ("content", "message"),
    [("", "found no spans"), (lines(document({"name": "GET"})), "otel_capture.install()")],
)
def test_input_without_calls_is_an_error(report, content, message):
    result = report(content)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_closed_standard_input_is_named(command, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    result = command("-")
    assert (result.status, result.err.splitlines()[0]) == (2, "otel-capture: <stdin>: it is closed")


def test_a_missing_file_is_named_and_the_others_are_reported(report):
    result = report(SAMPLE, "gone.jsonl")
    assert "gone.jsonl: cannot be read: No such file" in result.err
    assert result.status == 3 and "5 calls" in result.out


@pytest.mark.parametrize("page", ["spans.jsonl", "more.jsonl", "missing/page.html", "."])
def test_the_page_never_overwrites_spans_or_goes_nowhere(report, page):
    Path("more.jsonl").write_bytes(SAMPLE.encode())
    result = report(SAMPLE, "--html", page)
    assert (result.status, result.out) == (2, "")
    assert page in result.err
    assert Path("spans.jsonl").read_bytes() == Path("more.jsonl").read_bytes() == SAMPLE.encode()


def test_the_callers_garbage_collector_is_left_running(report):
    report(SAMPLE)
    report("")
    assert gc.isenabled()


def test_a_terminal_shows_progress_on_standard_error_only(report, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    result = report(SAMPLE, "--json")
    assert "Linking 5 calls" in result.err
    assert len(result.calls) == 5


def run(*options, prelude="", **settings):
    command = [*COMMAND[:2], prelude + COMMAND[2], "report", "-", *options]
    settings = {"stdout": subprocess.PIPE, **settings}
    return subprocess.run(command, input=SAMPLE.encode(), stderr=subprocess.PIPE, check=False, **settings)


def test_without_the_extra_json_works_and_tables_name_the_extra():
    without = "import sys; sys.modules['rich'] = sys.modules['jinja2'] = sys.modules['genai_prices'] = None; "
    as_json, tables = run("--json", prelude=without), run(prelude=without)
    assert (as_json.returncode, as_json.stdout[:12]) == (0, b'{"version":1')
    assert b'"input_cost_usd":null' in as_json.stdout
    assert tables.returncode == 2
    assert b"`report` extra" in tables.stderr


@pytest.mark.parametrize("encoding", ["ascii", "ascii:surrogateescape"])
def test_an_ascii_terminal_still_gets_the_report(encoding):
    result = run("--details", env=os.environ | {"PYTHONIOENCODING": encoding})
    assert (result.returncode, result.stderr) == (0, b"")
    assert rb"caf\xe9-7" in result.stdout


def test_json_is_utf_8_in_any_locale():
    assert "café-7".encode() in run("--json", env=os.environ | {"PYTHONIOENCODING": "cp1252"}).stdout


def test_a_closed_pipe_leaves_the_verdict_and_no_traceback():
    reading, writing = os.pipe()
    os.close(reading)
    result = run("--fail-on", "rewritten", stdout=writing)
    os.close(writing)
    assert (result.returncode, result.stderr) == (1, b"otel-capture: --fail-on: rewritten in 2 calls\n")


def test_the_version_is_that_of_the_installed_package(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"otel-capture {version('otel-capture')}\n"
