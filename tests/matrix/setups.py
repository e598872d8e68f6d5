"""Every set-up that the matrix runs. With each API that it covers, a set-up makes one cell."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

Settings = Mapping[str, str]

ALL_APIS = ("chat", "responses", "messages")
OPENAI_APIS = ("chat", "responses")
FRAMEWORK_ACTS = ("plain", "streamed", "long", "refused")
CLIENT_ACTS = (*FRAMEWORK_ACTS, "rich", "large", "failing", "abandoned", "embedding")
# The acts that only one API has.
_ONLY = {"embedding": "chat", "failing": "messages"}

_CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_ON_SPANS = {_CONTENT: "SPAN_ONLY"}
_HOOK = {"OTEL_INSTRUMENTATION_GENAI_COMPLETION_HOOK": "otel_capture"}
_CLIENT_TOO = {"MATRIX_CLIENT_TOO": "1"}
_MASKED = {"MATRIX_MASKED": "1"}
_UPLOAD = "LANGFUSE_MEDIA_UPLOAD_ENABLED"
_OWN_SPAN = "USE_OTEL_LITELLM_REQUEST_SPAN"


def _options(**options: object) -> Settings:
    return {"MATRIX_OPTIONS": json.dumps(options)}


@dataclass(frozen=True, slots=True)
class Variant:
    """Other settings, under which digests may be missing but never wrong."""

    settings: Settings
    # The statuses that its calls must have, all of them and no other.
    statuses: frozenset[str]
    act: str = "plain"


def _variant(settings: Settings, statuses: str, act: str = "plain") -> Variant:
    return Variant(settings, frozenset(statuses.split()), act)


@dataclass(frozen=True, slots=True)
class Setup:
    title: str
    scenario: str
    environment: str | None = None  # by default, that of the tests
    apis: tuple[str, ...] = ALL_APIS
    acts: tuple[str, ...] = CLIENT_ACTS
    settings: Settings = field(default_factory=dict)
    variants: Mapping[str, Variant] = field(default_factory=dict)
    launcher: str | None = None
    quick: bool = False

    def plays(self, *acts: str) -> list[str]:
        """Return the names, such as `chat.plain`, of these acts on each API that has them."""
        acts = acts or self.acts
        return [f"{api}.{act}" for api in self.apis for act in acts if _ONLY.get(act, api) == api]


_LANGCHAIN_ACTS = (*FRAMEWORK_ACTS, "embedding")

SETUPS = {
    "official-hook": Setup("Official, completion hook", "official", settings=_HOOK, quick=True),
    "official-spans": Setup("Official, span attributes", "official", settings=_ON_SPANS, quick=True),
    "official-logs": Setup(
        "Official, log records", "official", settings={_CONTENT: "EVENT_ONLY"}, quick=True
    ),
    "official-auto": Setup(
        "Official, `opentelemetry-instrument`",
        "unchanged",
        settings={_CONTENT: "SPAN_AND_EVENT"},
        launcher="opentelemetry-instrument",
        quick=True,
    ),
    "anthropic": Setup(
        "Anthropic's client alone",
        "anthropic",
        apis=("messages",),
        settings={"ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE": "content"},
        variants={
            "budget": _variant({"ANTHROPIC_OPEN_TELEMETRY_TRACES_MAX_CONTENT_BYTES": "1500"}, "ok incomplete")
        },
    ),
    "openinference": Setup(
        "OpenInference",
        "openinference",
        "current",
        variants={
            "hide-inputs": _variant({"OPENINFERENCE_HIDE_INPUTS": "true"}, "incomplete"),
            "hide-outputs": _variant({"OPENINFERENCE_HIDE_OUTPUTS": "true"}, "incomplete"),
            "hide-text": _variant({"OPENINFERENCE_HIDE_INPUT_TEXT": "true"}, "ok"),
            "large-images": _variant({"OPENINFERENCE_BASE64_IMAGE_MAX_LENGTH": "1000000"}, "ok", "large"),
            "hide-images": _variant({"OPENINFERENCE_HIDE_INPUT_IMAGES": "true"}, "ok incomplete", "rich"),
            "more-attributes": _variant({"OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "4096"}, "ok", "long"),
        },
    ),
    "openllmetry": Setup(
        "OpenLLMetry",
        "openllmetry",
        "current",
        variants={
            "no-content": _variant({"TRACELOOP_TRACE_CONTENT": "false"}, "no_content"),
            "no-uploader": _variant(_options(upload_base64_image=None), "ok", "rich"),
            "log-records": _variant(_options(use_attributes=False), "ok incomplete no_content"),
        },
    ),
    "openllmetry-flattened": Setup(
        "OpenLLMetry 0.47, flattened",
        "openllmetry",
        "flattened",
        variants={
            "no-content": _variant({"TRACELOOP_TRACE_CONTENT": "false"}, "no_content"),
            "more-attributes": _variant({"OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "4096"}, "ok", "long"),
        },
    ),
    "pydantic-ai": Setup(
        "Pydantic AI",
        "pydantic_ai",
        "logfire",
        acts=(*FRAMEWORK_ACTS, "rich", "embedding"),
        variants={
            "no-content": _variant(_options(include_content=False), "incomplete"),
            "no-binary-content": _variant(_options(include_binary_content=False), "incomplete", "rich"),
            "format-2": _variant(_options(version=2), "ok", "rich"),
        },
    ),
    "langchain-official": Setup(
        "LangChain, official",
        "langchain_official",
        "current",
        acts=_LANGCHAIN_ACTS,
        settings={**_HOOK, **_CLIENT_TOO},
    ),
    "langchain-openinference": Setup(
        "LangChain, OpenInference",
        "langchain_openinference",
        "current",
        acts=FRAMEWORK_ACTS,
        variants={
            "client-too": _variant(_CLIENT_TOO, "ok"),
            "hide-text": _variant({"OPENINFERENCE_HIDE_INPUT_TEXT": "true"}, "incomplete"),
            "more-attributes": _variant({"OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "4096"}, "ok", "long"),
        },
    ),
    "langchain-openllmetry": Setup(
        "LangChain, OpenLLMetry",
        "langchain_openllmetry",
        "current",
        acts=_LANGCHAIN_ACTS,
        settings=_CLIENT_TOO,
    ),
    "langchain-langfuse": Setup("LangChain, Langfuse", "langchain_langfuse", "current", acts=FRAMEWORK_ACTS),
    "agents-official": Setup(
        "Agents SDK, official", "agents_official", "current", OPENAI_APIS, FRAMEWORK_ACTS, _HOOK
    ),
    "agents-openinference": Setup(
        "Agents SDK, OpenInference",
        "agents_openinference",
        "current",
        OPENAI_APIS,
        FRAMEWORK_ACTS,
        variants={"client-too": _variant(_CLIENT_TOO, "ok")},
    ),
    "agents-logfire": Setup("Agents SDK, Logfire", "logfire_agents", "logfire", OPENAI_APIS, FRAMEWORK_ACTS),
    "litellm": Setup(
        "LiteLLM",
        "litellm",
        "current",
        ("chat", "messages"),
        (*FRAMEWORK_ACTS, "rich", "large", "embedding"),
        {_OWN_SPAN: "true"},
        {
            "no-content": _variant(_MASKED, "no_content"),
            "on-the-applications-span": _variant({_OWN_SPAN: "false"}, "ok", "long"),
        },
    ),
    "logfire": Setup(
        "Logfire",
        "logfire",
        "logfire",
        variants={
            "tail-sampling": _variant({"MATRIX_TAIL_SAMPLING": "1"}, "ok"),
            "configured-again": _variant({"MATRIX_CONFIGURE_AGAIN": "1"}, "ok"),
            "format-1": _variant(_options(version=1), "ok no_content"),
        },
    ),
    "logfire-pydantic-ai": Setup(
        "Logfire with Pydantic AI",
        "logfire_pydantic_ai",
        "logfire",
        acts=(*FRAMEWORK_ACTS, "rich"),
        variants={
            "client-too": _variant(_CLIENT_TOO, "ok"),
            "client-too-streamed": _variant(_CLIENT_TOO, "ok", "streamed"),
        },
    ),
    "logfire-official": Setup(
        "Logfire with the official hook", "logfire_official", "logfire", OPENAI_APIS, FRAMEWORK_ACTS, _HOOK
    ),
    "langfuse": Setup(
        "Langfuse",
        "langfuse",
        "current",
        OPENAI_APIS,
        settings={_UPLOAD: "false"},
        variants={
            "mask": _variant(_MASKED, "incomplete"),
            "media-upload": _variant({_UPLOAD: "true"}, "incomplete", "rich"),
        },
    ),
}
