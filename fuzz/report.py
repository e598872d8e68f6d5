"""Fuzz the report's parser and all that follows it: python -m fuzz.report [libFuzzer flags]

It needs `atheris`. No input may raise, the fast paths must read what the plain one does, and the calls must
form trees that every output can show.
"""

import copy
import gzip
import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import atheris

from tests.report.crafted import call, document, lines, recorded, sample

with atheris.instrument_imports(include=["otel_capture.report"]):
    from otel_capture.report import cursor, otlp
    from otel_capture.report.json_output import call_record, render_json
    from otel_capture.report.page import render_page
    from otel_capture.report.reader import Reader
    from otel_capture.report.summary import Report, summarize
    from otel_capture.report.terminal import render_tables

# The tables and the page take far longer than parsing does, so only some inputs are rendered.
RENDER_ONE_IN = 32
ODD_VALUES: tuple[Any, ...] = (
    None,
    True,
    0,
    -1,
    2**64,
    2**64 + 1,
    1e300,
    float("nan"),
    "",
    "0",
    "\ud800\x07",
    [],
    {},
    [[]],
)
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
    ]
    return [
        *(text.encode() for text in texts),
        lines(one).encode("utf-16"),
        gzip.compress(lines(one).encode()),
    ]


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Half of the time, replace one value and keep the JSON valid, to reach what lies behind the syntax."""
    rng = random.Random(seed)
    try:
        documents = [json.loads(line) for line in data.splitlines()] if rng.random() < 0.5 else []
        places = list(places_in(documents))
        if places:
            (owner, key), (source, source_key) = rng.choice(places), rng.choice(places)
            alike = [each[key] for each, each_key in places if each_key == key]
            value = rng.choice([rng.choice(ODD_VALUES), rng.choice(alike), source[source_key]])
            owner[key] = copy.deepcopy(value)
            return "\n".join(json.dumps(each, separators=(",", ":")) for each in documents).encode()[
                :max_size
            ]
    except (ValueError, RecursionError):
        pass
    return bytes(atheris.Mutate(data, max_size))


def places_in(value: Any) -> Iterator[tuple[Any, Any]]:
    """Each container within a value, with each of its keys or indexes."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places_in(value[key])


def read(data: bytes, chunk_size: int) -> Reader:
    reader = Reader()
    reader.read("input", (data[at : at + chunk_size] for at in range(0, len(data), chunk_size)))
    return reader


def findings(reader: Reader) -> object:
    return [call_record(each) for each in reader.calls.values()], reader.spans, reader.problems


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
    reader = read(data, len(data) + 1)
    with (
        mock.patch("otel_capture.report.reader._LONGEST_BATCHED", 0),
        mock.patch.object(otlp, "_LONGEST_PARSED_WHOLE", 0),
        mock.patch.object(cursor.Cursor, "_leading_objects", lambda _: iter(())),
    ):
        plain = read(data, 1 + len(data) % 509)
    # Where compressed data is damaged, how much of it comes out first depends on the chunks.
    if not any("gzip" in problem.reason for problem in reader.problems.listed):
        assert findings(plain) == findings(reader)
    report = summarize(reader)
    check_trees(report)
    if report.conversations and sum(data) % RENDER_ONE_IN == 0:
        render_page(report).encode()
        assert "\x07" not in render_tables(report).encode().decode()


def main() -> None:
    # libFuzzer ends the process itself, so a temporary folder would never be removed: keep to one place.
    folder = Path(__file__).parent.parent / "build" / "fuzz" / "report"
    corpus, dictionary = folder / "corpus", folder / "tokens.dict"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in token.encode()) for token in TOKENS)
    dictionary.write_text("".join(f'"{token}"\n' for token in escaped))
    defaults = [f"-dict={dictionary}", f"-artifact_prefix={folder}/", "-timeout=10"]
    inputs = [] if any(not flag.startswith("-") for flag in sys.argv[1:]) else [str(corpus)]
    atheris.Setup([sys.argv[0], *defaults, *sys.argv[1:], *inputs], test_one_input, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
