"""The keys of the standard conventions, old and new, that hold names and no content.

Statements, URLs, paths, headers, message keys and people's names are left out on purpose.
"""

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
