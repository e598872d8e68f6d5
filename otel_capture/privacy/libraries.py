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
    "crewai.",
    "gcp.vertex.agent.",
    "haystack.",
    "llamaindex.",
    "lk.pii.",
    "mcp.",
    "mlflow.span",
    # a vector store's queries and documents
    "db.query.embeddings",
    "db.query.result",
    "db.search.",
)

# But these keys do not. They only say which conversation or agent a span belongs to, and the application or
# baggage puts them on spans of every kind.
CONTEXT_KEY_PREFIXES = (
    "gen_ai.agent.id",
    "gen_ai.agent.name",
    "gen_ai.agent.version",
    "gen_ai.conversation.id",
    "gen_ai.workflow.name",
    "traceloop.association.properties.",
    "traceloop.entity.path",
    "traceloop.workflow.name",
)

# A span is also GenAI if its name starts like this. Haystack's scope is the application's to choose.
GENAI_NAME_PREFIXES = ("haystack.",)

# OpenTelemetry's and OpenLLMetry's instrumentations share a namespace with those of ordinary libraries.
_INSTRUMENTED = """
    agno aiobotocore.bedrock alephalpha anthropic bedrock botocore.bedrock chromadb cohere crewai genai
    google_genai google_generativeai groq haystack lancedb langchain litellm llamaindex marqo mcp milvus
    mistralai ollama openai pinecone qdrant replicate sagemaker together transformers vertexai voyageai
    watsonx weaviate writer
"""

# And so is one whose instrumentation scope starts like this; "mcp." also fits "mcp" itself. The scope of a
# record from Python's logging is its logger's name.
GENAI_SCOPE_PREFIXES = (
    "otel_capture",
    # instrumentations
    *(f"opentelemetry.instrumentation.{name}" for name in _INSTRUMENTED.split()),
    "opentelemetry.util.genai",
    "langfuse",
    "logfire.anthropic",
    "logfire.openai",
    "mlflow.tracing.",
    "openinference.",
    "openlit.",
    "traceloop.",
    # clients, which log a request before they send it, and so before we could know its text
    "aiobotocore.",
    "anthropic.",
    "azure.ai.inference.",
    "botocore.",
    "cerebras.cloud.",
    "cohere.",
    "com.anthropic.sdk",
    "google.ai.generativelanguage",
    "google.cloud.aiplatform",
    "google.genai.",
    "google.generativeai.",
    "google_genai.",
    "groq.",
    "huggingface_hub.inference.",
    "instructor.",
    "litellm",
    "LiteLLM",
    "mistralai.",
    "ollama.",
    "openai.",
    "together.",
    "vertexai.",
    "xai_sdk.",
    # frameworks
    "agent_framework.",
    "agent_runtime ",  # Semantic Kernel's
    "autogen ",
    "autogen-core.",
    "autogen_agentchat.",
    "autogen_core.",
    "autogen_ext.",
    "crewai.",
    "dspy.",
    "gcp.vertex.agent.",
    "google.adk.",
    "google_adk.",
    "haystack.",
    "haystack_integrations.",
    "livekit-agents.",
    "livekit.agents.",
    "livekit.plugins.",
    "llama_index.",
    "llamaindex.",
    "pydantic-ai",
    "semantic_kernel.",
    "smolagents.",
    "strands.",
    # the Model Context Protocol
    "fastmcp.",
    "mcp.",
    "mcp-python-sdk.",
)
