from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_capture.errors import IncompleteError
from otel_capture.readers import reprs

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
TEXT = st.text() | st.text("'\"\\<>(),= xuN\né€")
VALUES = st.recursive(
    SCALARS | TEXT, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=8
)


@dataclass
class Parcel:
    contents: object
    labels: tuple


@settings(derandomize=True, deadline=None, max_examples=60)
@given(VALUES, st.lists(TEXT, max_size=2))
def test_a_dataclass_of_plain_values_comes_back(value, labels):
    assert reprs.load(repr(Parcel(value, tuple(labels)))) == {"contents": value, "labels": labels}


def test_a_summary_is_none():
    assert reprs.load("Reply(\n    id='<1>',\n    data=<dict: 11 keys>,\n)") == {"id": "<1>", "data": None}


@pytest.mark.parametrize(
    "text",
    ["Parcel(a='parcel", "Parcel(a=1", "parcel)", "Parcel('parcel')", "1" + "+1" * 100_000, "<" * 100_000],
    ids=lambda text: text[:20],
)
def test_anything_else_is_incomplete_and_is_not_quoted(text):
    with pytest.raises(IncompleteError) as raised:
        reprs.load(text)
    assert "parcel" not in str(raised.value).lower()
    assert raised.value.__context__ is None
