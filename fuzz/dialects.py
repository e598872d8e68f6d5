"""Fuzz the dialects: python -m fuzz.dialects [libFuzzer flags]

An input is a request and a reply. The pure functions may raise only `TypeError` or `ValueError`, and quote
nothing; `model_call` may not raise, and its incremental digests must equal theirs.
"""

import base64
import json
import random
from collections.abc import Iterator

import atheris

with atheris.instrument_imports(include=["otel_capture"]):
    import otel_capture
    from otel_capture.calls.dialects import messages

from fuzz import harness
from fuzz.spans import MARKER, Watched, words_of
from tests.conversations import DIALECTS, TOOLS, model, random_conversation, result, system, user
from tests.matrix.conversation import USAGES
from tests.matrix.stand_in import anthropic, bedrock, chat, gemini, responses
from tests.matrix.stand_in.script import ToolCall, Turn

PURE = (
    otel_capture.conversation_digest,
    otel_capture.assistant_fingerprint,
    otel_capture.replay_context,
    otel_capture.render_options_digest,
)
pipeline = Watched()


def seeds() -> Iterator[object]:
    turn = model(MARKER, ("c", "f", {"a": MARKER}), reasoning=MARKER)
    marked = [system(MARKER), user(MARKER, b"png"), turn, result("c", {"r": MARKER})]
    for dialect in DIALECTS.values():
        for says in (marked, random_conversation(random.Random(0), 2)):
            yield [dialect.request(says, TOOLS[:1]), dialect.reply(turn)]
    for api in (anthropic, bedrock, chat, gemini, responses):
        reply = api.reply({"model": "m"}, 1, Turn(MARKER, (ToolCall("c", "f", {"a": MARKER}),)), USAGES[0])
        yield [{"modelId": "m", "body": json.dumps({"prompt": MARKER})}, list(api.stream(reply))]
    for kind in messages.ENTRIES:
        entry = {"type": kind, "id": "i", "call_id": "c", "output": MARKER, "summary": [{"text": MARKER}]}
        yield [{"input": [entry]}, {"output": [entry]}]
    typed = [
        {"type": kind, kind: {"url": MARKER}, "source": {"type": "url", "url": MARKER}}
        for kind in messages.BY_TYPE
    ]
    for block in typed + [{name: {"data": MARKER, "source": {"bytes": "AA"}}} for name in messages.BY_FIELD]:
        yield [
            {"messages": [{"role": "user", "content": [block]}]},
            {"role": "assistant", "content": [block]},
        ]


def test_one_input(data: bytes) -> None:
    try:
        request, reply = json.loads(data)
    except (ValueError, TypeError, RecursionError):
        return
    results = []
    for function in PURE:
        try:
            results.append(function(request))
        except (TypeError, ValueError) as error:
            assert MARKER not in str(error)
            results.append(None)
    otel_capture.prompt_text(request), otel_capture.response_text(reply)
    row = pipeline.call(request, reply)
    pipeline.check(row)
    if isinstance(request, dict):
        assert row.get("fingerprint.conversation") == results[0]


if __name__ == "__main__":
    texts = (json.dumps(seed, default=lambda data: base64.b64encode(data).decode()) for seed in seeds())
    harness.run("dialects", test_one_input, map(str.encode, texts), words_of("dialects"))
