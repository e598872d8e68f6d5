"""Spans that each release wrote, and what its own `report --json` said of them."""

import json
from pathlib import Path

import pytest

RELEASED = Path(__file__).with_name("released")
SPANS = (RELEASED / "spans-0.1.0.jsonl").read_bytes()


def cut_down(new, old):
    """The new record with only the fields of the old one."""
    if isinstance(old, dict):
        return {key: cut_down(new[key], old[key]) for key in old}
    if isinstance(old, list):
        return [cut_down(*pair) for pair in zip(new, old, strict=True)]
    return new


def test_every_field_that_the_release_gave_is_the_same(report):
    old = json.loads((RELEASED / "report-0.1.0.json").read_bytes()) | {"files": ["spans.jsonl"]}
    result = report(SPANS, "--json")
    assert (result.status, old["totals"]["calls"], old["totals"]["joined"]) == (0, 7, 3)
    assert cut_down(result.json, old) == old


def test_its_calls_get_a_verdict_from_their_usage(report):
    result = report(SPANS, "--json").json
    assert result["totals"]["cache"] == {"hit": 2, "miss": 2, "cold": 2, "unreported": 1}
    assert [(miss["cause"], miss["change"]) for miss in result["misses"]] == [
        ("rewritten", "instructions_changed")
    ]
    assert result["totals"]["missed_tokens"] == result["totals"]["lost_tokens"]


def test_every_field_that_the_release_with_cache_causes_gave_is_the_same(report):
    Path("prices.csv").write_text("model,input,cache_read\ngpt-4o,2.5,1.25\n")
    old = json.loads((RELEASED / "report-with-causes.json").read_bytes())
    result = report((RELEASED / "spans-with-causes.jsonl").read_bytes(), "--json", "--prices", "prices.csv")
    assert (result.status, old["totals"]["calls"], len(old["misses"])) == (0, 12, 2)
    assert cut_down(result.json, old) == old


def test_the_release_with_a_bill_gets_the_same_bill(report):
    pytest.importorskip("genai_prices", minversion="0.4.2")  # the list that priced it
    old = json.loads((RELEASED / "report-with-bill.json").read_bytes())
    result = report((RELEASED / "spans-with-bill.jsonl").read_bytes(), "--json")
    assert (result.status, old["totals"]["calls"], old["totals"]["unknown_totals"]) == (0, 7, 1)
    for field in ("totals", "bill", "conversations"):
        assert cut_down(result.json[field], old[field]) == old[field]
