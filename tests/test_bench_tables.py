"""`make bench` holds a run to the ratios that benchmarks/README.md states."""

import pytest

from benchmarks import tables
from benchmarks.tables import TIMES, Table, beside


def run(long=25.0, short=0.05, microseconds=900):
    rows = [["long", "21,263", beside(microseconds, long)], ["short", "34", beside(microseconds, short)]]
    return Table(["Workload", "peer", "wire"], rows)


PAGE = f"Before.\n\n<!-- one -->\n\n{run()}\nBetween.\n\n<!-- two -->\n\n{run(long=99)}\nAfter.\n"


def shortfalls(table):
    return list(tables.shortfalls(tables.stated(PAGE, "one"), table))


@pytest.mark.parametrize("table", [run(), run(20.1, 0.041), run(80, 3), run(microseconds=9000)])
def test_a_run_passes_if_no_ratio_falls_by_a_fifth(table):
    assert shortfalls(table) == []


def test_each_ratio_that_falls_by_a_fifth_is_named():
    assert shortfalls(run(19.9, 0.039)) == [
        f"long, wire: 19.9{TIMES}, but 25{TIMES} is stated",
        f"short, wire: 0.039{TIMES}, but 0.05{TIMES} is stated",
    ]


def test_a_negative_ratio_does_not_pass_for_its_size():
    assert len(shortfalls(run(long=-25))) == 1


def test_a_renamed_row_does_not_escape_the_check():
    table = run()
    table.rows[0][0] = "longer"
    assert shortfalls(table) == [
        "long, wire: the stated ratio was not measured",
        "longer, wire: no ratio is stated",
    ]


def test_a_missing_table_is_an_error():
    with pytest.raises(LookupError, match="<!-- three -->"):
        tables.stated(PAGE, "three")


def test_rewriting_changes_only_that_table():
    assert tables.rewritten(PAGE, "two", run(long=7)) == PAGE.replace("99.0", "7.0")


@pytest.mark.parametrize("name", ["tracers", "per_call", "rewrites", "pure_functions"])
def test_the_real_page_states_ratios_in_every_row(name):
    table = tables.stated(tables.PAGE.read_text(encoding="utf-8"), name)
    assert table.rows
    assert {row for row, _ in table.ratios()} == {row[0] for row in table.rows}
