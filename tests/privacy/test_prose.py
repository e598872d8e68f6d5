import pytest

from otel_capture.privacy.recognition import is_prose

TEXT = "word " * 41


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("note", "x" * 200, False),
        ("note", "x" * 201, True),
        ("note", ("word",) * 51, True),
        ("note", {"messages": [{"content": TEXT}]}, True),
        ("note", TEXT.encode(), True),
        ("note", (0.1,) * 1536, False),
        ("gen_ai.input.messages", TEXT, True),
        ("http.request.body.content", TEXT, True),
        ("db.query.result.document", TEXT, True),
        ("db.query.text", TEXT, False),
        ("exception.stacktrace", TEXT, False),
        ("gen_ai.response.id", "x" * 400, False),
        ("gen_ai.response.id", TEXT, True),
    ],
)
def test_prose_is_long_and_under_no_standard_key(key, value, expected):
    assert is_prose(key, value) is expected
