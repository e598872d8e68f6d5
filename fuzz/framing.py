"""Fuzz the wire's framing: python -m fuzz.framing [libFuzzer flags]

An input is the bytes of a reply. Whatever they are, the call must be one row without text, and the exchange
must have nothing to warn of.
"""

import logging

import atheris

with atheris.instrument_imports(include=["otel_capture"]):
    from otel_capture.wire import exchange

from fuzz import harness
from fuzz.spans import MARKER, Watched, words_of
from tests.matrix.conversation import USAGES
from tests.matrix.stand_in.script import ToolCall, Turn
from tests.wire.endpoint import BODY, PATH, REQUEST
from tests.wire.test_framing import FRAMINGS

TURN = Turn(MARKER, (ToolCall("c", "f", {"a": MARKER}),))
pipeline = Watched()


def test_one_input(data: bytes) -> None:
    sent = exchange.begin(pipeline.provider, "model.test", 443, PATH, (), BODY)
    sent.respond(200)
    sent.feed(data[: len(data) // 2])
    sent.feed(data[len(data) // 2 :])
    sent.end()
    assert len(pipeline.exporter.get_finished_spans()) == 1 and not complaints
    pipeline.check(pipeline.last())


def note_complaint(record: logging.LogRecord) -> bool:
    if "could not be traced" in record.getMessage():
        complaints.append(record)
    return True


complaints: list[logging.LogRecord] = []
logging.getLogger("otel_capture").addFilter(note_complaint)

if __name__ == "__main__":
    seeds = (
        frame(list(api.stream(api.reply(REQUEST, 1, TURN, USAGES[0])))) for api, frame in FRAMINGS.values()
    )
    tokens = ("data: ", "event: error\n", "\r\n", "[DONE]", ":event-type\x07\x00", *words_of("dialects"))
    harness.run("framing", test_one_input, seeds, tokens)
