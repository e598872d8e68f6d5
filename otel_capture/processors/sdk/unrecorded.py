"""Read facts that a library knows about a call but does not put on its span.

For example, if the tools are not recorded, a call that changed them would look `continued`. These libraries
offer no hook, so we read the local variables of the function that starts or ends the span. We change none. If
a release has renamed them, we find nothing and the reader uses the span alone.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from types import FrameType
from typing import Any

_MAX_FRAMES = 24  # ours, the SDK's and the library's helpers
_PACKAGES = (
    "agent_framework.",
    "agents.",
    "anthropic.",
    "google.adk.",
    "openlit.",
    "opentelemetry.instrumentation.botocore",
    "semantic_kernel.",
    "strands.",
)
_BEDROCK = "opentelemetry.instrumentation.botocore.bedrock-runtime"

_Lookups = Mapping[str, Callable[[FrameType], dict[str, Any]]]


def _adk(frame: FrameType) -> dict[str, Any]:
    variables = frame.f_locals
    parts = (part for content in variables["llm_request"].contents for part in content.parts or ())
    return {
        "has_inline_media": any(part.inline_data for part in parts),
        "is_stream": variables["invocation_context"].run_config.streaming_mode.name == "SSE",
    }


def _adk_usage(frame: FrameType) -> dict[str, Any]:
    return {"cached_tokens": frame.f_locals["llm_response"].usage_metadata.cached_content_token_count}


def _agent_framework(frame: FrameType) -> dict[str, Any]:
    options = {**frame.f_locals["opts"], **frame.f_locals["merged_client_kwargs"]}
    found = {"conversation_id": options.get("conversation_id")}
    tools = options.get("tools") or []
    # Reading an iterator would take it from the library.
    if type(tools) is list and not any(isinstance(tool, Iterator) for tool in tools):
        found["tools"] = frame.f_globals["_serialize_tool_definitions"](tools) or "[]"
    return found


def _agents_sdk(frame: FrameType) -> dict[str, Any]:
    tools, handoffs = frame.f_locals["tools"][:], frame.f_locals["handoffs"][:]
    rows = [(t.name, t.description or "", t.params_json_schema, t.strict_json_schema) for t in tools]
    rows += [(h.tool_name, h.tool_description, h.input_json_schema, h.strict_json_schema) for h in handoffs]
    keys = ("name", "description", "parameters", "strict")
    return {"tools": [{"function": dict(zip(keys, row, strict=True))} for row in rows]}


def _anthropic(frame: FrameType) -> dict[str, Any]:
    return {"tools": (frame.f_locals["options"].json_data.get("tools") or [])[:]}


def _botocore(frame: FrameType) -> dict[str, Any]:
    return {"request": _snapshot(frame.f_locals["call_context"].params)}


def _openlit(frame: FrameType) -> dict[str, Any]:
    limit = sys.modules["openlit._config"].OpenlitConfig.max_content_length
    return {"request": _snapshot(frame.f_locals["kwargs"]), "max_length": max(int(limit or 0), 0)}


def _semantic_kernel(frame: FrameType) -> dict[str, Any]:
    return {"tools": (frame.f_locals["execution_settings"].tools or [])[:]}


def _strands(frame: FrameType) -> dict[str, Any]:
    variables = frame.f_locals
    previous = variables["ctx"].model.stateful and variables["model_state"].get("response_id")
    return {"tools": variables["tool_specs"][:], "previous_response_id": previous}


def _snapshot(request: Mapping[str, Any]) -> dict[str, Any]:
    """The application may add to its lists before a stream's span ends."""
    return {key: value[:] if type(value) is list else value for key, value in request.items()}


# By scope, and the name of the library's function.
_AT_START: Mapping[str, _Lookups] = {
    "agent_framework": {"get_response": _agent_framework, "_get_response": _agent_framework},
    "com.anthropic.sdk.python": {"start_api_call_span": _anthropic},
    "gcp.vertex.agent": {"_call_llm_with_tracing": _adk, "call_llm_async": _adk},
    "openinference.instrumentation.openai_agents": {
        "get_response": _agents_sdk,
        "stream_response": _agents_sdk,
    },
    "openlit.instrumentation.anthropic": {"wrapper": _openlit},
    "openlit.instrumentation.openai": {"wrapper": _openlit},
    "semantic_kernel.utils.telemetry.model_diagnostics.decorators": {
        "_get_completion_span": _semantic_kernel
    },
    "strands.telemetry.tracer": {"terminal": _strands},
    _BEDROCK: {"_patched_api_call": _botocore},
}
_AT_END: Mapping[str, _Lookups] = {
    "gcp.vertex.agent": {"_run_and_handle_error": _adk_usage},
    _BEDROCK: {
        "_patched_api_call": lambda frame: {"response": frame.f_locals["result"]},
        "stream_done_callback": lambda frame: {"response": frame.f_locals["response"]},
        "invoke_model_stream_done_callback": lambda frame: {"response": frame.f_locals["response"]},
    },
}


def at_start(scope: str) -> dict[str, Any]:
    return _look_up(_AT_START[scope]) if scope in _AT_START else {}


def at_end(scope: str) -> dict[str, Any]:
    return _look_up(_AT_END[scope]) if scope in _AT_END else {}


def _look_up(lookups: _Lookups) -> dict[str, Any]:
    frame: FrameType | None = sys._getframe()
    for _ in range(_MAX_FRAMES):
        if frame is None:
            break
        read = lookups.get(frame.f_code.co_name)
        if read and frame.f_globals.get("__name__", "").startswith(_PACKAGES):
            try:
                return read(frame)
            except (LookupError, AttributeError, TypeError, ValueError):
                break
        frame = frame.f_back
    return {}
