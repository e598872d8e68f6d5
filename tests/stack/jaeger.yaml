# Jaeger in memory, without the fixed ports of its built-in configuration.
extensions:
  jaeger_storage:
    backends:
      memory:
        memory: {max_traces: 10000}
  jaeger_query:
    storage: {traces: memory}
    http: {endpoint: "${env:API_ADDRESS}"}
    grpc: {endpoint: "${env:GRPC_ADDRESS}"}

receivers:
  otlp:
    protocols:
      http: {endpoint: "${env:OTLP_ADDRESS}"}

exporters:
  jaeger_storage_exporter: {trace_storage: memory}

service:
  extensions: [jaeger_storage, jaeger_query]
  telemetry:
    metrics: {level: none}
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [jaeger_storage_exporter]
