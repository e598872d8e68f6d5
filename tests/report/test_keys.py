"""Spans whose digests were made with different keys."""

from pathlib import Path

import pytest

from tests.report.crafted import call, document, lines
from tests.report.simulated import CLAUDE, Provider, converse

WARNING = "Calls cannot be linked between them"


def keyed(key_id):
    return {"fingerprint.key_id": key_id}


@pytest.mark.parametrize("other", ["k2", None])
def test_every_view_says_that_calls_are_not_linked_between_keys(report, other):
    spans = lines(document(call("a", ours=keyed("k1")), call("b", 1, after="a", ours=keyed(other))))
    result = report(spans, "--json", "--html", "page.html")
    assert (result.status, result.json["totals"]["key_ids"]) == (0, ["k1", other])
    for text in result.err, Path("page.html").read_text(), " ".join(report(spans).out.split()):
        assert WARNING in text and "OTEL_CAPTURE_KEY" in text


def test_a_call_without_digests_is_no_second_key(report):
    unread = call("b", reply=None, ours={"status": "no_content", "fingerprint.conversation": None})
    result = report(lines(document(call("a", ours=keyed("k1")), unread)), "--json")
    assert (result.err, result.json["totals"]["key_ids"]) == ("", ["k1"])


def test_a_baseline_with_another_key_compares_as_with_the_same(billed, monkeypatch):
    def spans(key, idle_tools):
        monkeypatch.setenv("OTEL_CAPTURE_KEY", key * 32)
        tools = ("read", "search", *(f"idle_{number}" for number in range(idle_tools)))
        return converse(Provider(CLAUDE), turns=6, tools=tools).spans

    after, results = spans("a", 10), []
    for key in "ab":
        Path("before").write_text(spans(key, 30))
        results.append(billed(after, "--baseline", "before", "--max-cost", "100%"))
    assert results[0] == results[1] and (results[1].status, results[1].err) == (0, "")
    report = billed(after, "--baseline", "before", "--json").json
    assert report["totals"]["key_ids"] != report["baseline"]["totals"]["key_ids"]


@pytest.mark.parametrize(("read", "findings"), [(9000, []), (0, ["unread_writes"])])
def test_a_write_that_was_read_under_another_key_is_not_called_unread(billed, read, findings):
    def claude(name, at, key_id, read, written, **options):
        usage = {
            "gen_ai.request.model": CLAUDE,
            "gen_ai.usage.cache_read.input_tokens": read,
            "gen_ai.usage.cache_write.input_tokens": written,
        }
        tools = {"replay.tools_digest": key_id * 32, "replay.instructions_digest": key_id * 32}
        return call(name, at, tokens=10_000, ours=keyed(key_id) | tools, others=usage, **options)

    spans = lines(document(claude("a", 0, "a1", 0, 9000), claude("b", 1, "b2", read, 0, after="a")))
    assert [finding["kind"] for finding in billed(spans, "--json").json["findings"]] == findings
