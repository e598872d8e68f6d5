import json
import random

import pytest

from otel_capture import canonicalize_tool_arguments
from tests.conversations import random_object


def reference(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


AWKWARD = [
    *(2**64, 2**64 + 1, -(2**63) - 1, 2**64 - 1, float(2**64), 1, 1.0, True, "1", 0, 0.0, -0.0),
    *(1e16, 1e15, 1e-4, 1e-5, 1.5e300, float("nan"), float("inf"), float("-inf"), None),
    *("\ud800", "\udc00", "\x00\x1f\x7f\u2028", {"\U0001f600": 1, "\uffff": 2, "a": 3}),
]


@pytest.mark.parametrize("value", AWKWARD, ids=ascii)
def test_any_json_that_python_holds_is_written_as_the_standard_library_does(value):
    wrapped = {"v": [value]}
    assert canonicalize_tool_arguments(wrapped) == reference(wrapped)
    assert canonicalize_tool_arguments(json.dumps(wrapped, indent=2)) == reference(wrapped)


def test_generated_values_too():
    rng = random.Random(0)
    for _ in range(1000):
        value = {**random_object(rng), "float": rng.random() * 10.0 ** rng.randint(-8, 20)}
        assert canonicalize_tool_arguments(value) == reference(value)
        assert canonicalize_tool_arguments(json.dumps(value)) == reference(value)


@pytest.mark.parametrize("text", ["", " not json ", '{"a": 1', "{'a': 1}"])
def test_what_is_not_json_stays_as_it_is(text):
    assert canonicalize_tool_arguments(text) == text


def test_python_values_are_read_as_the_clients_send_them():
    assert canonicalize_tool_arguments({2: (1,), None: b"\xff"}) == '{"2":[1],"null":"/w=="}'
    assert canonicalize_tool_arguments(None) == ""
