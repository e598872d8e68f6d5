# OTLP in, GenAI text removed, traces out to any OTLP backend, and metrics for Prometheus.
#
#   otelcol-contrib --feature-gates=ottl.functions.enableLambda --config collector.yaml --config counts-only.yaml
#
#   otlp ─► counts_only ─► batch ─► forward/clean ─┬─► the backend
#                                                  ├─► metrics ─► Prometheus
#                                                  └─► file.yaml, clickhouse.yaml
#   otlp ─► counts_only ─► the applications' own metrics ─► Prometheus
#
# Give a pipeline of your own `forward/clean` as its receiver, and it too gets spans without text.

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:COLLECTOR_GRPC_ADDRESS:-127.0.0.1:4317}
      http:
        endpoint: ${env:COLLECTOR_HTTP_ADDRESS:-127.0.0.1:4318}

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: ${env:COLLECTOR_MEMORY_MIB:-1024}

  batch:
    timeout: 1s
    send_batch_size: 2048
    send_batch_max_size: 2048

  # One spelling for what the metrics read. It edits their copy of a span, never the exported one.
  transform/usage:
    error_mode: ignore
    trace_statements:
      - conditions:
          - span.attributes["otel_capture.status"] != nil
        statements:
          # From here, generate_keys.py writes the keys of otel_capture/calls/facts.py.
          - >-
            set(span.attributes["model"], Coalesce([
            span.attributes["gen_ai.request.model"],
            span.attributes["llm.model_name"],
            span.attributes["langfuse.observation.model.name"],
            "unknown"]))
          - >-
            set(span.attributes["input_tokens"], Coalesce([
            span.attributes["gen_ai.usage.input_tokens"],
            span.attributes["gen_ai.usage.prompt_tokens"],
            span.attributes["llm.token_count.prompt"],
            -1]))
          - >-
            set(span.attributes["cache_read_tokens"], Coalesce([
            span.attributes["gen_ai.usage.cache_read.input_tokens"],
            span.attributes["gen_ai.usage.cache_read_input_tokens"],
            span.attributes["gen_ai.usage.prompt_tokens_details.cached_tokens"],
            span.attributes["gen_ai.usage.details.cache_read_tokens"],
            span.attributes["llm.token_count.prompt_details.cache_read"],
            0]))
          - >-
            set(span.attributes["cache_write_tokens"], Coalesce([
            span.attributes["gen_ai.usage.cache_write.input_tokens"],
            span.attributes["gen_ai.usage.cache_creation.input_tokens"],
            span.attributes["gen_ai.usage.cache_write_input_tokens"],
            span.attributes["gen_ai.usage.cache_creation_input_tokens"],
            span.attributes["gen_ai.usage.prompt_tokens_details.cache_creation_tokens"],
            span.attributes["gen_ai.usage.details.cache_write_tokens"],
            span.attributes["llm.token_count.prompt_details.cache_write"],
            0]))
          - >-
            set(span.attributes["output_tokens"], Coalesce([
            span.attributes["gen_ai.usage.output_tokens"],
            span.attributes["gen_ai.usage.completion_tokens"],
            span.attributes["llm.token_count.completion"],
            0]))
          - >-
            set(span.attributes["reasoning_tokens"], Coalesce([
            span.attributes["gen_ai.usage.reasoning.output_tokens"],
            span.attributes["gen_ai.usage.reasoning_tokens"],
            span.attributes["gen_ai.usage.details.reasoning_tokens"],
            span.attributes["llm.token_count.completion_details.reasoning"],
            0]))
          - >-
            set(span.attributes["input_without_cache"],
            IsMatch(scope.name, "^(?:opentelemetry\\.instrumentation\\.botocore|openlit\\.instrumentation\\.anthropic|openlit\\.instrumentation\\.bedrock)"))
          # To here.
          - set(span.attributes["cache_read_tokens"], 0) where span.attributes["cache_read_tokens"] < 0
          - set(span.attributes["cache_write_tokens"], 0) where span.attributes["cache_write_tokens"] < 0
          # Some libraries leave the cached tokens out of the input, but not a call that we read first hand.
          - >-
            set(span.attributes["input_without_cache"], false)
            where span.attributes["otel_capture.source"] == "direct" or span.attributes["otel_capture.source"] == "wire"
          - >-
            set(span.attributes["input_tokens"], Int(span.attributes["input_tokens"])
            + Int(span.attributes["cache_read_tokens"]) + Int(span.attributes["cache_write_tokens"]))
            where span.attributes["input_tokens"] >= 0 and span.attributes["input_without_cache"] == true
          - set(span.attributes["capture_status"], span.attributes["otel_capture.status"])
          - set(span.attributes["lineage_status"], Coalesce([span.attributes["otel_capture.lineage.status"], "none"]))
          - set(span.attributes["change"], Coalesce([span.attributes["otel_capture.lineage.change"], "none"]))
          - set(span.attributes["cause"], Coalesce([span.attributes["otel_capture.cache.cause"], "unknown"]))
          # The label `part` must have the values that are given below, and no other.
          - delete_key(span.attributes, "part")
          # What the other counts leave over is the user's part, unless an older package did not count the model's.
          - >-
            set(span.attributes["other_chars"], span.attributes["otel_capture.count.input_chars"]
            - span.attributes["otel_capture.count.instruction_chars"]
            - span.attributes["otel_capture.count.reasoning_chars"]
            - span.attributes["otel_capture.count.tool_result_chars"]
            - Int(Coalesce([span.attributes["otel_capture.count.model_chars"], 0])))
            where span.attributes["otel_capture.count.input_chars"] != nil

  # Two libraries in one process may write the same metric. Prometheus must get them as two series.
  transform/scope:
    metric_statements:
      - set(datapoint.attributes["otel.scope"], scope.name)

  # A quiet service keeps its counters, so that Prometheus sees its next call as an increase.
  delta_to_cumulative:
    max_stale: 24h

connectors:
  forward/clean:

  signal_to_metrics:
    spans:
      - name: otel_capture.calls
        description: Model calls
        conditions: &calls
          - span.attributes["otel_capture.status"] != nil
        include_resource_attributes: &service
          - key: service.name
        attributes:
          - key: model
          - key: capture_status
          - key: lineage_status
        sum: {value: "1", monotonic: true}

      - name: otel_capture.rewrites
        description: Calls that rewrote their parent's request, by the first change
        conditions: &rewrites
          - span.attributes["otel_capture.lineage.status"] == "rewritten"
        include_resource_attributes: *service
        attributes: &model_and_change
          - key: model
          - key: change
        sum: {value: "1", monotonic: true}

      - name: otel_capture.lost_tokens
        description: Estimated input tokens that rewrites put beyond the intact prefix, by the first change
        conditions: *rewrites
        include_resource_attributes: *service
        attributes: *model_and_change
        sum:
          value: Int(Coalesce([span.attributes["otel_capture.lineage.lost_tokens"], 0]))
          monotonic: true

      - name: otel_capture.context_tokens
        description: Input tokens of a call, cached ones included
        conditions: &calls_with_usage
          - span.attributes["otel_capture.status"] != nil and span.attributes["input_tokens"] > 0
        include_resource_attributes: *service
        attributes: &model
          - key: model
        histogram:
          value: Double(span.attributes["input_tokens"])
          buckets: [250, 500, 1000, 2000, 4000, 8000, 16000, 32000, 64000, 128000, 256000, 512000, 1024000]

      - name: otel_capture.cache_read_tokens
        description: Input tokens that the provider read from its prompt cache
        conditions: *calls_with_usage
        include_resource_attributes: *service
        attributes: *model
        sum:
          value: Int(span.attributes["cache_read_tokens"])
          monotonic: true

      - name: otel_capture.cache_write_tokens
        description: Input tokens that the provider wrote to its prompt cache
        conditions:
          - span.attributes["otel_capture.status"] != nil and span.attributes["cache_write_tokens"] > 0
        include_resource_attributes: *service
        attributes: *model
        sum:
          value: Int(span.attributes["cache_write_tokens"])
          monotonic: true

      - name: otel_capture.output_tokens
        description: Output tokens, reasoning included
        conditions:
          - span.attributes["otel_capture.status"] != nil and span.attributes["output_tokens"] > 0
        include_resource_attributes: *service
        attributes: *model
        sum:
          value: Int(span.attributes["output_tokens"])
          monotonic: true

      - name: otel_capture.reasoning_tokens
        description: Output tokens that the model spent on reasoning
        conditions:
          - span.attributes["otel_capture.status"] != nil and span.attributes["reasoning_tokens"] > 0
        include_resource_attributes: *service
        attributes: *model
        sum:
          value: Int(span.attributes["reasoning_tokens"])
          monotonic: true

      # One metric, with an entry for each part of the context.
      - &context_part
        name: otel_capture.context_chars
        description: Characters in the calls' requests, by part
        include_resource_attributes: *service
        attributes: [{key: model}, {key: part, default_value: tools}]
        conditions:
          - span.attributes["otel_capture.count.tool_definition_chars"] > 0
        sum:
          value: Int(span.attributes["otel_capture.count.tool_definition_chars"])
          monotonic: true
      - <<: *context_part
        attributes: [{key: model}, {key: part, default_value: instructions}]
        conditions:
          - span.attributes["otel_capture.count.instruction_chars"] > 0
        sum:
          value: Int(span.attributes["otel_capture.count.instruction_chars"])
          monotonic: true
      - <<: *context_part
        attributes: [{key: model}, {key: part, default_value: model}]
        conditions:
          - span.attributes["otel_capture.count.model_chars"] > 0
        sum:
          value: Int(span.attributes["otel_capture.count.model_chars"])
          monotonic: true
      - <<: *context_part
        attributes: [{key: model}, {key: part, default_value: reasoning}]
        conditions:
          - span.attributes["otel_capture.count.reasoning_chars"] > 0
        sum:
          value: Int(span.attributes["otel_capture.count.reasoning_chars"])
          monotonic: true
      - <<: *context_part
        attributes: [{key: model}, {key: part, default_value: tool_results}]
        conditions:
          - span.attributes["otel_capture.count.tool_result_chars"] > 0
        sum:
          value: Int(span.attributes["otel_capture.count.tool_result_chars"])
          monotonic: true
      - <<: *context_part
        attributes: [{key: model}, {key: part, default_value: user}]
        conditions:
          - span.attributes["other_chars"] > 0 and span.attributes["otel_capture.count.model_chars"] != nil
        sum:
          value: Int(span.attributes["other_chars"])
          monotonic: true
      - <<: *context_part
        attributes: [{key: model}, {key: part, default_value: unknown}]
        conditions:
          - span.attributes["other_chars"] > 0 and span.attributes["otel_capture.count.model_chars"] == nil
        sum:
          value: Int(span.attributes["other_chars"])
          monotonic: true

      - name: otel_capture.cache_misses
        description: Calls that missed the provider's prompt cache, by cause
        conditions: &misses
          - span.attributes["otel_capture.cache.status"] == "miss"
        include_resource_attributes: *service
        attributes: &model_and_cause
          - key: model
          - key: cause
        sum: {value: "1", monotonic: true}

      - name: otel_capture.missed_tokens
        description: Reusable input tokens that the provider did not read from its prompt cache, by cause
        conditions: *misses
        include_resource_attributes: *service
        attributes: *model_and_cause
        sum:
          value: Int(Coalesce([span.attributes["otel_capture.cache.missed_tokens"], 0]))
          monotonic: true

      # Every other call adds 0: Prometheus sees no increase in a counter that first appears at 1.
      - name: otel_capture.looping_calls
        description: Calls whose reply made the same tool calls for the third turn in a row, or repeated a longer cycle
        conditions: *calls
        include_resource_attributes: *service
        attributes: *model
        sum:
          # A service with an older package has only the streak.
          value: >-
            When(() => span.attributes["otel_capture.count.tool_cycle_turns"] >= 3
            or span.attributes["otel_capture.count.tool_call_streak"] >= 3, 1, 0)
          monotonic: true

exporters:
  otlp_http/backend:
    endpoint: ${env:BACKEND_ENDPOINT:-http://127.0.0.1:14318}
    sending_queue:
      sizer: items
      queue_size: 100000
    retry_on_failure:
      initial_interval: 1s
      max_elapsed_time: 10m

  prometheus:
    endpoint: ${env:COLLECTOR_METRICS_ADDRESS:-127.0.0.1:8889}
    metric_expiration: 24h
    without_scope_info: true
    resource_constant_labels:
      included: [service.name, service.version]

service:
  telemetry:
    metrics:
      readers:
        - pull:
            exporter:
              prometheus:
                host: ${env:COLLECTOR_TELEMETRY_HOST:-127.0.0.1}
                port: ${env:COLLECTOR_TELEMETRY_PORT:-8888}

  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, transform/counts_only, batch]
      exporters: [forward/clean]
    traces/backend:
      receivers: [forward/clean]
      exporters: [otlp_http/backend]
    traces/metrics:
      receivers: [forward/clean]
      processors: [transform/usage]
      exporters: [signal_to_metrics]
    metrics:
      receivers: [signal_to_metrics]
      processors: [delta_to_cumulative]
      exporters: [prometheus]
    metrics/applications:
      receivers: [otlp]
      processors: [memory_limiter, transform/counts_only, transform/scope]
      exporters: [prometheus]
