"""Fuzz the report's parser and all that follows it: python -m fuzz.report [libFuzzer flags]

It needs `atheris`. No input may raise, the fast parser must give the same report as the streaming one, and
the calls must form trees that every output can show.
"""

import gzip
import io
import json
from unittest import mock

import atheris

from fuzz import harness
from tests.report.crafted import as_jaeger, call, document, lines, recorded, sample

with atheris.instrument_imports(include=["otel_capture.report"]):
    from otel_capture.cli.audit import audit, audit_text
    from otel_capture.report.analysis.summary import Report, report_on
    from otel_capture.report.render.json_output import render_json
    from otel_capture.report.render.page import render_page
    from otel_capture.report.render.terminal import render_tables

# The tables and the page take far longer than parsing does, so only some inputs are rendered.
RENDER_ONE_IN = 32
UNSEEN = {
    "gen_ai.operation.name": "chat",
    "gen_ai.input.messages": '[{"role":"user","parts":[{"type":"text","content":"hi"}]}]',
}
TOKENS = (
    *('{"resourceSpans":[', '{"resourceLogs":[]}', '"scopeSpans":', '"spans":', '"resource":', '"scope":'),
    *('{"arrayValue":{"values":[', '"doubleValue":', '"boolValue":true', '"status":{"code":2}', '"links":[{'),
    *("null", "NaN", "-Infinity", "1e999", "18446744073709551616", "[]", "{}", "\\ud800", "\\u001b", "\r\n"),
    *("root", "repeated", "ambiguous", "rewritten", "session.id", "error.type", "host.name", "\ufeff"),
)


def seeds() -> list[bytes]:
    twins = document(
        call("a", reply="hi", trace="t"),
        call("b", 1, reply="hi", conversation="c"),
        call("c", 2, after="hi", ours=recorded("a", "compacted", lost=5)),
    )
    one = document(call("a"))
    texts = [
        lines(*sample()),
        lines(twins),
        lines(one, one),
        json.dumps([one], indent=1),
        lines(document({}, {})),
        lines(as_jaeger(twins)),
        lines({"trace": one}),
        lines(document(call("a", ours={"status": None}, others=UNSEEN), scope="a.library")),
    ]
    return [
        *(text.encode() for text in texts),
        lines(one).encode("utf-16"),
        gzip.compress(lines(one).encode()),
    ]


def read(data: bytes) -> Report:
    with mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(data))):
        return report_on(["-"])


def check_trees(report: Report) -> None:
    for conversation in report.conversations:
        assert {each.conversation_id for each in conversation.calls} <= {conversation.id, None}
        earlier = set()
        for each in conversation.calls:
            assert each.parent is None or each.parent in earlier
            earlier.add(each)
    listed = json.loads("".join(render_json(report)))["conversations"]
    assert sum(len(conversation["calls"]) for conversation in listed) == report.totals.calls


def test_one_input(data: bytes) -> None:
    report = read(data)
    with mock.patch("otel_capture.report.input.sections._HAS_DECODER", False):
        assert list(render_json(read(data))) == list(render_json(report))
    with mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(data))):
        assert audit_text(audit(["-"], [], lambda *_: None)).isascii()
    check_trees(report)
    if report.conversations and sum(data) % RENDER_ONE_IN == 0:
        render_page(report).encode()
        assert "\x07" not in render_tables(report, shows_details=True).encode().decode()


if __name__ == "__main__":
    harness.run("report", test_one_input, seeds(), TOKENS)
