"""The report in a terminal: one screen, its width, and the names that `explain` explains."""

import re

import pytest

from otel_capture.cli.main import main
from otel_capture.report.analysis.conditions import NAMES
from otel_capture.report.analysis.gaps import GAPS
from otel_capture.report.render.glossary import GLOSSARY
from tests.report.crafted import lines, sample
from tests.report.simulated import CLAUDE, Provider, converse, prose, window

SCREEN_LINES = 45


@pytest.fixture(scope="module")
def wasteful():
    """Four conversations, each with a fault of its own."""
    provider = Provider(CLAUDE)
    converse(provider, turns=6, name="slow", pauses=(5, 400, 400, 400, 400, 400), output=of_size(8000))
    converse(provider, turns=8, name="large", output=of_size(60_000))
    converse(provider, turns=20, name="window", trim=window, output=of_size(4000))
    tools = ("read", "search", *(f"idle_{number}" for number in range(60)))
    return converse(provider, turns=10, name="many-tools", tools=tools).spans


def of_size(chars):
    return lambda turn, seed: prose(chars, (turn, seed))


@pytest.fixture
def explain(capsys):
    def run(*names):
        status = main(["explain", *names])
        out, err = capsys.readouterr()
        return status, " ".join(out.split()), err

    return run


def test_the_report_fits_one_screen_and_has_the_cures_of_its_first_findings(billed, wasteful):
    findings = billed(wasteful, "--json").json["findings"]
    shown = billed(wasteful)
    assert len(findings) > 3
    assert len(shown.out.splitlines()) <= SCREEN_LINES
    assert shown.out.splitlines()[0].endswith("It is whole.")
    assert [finding["cure"] in shown.prose for finding in findings[:4]] == [True, True, True, False]
    assert f"--details has {len(findings) - 3} more" in shown.out
    assert "What fills the context" in shown.out


def test_the_details_give_each_cure_once(billed, wasteful):
    shown = billed(wasteful, "--details").prose
    for finding in billed(wasteful, "--json").json["findings"]:
        assert finding["cure"] in shown
        assert finding["kind"] != "miss" or shown.count(finding["cure"]) == 1


@pytest.mark.parametrize("columns", [None, 60, 100])
@pytest.mark.parametrize("options", [[], ["--details"], ["--by", "model", "--what-if", "lifetime=1h"]])
def test_a_pipe_gets_lines_of_the_width_in_columns_or_else_of_80(
    billed, wasteful, monkeypatch, columns, options
):
    monkeypatch.delenv("COLUMNS", raising=False)
    monkeypatch.setattr("sys.__stdout__", None)  # pytest itself may run in a terminal
    if columns:
        monkeypatch.setenv("COLUMNS", str(columns))
    widest = max(map(len, billed(wasteful, *options).out.splitlines()))
    assert (columns or 80) - 15 < widest <= (columns or 80)


def test_rewrites_are_on_the_one_screen_even_if_the_server_gives_no_cache_figure(report):
    shown = report(lines(*sample())).prose
    assert "Also found: items_removed in 1 call, instructions_changed in 1 call." in shown
    assert "No cache figure on 5 calls" in shown
    assert "It is whole" not in shown


def test_explain_has_the_words_of_the_report(billed, wasteful, explain):
    for finding in billed(wasteful, "--json").json["findings"]:
        name = finding["change"] or (finding["name"] if finding["kind"] == "miss" else finding["kind"])
        status, text, _ = explain(name)
        assert status == 0 and finding["meaning"] in text and "Fix: " in text


def test_explain_knows_and_lists_every_name(explain):
    names = {name for explanations in GLOSSARY.values() for name in explanations}
    assert names >= {*NAMES, *GAPS, "hit", "root", "partial", "clean", "diverges", "fees", "harmless"}
    assert names <= set(re.findall(r"\w+", explain()[1]))
    assert {name for name in names if not explain(name)[1].startswith(f"{name} (")} == set()


def test_explain_gives_each_meaning_of_a_name_that_has_several(explain):
    assert explain("reasoning_dropped")[1].count("Fix: ") == 2


def test_explain_takes_a_label_as_the_report_writes_it(explain):
    assert explain("miss (expired)")[1] == f"{explain('miss')[1]} {explain('expired')[1]}"


def test_explain_refuses_a_name_that_is_not_ours(explain):
    status, out, err = explain("\x1b[31m")
    assert (status, out) == (2, "")
    assert "lists them all" in err and "\x1b" not in err
