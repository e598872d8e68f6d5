"""Reading a library's variables does it no harm. The matrix shows what they give in the real libraries."""

import gc
import json
import weakref
from types import FunctionType, SimpleNamespace

from tests.tracing import Pipeline

CHAT = {
    "gen_ai.operation.name": "chat",
    "gen_ai.input.messages": json.dumps([{"role": "user", "parts": [{"type": "text", "content": "Hi"}]}]),
}
STRANDS = "strands.telemetry.tracer"
CONTEXT = SimpleNamespace(model=SimpleNamespace(stateful=False))


def inside(module, function):
    return FunctionType(function.__code__, {**globals(), "__name__": module})


def terminal(ctx, tool_specs):
    return Pipeline().span(CHAT, STRANDS)


def get_response(opts, merged_client_kwargs):
    return Pipeline().span(CHAT, "agent_framework")


def test_the_tools_are_read_and_not_held_past_the_span():
    spec = type("Spec", (dict,), {})(name="find")
    row, held = inside("strands.event_loop", terminal)(CONTEXT, [spec]), weakref.ref(spec)
    del spec
    gc.collect()
    assert (row["count.tool_definitions"], held()) == (1, None)


def test_on_a_release_that_has_moved_its_variables_the_span_alone_is_read(caplog):
    row = inside("strands.event_loop", terminal)(None, [{"name": "find"}])
    assert (row["status"], row.get("count.tool_definitions"), caplog.messages) == ("ok", None, [])


def test_the_applications_function_of_the_same_name_is_left_alone():
    assert "count.tool_definitions" not in terminal(CONTEXT, [{"name": "find"}])


def test_an_iterator_is_not_taken_from_the_library():
    tools = iter(["find"])
    function = inside("agent_framework.observability", get_response)
    function.__globals__["_serialize_tool_definitions"] = lambda given: json.dumps(list(given))
    assert function({"tools": tools}, {})["status"] == "ok"
    assert list(tools) == ["find"]
