# Add `--config file.yaml` to also write the spans as OTLP JSON lines, which `otel-capture report` reads.

exporters:
  file:
    path: ${env:TRACES_FILE:-traces.jsonl}
    append: true

service:
  pipelines:
    traces/file:
      receivers: [forward/clean]
      exporters: [file]
