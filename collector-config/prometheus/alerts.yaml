groups:
  - name: otel-capture
    rules:
      - record: otel_capture:calls:increase15m
        expr: sum by (service_name) (increase(otel_capture_calls_total[15m]))

      # 0 for a service without rewrites, and absent under 20 calls, where a share says little.
      - record: otel_capture:rewritten:ratio15m
        expr: |
          (
            sum by (service_name) (increase(otel_capture_calls_total{lineage_status="rewritten"}[15m]))
            or 0 * otel_capture:calls:increase15m
          )
          / (otel_capture:calls:increase15m >= 20)

      # Against the service's own past, because some agents rewrite by design.
      - alert: RewritesRising
        expr: |
          otel_capture:rewritten:ratio15m > 0.1
          unless otel_capture:rewritten:ratio15m < 2 * avg_over_time(otel_capture:rewritten:ratio15m[1d] offset 1h)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.service_name }} rewrites its history in {{ $value | humanizePercentage }} of calls"
          description: Each rewrite costs the prompt cache. otel_capture_lost_tokens_total names the change.

      - alert: CacheMisses
        expr: |
          sum by (service_name, cause) (increase(otel_capture_missed_tokens_total[15m]))
          / on (service_name) group_left sum by (service_name) (increase(otel_capture_context_tokens_sum[15m])) > 0.1
          and on (service_name) otel_capture:calls:increase15m >= 20
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the input of {{ $labels.service_name }} missed the prompt cache"
          description: "The cause is {{ $labels.cause }}. docs/cache-misses.md has its cure."

      - alert: ToolLoop
        expr: sum by (service_name, model) (increase(otel_capture_looping_calls_total[10m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.model }} repeats the same tool calls in {{ $labels.service_name }}"
          description: Look for spans with otel_capture.count.tool_cycle_turns or tool_call_streak of 3 or more.

      - alert: CaptureDegraded
        expr: |
          sum by (service_name) (increase(otel_capture_calls_total{capture_status!="ok"}[15m]))
          / otel_capture:calls:increase15m > 0.05
          and otel_capture:calls:increase15m >= 20
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls of {{ $labels.service_name }} were not read in full"
          description: Their lineage is missing. The capture_status label of otel_capture_calls_total says why.
