"""Frameworks that put content on spans of their own."""

import json
from typing import Any

from tests.matrix.setups.setup import AGENT_ACTS, CONTENT, OPENAI_APIS, Cause, Setup, options
from tests.matrix.stand_in.script import ToolCall, Turn, next_turn, tool_conversation


def _dspy_script(request: dict[str, Any]) -> Turn:
    """ReAct wants marked fields, and its answer through the tool `submit`."""
    if "[[ ##" not in json.dumps(request):
        return tool_conversation(request)
    text, calls = next_turn(request)
    calls = calls or (ToolCall("call_c1", "submit", {"answer": text}),)
    fields = {"next_thought": text or "Look further."}
    if not request.get("tools"):
        listed = [{"name": call.name, "args": call.arguments} for call in calls]
        fields["tool_calls"], calls = json.dumps({"tool_calls": listed}), ()
    marked = "".join(f"[[ ## {name} ## ]]\n{value}\n\n" for name, value in fields.items())
    return Turn(f"{marked}[[ ## completed ## ]]\n", calls)


def _calls_alone(request: dict[str, Any]) -> Turn:
    """CrewAI and Semantic Kernel drop text beside tool calls, from the history and from what they record."""
    turn = tool_conversation(request)
    return Turn("", turn.calls) if turn.calls else turn


def _semantic_kernel_script(request: dict[str, Any]) -> Turn:
    """A tool's name starts with that of its plugin."""
    text, calls = _calls_alone(request)
    return Turn(text, tuple(call._replace(name=f"shop-{call.name}") for call in calls))


# Anthropic's client would report each call again, in a trace of the application's provider.
_MLFLOW = {"MLFLOW_DISABLE_TELEMETRY": "true", "ANTHROPIC_OPEN_TELEMETRY": "false"}
_CREWAI = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
}
_CHAT = ("chat",)
_MCP_ACTS = ("plain", "refused")

SETUPS = {
    "google-genai": Setup(
        "google-genai, official",
        "google_genai",
        "current",
        ("gemini",),
        (*AGENT_ACTS, "long", "rich"),
        {CONTENT: "SPAN_ONLY"},
        limited=False,
    ),
    "haystack": Setup(
        "Haystack",
        "haystack",
        "current",
        OPENAI_APIS,
        (*AGENT_ACTS, "long", "rich"),
        {"HAYSTACK_CONTENT_TRACING_ENABLED": "true", "HAYSTACK_TELEMETRY_ENABLED": "false"},
        tool_spans=True,
    ),
    "mlflow": Setup(
        "MLflow", "mlflow", "current", settings=_MLFLOW, no_join=("messages.streamed",), tool_spans=True
    ),
    "mlflow-conventions": Setup(
        "MLflow, GenAI conventions",
        "mlflow",
        "current",
        acts=AGENT_ACTS,
        settings={**_MLFLOW, "MLFLOW_ENABLE_OTEL_GENAI_SEMCONV": "true"},
        no_join=("messages.streamed",),
        limited=False,
        tool_spans=True,
    ),
    "dspy": Setup(
        "DSPy, OpenInference",
        "dspy",
        "current",
        ("responses", "messages"),
        ("plain", "clock", "added_tool", "refused", "long", "react", "react_native"),
        script=_dspy_script,
        limited=False,
    ),
    "autogen": Setup(
        "AutoGen, official",
        "autogen",
        "teams",
        _CHAT,
        AGENT_ACTS,
        {CONTENT: "SPAN_ONLY"},
        limited=False,
        tool_spans=True,
    ),
    "crewai": Setup(
        "CrewAI, OpenInference",
        "crewai",
        "teams",
        _CHAT,
        AGENT_ACTS,
        _CREWAI,
        script=_calls_alone,
        limited=False,
        tool_spans=True,
    ),
    "semantic-kernel": Setup(
        "Semantic Kernel",
        "semantic_kernel",
        "teams",
        _CHAT,
        AGENT_ACTS,
        {"SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE": "true"},
        script=_semantic_kernel_script,
        no_tools=_CHAT,
        limited=False,
    ),
    "mcp": Setup("MCP SDK", "mcp", "current", ("mcp",), _MCP_ACTS, limited=False),
    "fastmcp": Setup(
        "FastMCP",
        "mcp",
        "current",
        ("mcp",),
        _MCP_ACTS,
        {**options(fastmcp=True), "FASTMCP_CHECK_FOR_UPDATES": "off"},
        limited=False,
    ),
}

CAUSES = (
    Cause(
        "The framework changes the tools' schemas after it has recorded them.",
        "haystack/*/Tools/differs crewai/*/Tools/differs",
    ),
    Cause(
        "Haystack records only the size of an image.",
        "haystack/*/Images/incomplete haystack/*/Reasoning/incomplete",
    ),
    Cause("MLflow makes an image an attachment.", "mlflow/*/Images/incomplete mlflow/*/Reasoning/incomplete"),
    Cause("MLflow makes no span for Anthropic's `messages.stream()`.", "mlflow*/messages/*/no-span"),
)
