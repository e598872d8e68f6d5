"""What marks a span as GenAI, and what may stay on it. Tables only: the Collector's rules come from them."""

# One attribute key, or one event name, that starts like this makes a span or a log record GenAI.
GENAI_KEY_PREFIXES = (
    "gen_ai.",
    "llm.",
    "openinference.",
    "embedding.",
    "retrieval.documents",
    "reranker.",
    "input.value",
    "output.value",
    "traceloop.",
    "langfuse.observation.",
    "pydantic_ai.",
)

# So does an instrumentation scope that starts like this.
GENAI_SCOPE_PREFIXES = (
    "otel_capture",
    "opentelemetry.instrumentation.genai",
    "opentelemetry.util.genai",
    "opentelemetry.instrumentation.openai",
    "opentelemetry.instrumentation.anthropic",
    "opentelemetry.instrumentation.bedrock",
    "opentelemetry.instrumentation.google_genai",
    "opentelemetry.instrumentation.google_generativeai",
    "opentelemetry.instrumentation.vertexai",
    "opentelemetry.instrumentation.langchain",
    "opentelemetry.instrumentation.llamaindex",
    "openinference.",
    "traceloop.",
    "com.anthropic.sdk",
    "logfire.openai",
    "logfire.anthropic",
    "pydantic-ai",
    "langfuse",
    "litellm",
)

# Strings, and lists of strings, stay under these keys alone.
KEPT_STRING_KEYS = frozenset(
    {
        # operation and span kind
        "gen_ai.operation.name",
        "gen_ai.output.type",
        "gen_ai.tool.type",
        "event.name",
        "llm.request.type",
        "openinference.span.kind",
        "traceloop.span.kind",
        "langfuse.observation.type",
        "logfire.span_type",
        "openai.api.type",
        # provider and model
        "gen_ai.provider.name",
        "gen_ai.system",
        "gen_ai.request.model",
        "gen_ai.response.model",
        "gen_ai.request.reasoning.level",
        "llm.provider",
        "llm.system",
        "llm.model_name",
        "embedding.model_name",
        "langfuse.observation.model.name",
        "openai.request.service_tier",
        "openai.response.service_tier",
        "openai.response.system_fingerprint",
        "server.address",
        # tool and agent names
        "gen_ai.tool.name",
        "gen_ai.agent.name",
        "gen_ai.workflow.name",
        "tool.name",
        "agent.name",
        # ids
        "gen_ai.agent.id",
        "gen_ai.conversation.id",
        "gen_ai.request.previous_response.id",
        "gen_ai.response.id",
        "gen_ai.tool.call.id",
        "session.id",
        "user.id",
        "enduser.id",
        "logfire.pending_parent_id",
        # outcome
        "gen_ai.response.finish_reasons",
        "llm.finish_reason",
        "error.type",
        "exception.type",
    }
)

# Single numbers and booleans stay, except under these prefixes, where they are flattened content.
CONTENT_KEY_PREFIXES = (
    "gen_ai.prompt.",
    "gen_ai.completion.",
    "gen_ai.input.",
    "gen_ai.output.",
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.call.result",
    "gen_ai.tool.definitions",
    "gen_ai.retrieval.",
    "llm.input_messages.",
    "llm.output_messages.",
    "llm.prompt_template.",
    "llm.tools.",
    "llm.request.functions.",
    "embedding.embeddings.",
    "retrieval.documents.",
    "reranker.input_documents.",
    "reranker.output_documents.",
    "tool.parameters",
    "tool.arguments",
    "tool_arguments",
    "tool_response",
    "input.",
    "output.",
    "metadata.",
    "traceloop.association.properties.",
    "traceloop.entity.input",
    "traceloop.entity.output",
    "traceloop.prompt.template_variables.",
    "langfuse.observation.input",
    "langfuse.observation.output",
    "langfuse.observation.metadata",
    "langfuse.trace.metadata",
)

# Usage and cost that a backend reads as a JSON string: the numbers in it stay.
JSON_NUMBER_KEYS = frozenset({"langfuse.observation.usage_details", "langfuse.observation.cost_details"})
