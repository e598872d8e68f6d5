"""The agent kits of the cloud providers, and others that write the GenAI conventions in their own way."""

from functools import partial
from typing import Any

from tests.matrix.setups.setup import AGENT_ACTS, CONTENT, OPENAI_APIS, Cause, Setup, Variant, options
from tests.matrix.stand_in.script import ToolCall, Turn, next_turn

_OPT_IN = "OTEL_SEMCONV_STABILITY_OPT_IN"
_NEWEST = "gen_ai_latest_experimental"

_kit = partial(Setup, environment="kits", acts=AGENT_ACTS, limited=False, tool_spans=True)


def _answer_by_tool(request: dict[str, Any]) -> Turn:
    """A smolagents run ends only with a call of this tool."""
    turn = next_turn(request)
    return turn if turn.calls else Turn("", (ToolCall("call_c1", "final_answer", {"answer": turn.text}),))


SETUPS = {
    "adk": _kit(
        "Google ADK",
        "adk",
        apis=("gemini",),
        acts=(*AGENT_ACTS, "rich"),
        settings={CONTENT: "EVENT_ONLY"},
        variants={
            "schema-1": Variant(
                {CONTENT: "false", "ADK_TELEMETRY_SCHEMA_VERSION_OPT_IN": "1"}, "ok", "clock"
            ),
        },
    ),
    "adk-1": _kit(
        "Google ADK 1.x",
        "adk",
        environment="older-clients",
        apis=("gemini",),
        acts=(*AGENT_ACTS, "rich"),
        variants={"newest": Variant({CONTENT: "EVENT_ONLY", _OPT_IN: _NEWEST}, "ok", "rich")},
        doubtful_replies=("gemini.plain",),
    ),
    "strands": _kit("Strands", "strands", apis=("converse",), no_tools=("converse",)),
    "strands-newest": _kit(
        "Strands, newest conventions",
        "strands",
        apis=("converse",),
        no_tools=("converse",),
        settings={_OPT_IN: _NEWEST},
        variants={"redacted": Variant({_OPT_IN: f"{_NEWEST},gen_ai_unredacted_attributes="}, "incomplete")},
    ),
    "agent-framework": _kit(
        "Microsoft Agent Framework",
        "agent_framework",
        apis=OPENAI_APIS,
        no_tools=OPENAI_APIS,
        settings={"ENABLE_SENSITIVE_DATA": "true"},
    ),
    "openlit": Setup(
        "OpenLIT",
        "openlit",
        "older-clients",
        ("chat", "messages"),  # on the Responses API it fails on the client's own objects
        (*AGENT_ACTS, "rich"),
        variants={"cut": Variant(options(max_content_length=20), "incomplete")},
        no_join=("*",),
        limited=False,
    ),
    "botocore": _kit(
        "boto3, botocore instrumentation",
        "bedrock",
        apis=("converse",),
        settings={CONTENT: "true"},
        tool_spans=False,
        doubtful_replies=("converse.plain", "converse.streamed"),
        no_tools=("converse",),
    ),
    "llama-index": _kit("LlamaIndex, OpenInference", "llama_index", apis=("chat",)),
    "smolagents": _kit("smolagents, OpenInference", "smolagents", apis=("chat",), script=_answer_by_tool),
}

CAUSES = (
    Cause(
        "The framework adds `tool_choice` or `strict` as it sends the request, and does not record that.",
        "llama-index/*/Tools/differs smolagents/*/Tools/differs",
    ),
    Cause(
        "The request is recorded only with a reply, or its tools are.",
        "adk-1/*/No-reply/absent openlit/*/No-reply/absent smolagents/*/No-reply/incomplete",
    ),
    Cause(
        "ADK's `call_llm` span leaves out inline media.",
        "adk-1/*/Images/incomplete adk-1/*/Reasoning/incomplete",
    ),
    Cause(
        "After a stream, LlamaIndex records an empty text that it does not send.",
        "llama-index/*/Replay/differs",
    ),
    Cause(
        "A call's span does not have its tools. There is no `tools_digest`, and no change is seen.",
        "strands*/*/Tools/differs agent-framework/*/Tools/differs botocore/*/Tools/differs "
        "anthropic/*/Tools/differs agents-openinference/chat/Tools/differs semantic-kernel/*/Tools/differs",
    ),
    Cause(
        "The text beside a reply's tool calls may have been left out, so such a reply has no `next_*`.",
        "adk-1/*/Fingerprints/absent botocore/*/Fingerprints/absent",
    ),
    Cause(
        "OpenLIT leaves out content without a trace, so every call is `incomplete`.", "openlit/*/*/incomplete"
    ),
)
