"""Token ids are text, so none may stay. Their hashes stay within the index's limit."""

import gc
import json
import re
import sys
from array import array
from collections import Counter
from types import FunctionType, ModuleType

import pytest
from opentelemetry.sdk.trace import TracerProvider

import otel_capture
from otel_capture.history.lineage.index import Index
from otel_capture.processors.span_file import otlp_line
from otel_capture.testing import recording
from tests.rollouts import stand_in
from tests.rollouts.calls import chat, chat_call, completion_call, events, post
from tests.tracing import Pipeline, run_python

FIRST_ID = 8_640_000
# Two ids, a log-probability, or a token's text. The pattern does not match itself.
SECRETS = re.compile(rb"8640\d{3}\D{1,20}8640\d{3}|-0\.86\d{2}137|zebra\d")


def reachable(roots):
    """This also finds the strings and tuples that the garbage collector does not list."""
    found = {}
    while roots:
        new = {id(one): one for one in roots if id(one) not in found}
        found |= new
        roots = gc.get_referents(
            *(one for one in new.values() if not isinstance(one, (type, ModuleType, FunctionType)))
        )
    return list(found.values())


def is_secret(value):
    if type(value) in (list, tuple, array):
        return sum(type(one) is int and 0 <= one - FIRST_ID < 1000 for one in value[:100]) > 10
    if type(value) is str:
        value = value.encode(errors="replace")
    return (
        type(value) in (bytes, bytearray) and (b"86" in value or b"zebra" in value) and SECRETS.search(value)
    )


def secrets_in_memory():
    gc.collect()
    return sum(1 for value in reachable(gc.get_objects()) if is_secret(value))


def make_calls(api, send):
    prompt = list(range(FIRST_ID, FIRST_ID + 50))
    for step in range(2):
        request, message = chat(step)
        path = "/v1/chat/completions"
        if api.startswith(("completions", "generate")):
            path = "/generate" if api.startswith("generate") else "/v1/completions"
            request = {"model": "policy", "input_ids" if path == "/generate" else "prompt": prompt}
        elif api == "nemo_responses":
            path = "/v1/responses"
            request = {"model": "policy", "input": request["messages"]}
        sampled = list(range(FIRST_ID + 500, FIRST_ID + 530))
        reply = stand_in.WRITERS[api](f"reply-{step}", prompt, [(message, sampled)])
        for choice in (reply[-1] if type(reply) is list else reply).get("choices", ()):
            choice["logprobs"] = {
                "content": [{"token": f"zebra{step}", "logprob": float(f"-0.86{step}0137")}]
            }
        send(request, events(*reply) if type(reply) is list else json.dumps(reply).encode(), api, path)
        prompt = [*prompt, *sampled, 1]


def check_that_no_id_is_left():
    kept = []
    make_calls("vllm_chat", lambda *call: kept.append(call))
    assert secrets_in_memory()  # the search can find them
    kept.clear()

    pipeline = Pipeline()
    apis = [api for api in stand_in.WRITERS if api != "no_ids"]
    with recording(pipeline.provider) as run:
        for api in apis:
            make_calls(api, post)
            make_calls(
                api, lambda request, reply, name, path: pipeline.call(request, reply, f"direct-{name}")
            )
        make_calls("completions", lambda request, *rest: pipeline.call(request, None))  # a call that fails
    assert [row["verdict"] for row in run.rollouts] == ["clean"] * 2 * len(apis)
    written = b"".join(map(otlp_line, pipeline.exporter.get_finished_spans()))
    assert not re.search(rb"\b8640\d{3}\b", written) and not SECRETS.search(written)
    assert not secrets_in_memory()


def test_no_id_is_left_on_a_span_in_a_file_or_in_memory():
    """A process of its own has far less memory to search."""
    done = run_python("from tests.rollouts import test_memory; test_memory.check_that_no_id_is_left()")
    assert (done.returncode, done.stderr) == (0, "")


def size_of_the_index(provider):
    (index,) = (one for one in reachable([provider]) if type(one) is Index and one._records)
    return sum(map(sys.getsizeof, reachable([index])))


@pytest.mark.parametrize(
    ("make_call", "rollouts", "ids", "max_bytes"),
    [
        (chat_call, 200, 5000, 2**20),
        (completion_call, 200, 1000, 2**20),
        pytest.param(chat_call, 2000, 100_000, 2**26, marks=pytest.mark.slow),
    ],
)
def test_what_does_not_fit_is_unverified_and_never_wrong(make_call, rollouts, ids, max_bytes):
    provider = otel_capture.install(TracerProvider(shutdown_on_exit=False), lineage_max_bytes=max_bytes)
    path = "/v1/chat/completions" if make_call is chat_call else "/v1/completions"
    task = ", ".join(map(str, range(ids))).encode()

    def call(number, step, *news):
        # To write out the long task for each call would take longer than all the rest.
        bodies = make_call(step, [number, -1, *news], [5, 6])
        post(*(json.dumps(body).encode().replace(b"-1", task) for body in bodies), f"r{number}", path)

    with recording(provider) as run:
        for number in range(rollouts):
            call(number, 0)
        assert max_bytes / 2 < size_of_the_index(provider) <= max_bytes
        for number in reversed(range(rollouts)):
            call(number, 1, 5, 7 if number % 2 else 6, 9)
        assert size_of_the_index(provider) <= max_bytes
    verdicts = Counter((int(row["id"][1:]) % 2, row["verdict"]) for row in run.rollouts)
    assert verdicts.keys() == {(0, "clean"), (0, "unverified"), (1, "broken"), (1, "unverified")}
    assert verdicts.total() == rollouts
