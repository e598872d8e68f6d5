# Add `--config logs.yaml` to also accept log records and send them on, GenAI records without their text.

exporters:
  otlp_http/logs:
    endpoint: ${env:LOGS_ENDPOINT}

service:
  pipelines:
    logs:
      receivers: [otlp]
      processors: [memory_limiter, transform/counts_only, batch]
      exporters: [otlp_http/logs]
