"""What may stay on a filtered span. Tables only: the Collector's rules come from them."""

# The keys of the standard conventions, old and new, that hold names and no content. Statements, URLs, paths,
# headers, message keys and people's names are left out on purpose.
_BY_NAMESPACE = {
    "aws": """
        bedrock.guardrail.id bedrock.knowledge_base.id dynamodb.index_name dynamodb.table_names
        extended_request_id kinesis.stream_name lambda.invoked_arn region request_id s3.bucket sns.topic.arn
    """,
    "client": "address",
    "cloud": "account.id availability_zone platform provider region resource_id",
    "cloudevents": "event_id event_spec_version event_type",
    "code": "file.path filepath function function.name namespace",
    "db": """
        cassandra.table client.connection.pool.name collection.name mongodb.collection name namespace
        operation operation.name query.summary response.status_code sql.table stored_procedure.name system
        system.name
    """,
    "deployment": "environment environment.name",
    "dns": "question.name",
    "enduser": "id pseudo.id",
    "error": "type",
    "event": "name",
    "exception": "type",
    "faas": "document.operation invocation.id invoked_name invoked_provider invoked_region name trigger",
    "feature_flag": "key provider.name result.reason result.variant set.id version",
    "graphql": "operation.name operation.type",
    "http": "flavor host method request.method request.method_original route scheme server_name",
    "jsonrpc": "protocol.version request.id",
    "log": "iostream record.uid",
    "messaging": """
        client.id consumer.group.name destination.name destination.partition.id destination.subscription.name
        destination.template kafka.cluster.id kafka.consumer.group message.conversation_id message.id
        operation operation.name operation.type rabbitmq.destination.routing_key system system.name
    """,
    "net": """
        host.ip host.name peer.ip peer.name protocol.name protocol.version sock.family sock.host.addr
        sock.peer.addr transport
    """,
    "network": "local.address peer.address protocol.name protocol.version transport type",
    "peer": "service",
    "rpc": """
        connect_rpc.error_code jsonrpc.request_id jsonrpc.version message.type method method_original
        response.status_code service status_code system system.name
    """,
    "server": "address",
    "service": "name namespace peer.name peer.namespace version",
    "session": "id previous_id",
    "thread": "name",
    "tls": "cipher protocol.name protocol.version",
    "url": "domain scheme template",
    "user": "hash id",
    "user_agent": "name synthetic.type version",
}

STANDARD_KEYS = frozenset(f"{space}.{key}" for space, keys in _BY_NAMESPACE.items() for key in keys.split())


# Names, and lists of names, stay under these keys alone.
KEPT_STRING_KEYS = STANDARD_KEYS | frozenset(
    {
        # operation and span kind
        "gen_ai.operation.name",
        "gen_ai.output.type",
        "gen_ai.tool.type",
        "gen_ai.token.type",
        "gen_ai.request.encoding_formats",
        "gen_ai.openai.request.response_format",
        "mcp.method.name",
        "mcp.protocol.version",
        "fastmcp.component.type",
        "haystack.component.type",
        "haystack.agent.hook.point",
        "haystack.agent.hook.type",
        "messaging.message.type",
        "mlflow.spanType",
        "mlflow.message.format",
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
        "llm.request.model_name",
        "llm.response.model_name",
        "litellm.provider.model",
        "embedding.model_name",
        "reranker.model_name",
        "mlflow.llm.model",
        "mlflow.llm.provider",
        "langfuse.observation.model.name",
        "openai.request.service_tier",
        "openai.response.service_tier",
        "openai.response.system_fingerprint",
        "anthropic.request.service_tier",
        "anthropic.response.service_tier",
        "gen_ai.openai.request.service_tier",
        "gen_ai.openai.response.service_tier",
        "gen_ai.openai.response.system_fingerprint",
        # names of tools, agents and prompts
        "gen_ai.tool.name",
        "gen_ai.agent.name",
        "gen_ai.agent.version",
        "gen_ai.tool.version",
        "gen_ai.skill.name",
        "gen_ai.prompt.name",
        "gen_ai.prompt.version",
        "gen_ai.evaluation.name",
        "llm.prompt_template.version",
        "fastmcp.server.name",
        "haystack.component.name",
        "haystack.tool.name",
        "haystack.agent.hook.name",
        "mlflow.spanFunctionName",
        "recipient_agent_class",
        "sender_agent_class",
        "lk.agent_name",
        "gen_ai.workflow.name",
        "tool.name",
        "agent.name",
        "graph.node.id",
        "graph.node.parent_id",
        "gen_ai.task.name",
        "traceloop.entity.name",
        "traceloop.workflow.name",
        "langfuse.trace.name",
        "langfuse.observation.prompt.name",
        # ids
        "gen_ai.agent.id",
        "gen_ai.conversation.id",
        "gen_ai.request.previous_response.id",
        "gen_ai.response.id",
        "anthropic.request.id",
        "gen_ai.tool.call.id",
        "gen_ai.data_source.id",
        "event_loop.cycle_id",
        "event_loop.parent_cycle_id",
        "mcp.session.id",
        "gcp.vertex.agent.event_id",
        "gcp.vertex.agent.invocation_id",
        "gcp.vertex.agent.session_id",
        "mlflow.experimentId",
        "mlflow.traceRequestId",
        "logfire.pending_parent_id",
        "gen_ai.agent.call.id",
        "litellm.call_id",
        "traceloop.association.properties.session_id",
        "traceloop.association.properties.user_id",
        # where Langfuse files a trace
        "langfuse.environment",
        "langfuse.release",
        "langfuse.version",
        # outcome
        "gen_ai.response.finish_reasons",
        "gen_ai.response.status",
        "gen_ai.tool.status",
        "gen_ai.evaluation.score.label",
        "llm.finish_reason",
        "anthropic.message.stop_reason",
        "gen_ai.task.status",
        "litellm.usage.provider_status",
        "langfuse.observation.level",
        "langfuse.observation.completion_start_time",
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
    "gen_ai.retrieval.documents",
    "gen_ai.retrieval.query",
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
    "haystack.agent.input",
    "haystack.agent.output",
    "haystack.agent.step.llm.",
    "haystack.agent.step.tool.",
    "haystack.component.input",
    "haystack.component.output",
    "haystack.pipeline.input",
    "haystack.pipeline.output",
    "lk.pii.",
    "mcp.request.argument",
    "mcp.response.",
    "db.operation.parameter.",
    "db.query.parameter.",
    "db.query.result.",
    "db.search.result.",
)

# Usage and cost that a backend reads as a JSON string: the numbers in it stay.
JSON_NUMBER_KEYS = frozenset(
    {
        "gen_ai.usage.raw",
        "langfuse.observation.usage_details",
        "langfuse.observation.cost_details",
        "mlflow.chat.tokenUsage",
        "mlflow.llm.cost",
    }
)

# The first of these that a span has is its operation.
OPERATION_KEYS = (
    "gen_ai.operation.name",
    "mcp.method.name",
    "http.request.method",
    "http.method",
    "db.operation.name",
    "db.operation",
    "messaging.operation.name",
    "messaging.operation",
    "rpc.method",
    "openinference.span.kind",
    "traceloop.span.kind",
    "langfuse.observation.type",
    "llm.request.type",
)

# Names that hold content, by the start of their scope.
CONTENT_IN_NAME = {
    "": r"://|^resources/(?:read|subscribe|unsubscribe) ",  # a URL, or the URI of an MCP resource
    "fastmcp": r"^delegate .*[:/]",
    "openinference.instrumentation.crewai": r"\.(?:execute|_execute_core)$",  # the task's prompt
    "opentelemetry.instrumentation.crewai": r"\.task$",  # likewise
}

# A URL goes, but its host stays. By default, HTTP instrumentations name it nowhere else.
HOST_KEY = "server.address"
URL_KEYS = ("url.full", "http.url")
HOST_IN_URL = r"^\w+://(?:[^/?#]*@)?(?P<host>[\w.-]{1,253}|\[[\w:.]{2,45}\])(?::\d*)?(?:[/?#]|$)"
