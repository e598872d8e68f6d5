"""What marks a span as a GenAI library's. Tables only: the Collector's rules come from them."""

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
    "langfuse.trace.input",
    "langfuse.trace.output",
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
