"""The instrumentations of the providers' clients, and of the frameworks that several of them cover."""

from tests.matrix.setups.setup import CONTENT, FRAMEWORK_ACTS, OPENAI_APIS, Setup, Variant, options

_ON_SPANS = {CONTENT: "SPAN_ONLY"}
# Logfire drops a pending span that is in one batch with its final span, which depends on timing.
_UNBATCHED = {"OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "1"}
_CLIENT_TOO = {"MATRIX_CLIENT_TOO": "1"}
_MASKED = {"MATRIX_MASKED": "1"}
_UPLOAD = "LANGFUSE_MEDIA_UPLOAD_ENABLED"
_OWN_SPAN = "USE_OTEL_LITELLM_REQUEST_SPAN"
_ADDED_IN_ANOTHER_FORM = ("responses.added_tool", "messages.added_tool")
_LANGCHAIN_ACTS = (*FRAMEWORK_ACTS, "embedding")

SETUPS = {
    "official-spans": Setup("Official, span attributes", "official", settings=_ON_SPANS, quick=True),
    "official-logs": Setup("Official, log records", "official", settings={CONTENT: "EVENT_ONLY"}, quick=True),
    "official-auto": Setup(
        "Official, `opentelemetry-instrument`",
        "unchanged",
        settings={CONTENT: "SPAN_AND_EVENT"},
        launcher="opentelemetry-instrument",
        quick=True,
    ),
    "anthropic": Setup(
        "Anthropic's client alone",
        "anthropic",
        apis=("messages",),
        no_tools=("messages",),
        settings={"ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE": "content"},
        variants={
            "budget": Variant({"ANTHROPIC_OPEN_TELEMETRY_TRACES_MAX_CONTENT_BYTES": "1500"}, "ok incomplete")
        },
    ),
    "openinference": Setup(
        "OpenInference",
        "openinference",
        "current",
        variants={
            "hide-inputs": Variant({"OPENINFERENCE_HIDE_INPUTS": "true"}, "incomplete"),
            "hide-outputs": Variant({"OPENINFERENCE_HIDE_OUTPUTS": "true"}, "incomplete"),
            "hide-text": Variant({"OPENINFERENCE_HIDE_INPUT_TEXT": "true"}, "ok"),
            "large-images": Variant({"OPENINFERENCE_BASE64_IMAGE_MAX_LENGTH": "1000000"}, "ok", "large"),
            "hide-images": Variant({"OPENINFERENCE_HIDE_INPUT_IMAGES": "true"}, "ok incomplete", "rich"),
            "more-attributes": Variant({"OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "4096"}, "ok", "long"),
        },
    ),
    "openllmetry": Setup(
        "OpenLLMetry",
        "openllmetry",
        "current",
        variants={
            "no-content": Variant({"TRACELOOP_TRACE_CONTENT": "false"}, "no_content"),
            "no-uploader": Variant(options(upload_base64_image=None), "ok", "rich"),
            "log-records": Variant(options(use_attributes=False), "ok incomplete no_content"),
        },
    ),
    "openllmetry-flattened": Setup(
        "OpenLLMetry 0.47, flattened",
        "openllmetry",
        "flattened",
        no_span=("messages.refused",),
        no_join=("responses.*", "messages.streamed"),
        variants={
            "no-content": Variant({"TRACELOOP_TRACE_CONTENT": "false"}, "no_content"),
            "more-attributes": Variant({"OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "4096"}, "ok", "long"),
        },
    ),
    "pydantic-ai": Setup(
        "Pydantic AI",
        "pydantic_ai",
        "logfire",
        no_join=_ADDED_IN_ANOTHER_FORM,
        acts=(*FRAMEWORK_ACTS, "rich", "embedding"),
        variants={
            "no-content": Variant(options(include_content=False), "incomplete"),
            "no-binary-content": Variant(options(include_binary_content=False), "incomplete", "rich"),
            "format-2": Variant(options(version=2), "ok", "rich"),
        },
        tool_spans=True,
    ),
    "langchain-official": Setup(
        "LangChain, official",
        "langchain_official",
        "current",
        acts=_LANGCHAIN_ACTS,
        settings={**_ON_SPANS, **_CLIENT_TOO},
        tool_spans=True,
    ),
    "langchain-openinference": Setup(
        "LangChain, OpenInference",
        "langchain_openinference",
        "current",
        acts=FRAMEWORK_ACTS,
        variants={
            "client-too": Variant(_CLIENT_TOO, "ok"),
            "hide-text": Variant({"OPENINFERENCE_HIDE_INPUT_TEXT": "true"}, "incomplete"),
            "more-attributes": Variant({"OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "4096"}, "ok", "long"),
        },
        tool_spans=True,
    ),
    "langchain-openllmetry": Setup(
        "LangChain, OpenLLMetry",
        "langchain_openllmetry",
        "current",
        acts=_LANGCHAIN_ACTS,
        settings=_CLIENT_TOO,
        tool_spans=True,
    ),
    "langchain-langfuse": Setup(
        "LangChain, Langfuse", "langchain_langfuse", "current", acts=FRAMEWORK_ACTS, tool_spans=True
    ),
    "agents-official": Setup(
        "Agents SDK, official",
        "agents_official",
        "current",
        OPENAI_APIS,
        FRAMEWORK_ACTS,
        _ON_SPANS,
        tool_spans=True,
    ),
    "agents-openinference": Setup(
        "Agents SDK, OpenInference",
        "agents_openinference",
        "current",
        OPENAI_APIS,
        FRAMEWORK_ACTS,
        variants={"client-too": Variant(_CLIENT_TOO, "ok")},
        no_tools=("chat",),
        tool_spans=True,
    ),
    "agents-logfire": Setup(
        "Agents SDK, Logfire",
        "logfire_agents",
        "logfire",
        OPENAI_APIS,
        FRAMEWORK_ACTS,
        _UNBATCHED,
        tool_spans=True,
    ),
    "litellm": Setup(
        "LiteLLM",
        "litellm",
        "current",
        ("chat", "messages"),
        (*FRAMEWORK_ACTS, "rich", "large", "embedding"),
        without_us={_OWN_SPAN: "true"},
        variants={
            "no-content": Variant(_MASKED, "no_content"),
            "on-the-applications-span": Variant({_OWN_SPAN: "false"}, "ok", "long"),
        },
    ),
    "logfire": Setup(
        "Logfire",
        "logfire",
        "logfire",
        settings=_UNBATCHED,
        variants={
            "tail-sampling": Variant({"MATRIX_TAIL_SAMPLING": "1"}, "ok"),
            # The spans of Anthropic's own client would go to the other provider, and so be rows there.
            "install-first": Variant(
                {"MATRIX_INSTALL_FIRST": "1", "ANTHROPIC_OPEN_TELEMETRY": "false"}, "ok"
            ),
            "configured-again": Variant({"MATRIX_CONFIGURE_AGAIN": "1"}, "ok"),
            "format-1": Variant(options(version=1), "ok no_content"),
        },
    ),
    "logfire-pydantic-ai": Setup(
        "Logfire with Pydantic AI",
        "logfire_pydantic_ai",
        "logfire",
        settings=_UNBATCHED,
        no_join=_ADDED_IN_ANOTHER_FORM,
        acts=(*FRAMEWORK_ACTS, "rich"),
        variants={
            "client-too": Variant(_CLIENT_TOO, "ok"),
            "client-too-streamed": Variant(_CLIENT_TOO, "ok", "streamed"),
        },
        tool_spans=True,
    ),
    "logfire-official": Setup(
        "Logfire with the official instrumentation",
        "logfire_official",
        "logfire",
        OPENAI_APIS,
        FRAMEWORK_ACTS,
        _ON_SPANS | _UNBATCHED,
    ),
    "langfuse": Setup(
        "Langfuse",
        "langfuse",
        "current",
        OPENAI_APIS,
        without_us={_UPLOAD: "false"},
        variants={
            "mask": Variant(_MASKED, "incomplete"),
            "install-first": Variant({"MATRIX_INSTALL_FIRST": "1"}, "ok", "rich"),
            "media-upload": Variant({_UPLOAD: "true"}, "incomplete", "rich"),
        },
    ),
}
