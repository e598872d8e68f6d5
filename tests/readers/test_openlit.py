"""OpenLIT, by its spans alone. tests/matrix runs the real library."""

import json

from tests.readers.spans import assert_incomplete, read, survives_beside

SCOPE = "openlit.instrumentation.openai"
ASKED = "Where is the parcel that I ordered last week?"
ANSWERED = "It left our warehouse early this morning."


def message(role, text):
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}], "finish_reason": "stop"}])


CALL = {
    "gen_ai.operation.name": "chat",
    "gen_ai.input.messages": message("user", ASKED),
    "gen_ai.output.messages": message("assistant", ANSWERED),
}


def test_a_call_that_looks_whole_may_have_lost_an_image():
    assert_incomplete(read(SCOPE, CALL))


def test_quotes_of_what_it_recorded_are_still_removed():
    assert not survives_beside(ASKED, SCOPE, CALL)
    assert not survives_beside(ANSWERED, SCOPE, CALL)
    assert survives_beside("SELECT status FROM orders WHERE id = 7", SCOPE, CALL)


def test_a_call_without_messages_has_no_content():
    assert read(SCOPE, {"gen_ai.operation.name": "chat"})["status"] == "no_content"
