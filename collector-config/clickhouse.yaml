# Add `--config clickhouse.yaml` to also store the spans in ClickHouse. The exporter creates the table
# `otel_traces`, and lineage.sql links the calls in it.

exporters:
  clickhouse:
    endpoint: ${env:CLICKHOUSE_ENDPOINT:-tcp://127.0.0.1:9000}
    database: ${env:CLICKHOUSE_DATABASE:-otel}
    username: ${env:CLICKHOUSE_USER:-default}
    password: ${env:CLICKHOUSE_PASSWORD:-}
    ttl: ${env:CLICKHOUSE_TTL:-720h}
    sending_queue:
      sizer: items
      queue_size: 100000
      # ClickHouse wants few, large inserts.
      batch:
        min_size: 10000
        flush_timeout: 5s

service:
  pipelines:
    traces/clickhouse:
      receivers: [forward/clean]
      exporters: [clickhouse]
