"""Taking the history out of a recorded body without parsing it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otel_capture.calls.dialects import split
from otel_capture.errors import IncompleteError

KEYS = st.sampled_from(["messages", "input", "tools", "role", "a-b", 'x": ['])
TEXTS = st.sampled_from(["", "]", '], "tools": []}', '"', "\\", "]}", "é"])
VALUES = st.recursive(
    st.none() | st.integers() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=12,
)
BODIES = st.dictionaries(KEYS, VALUES | st.lists(VALUES, max_size=3), min_size=1)
LAYOUTS = st.sampled_from([{}, {"separators": (",", ":")}, {"indent": 1}, {"ensure_ascii": False}])


def whole(text):
    body, key, history = split(text)
    return {**body, key: history.load()} if history else body


@given(BODIES, LAYOUTS)
def test_the_parts_make_the_body(body, layout):
    assert whole(json.dumps(body, **layout)) == body


@given(BODIES, LAYOUTS, st.data())
def test_a_body_that_was_cut_anywhere_is_incomplete(body, layout, data):
    text = json.dumps(body, **layout)
    with pytest.raises(IncompleteError):
        whole(text[: data.draw(st.integers(1, len(text) - 1))])


def test_the_history_stays_unparsed_between_other_members():
    messages = [{"content": [{"text": "]"}], "role": "user"}]
    body, key, history = split(json.dumps({"model": "m", "messages": messages, "tools": [{"name": "t"}]}))
    assert (body, key) == ({"model": "m", "messages": [], "tools": [{"name": "t"}]}, "messages")
    assert history.text == json.dumps(messages)


def test_an_odd_key_after_the_history_is_no_part_of_it():
    body = {"messages": [1], "a-b": [2], "tools": []}
    assert whole(json.dumps(body)) == body
