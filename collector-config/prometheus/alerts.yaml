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

  # Each process and tenant has series of its own, and `increase` would miss what each counted before its first
  # scrape. So these rules subtract the earlier value, and take the whole of a series that had none.
  - name: otel-capture-cost
    rules:
      - record: otel_capture:dollars:added1h
        expr: |
          sum by (service_name, service_version) (
            last_over_time(otel_capture_cost_total[1h]) - last_over_time(otel_capture_cost_total[1h] offset 1h) >= 0
            or last_over_time(otel_capture_cost_total[1h])
          )
      - record: otel_capture:conversations:added1h
        expr: |
          sum by (service_name, service_version) (
            last_over_time(otel_capture_conversations_total[1h]) - last_over_time(otel_capture_conversations_total[1h] offset 1h) >= 0
            or last_over_time(otel_capture_conversations_total[1h])
          )
      # The day that ended 6 hours ago. A version that did not run then counts as newly deployed.
      - record: otel_capture:dollars:earlier
        expr: |
          sum by (service_name, service_version) (
            last_over_time(otel_capture_cost_total[1d] offset 6h) - last_over_time(otel_capture_cost_total[1h] offset 30h) >= 0
            or last_over_time(otel_capture_cost_total[1d] offset 6h)
          )
      - record: otel_capture:conversations:earlier
        expr: |
          sum by (service_name, service_version) (
            last_over_time(otel_capture_conversations_total[1d] offset 6h) - last_over_time(otel_capture_conversations_total[1h] offset 30h) >= 0
            or last_over_time(otel_capture_conversations_total[1d] offset 6h)
          )

      - alert: ConversationCostRising
        expr: |
          (otel_capture:dollars:added1h / (otel_capture:conversations:added1h >= 20) unless otel_capture:dollars:earlier)
          / on (service_name) group_left () (
            (sum by (service_name) (otel_capture:dollars:earlier) > 0)
            / (sum by (service_name) (otel_capture:conversations:earlier) >= 20)
          ) > 1.3
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            A conversation of {{ $labels.service_name }} {{ $labels.service_version }} costs
            {{ $value | printf "%.1f" }} times as much as before the deployment
          description: Compare the two versions with otel-capture report.

      - record: otel_capture:unpriced_calls:added15m
        expr: |
          sum by (service_name) (
            last_over_time(otel_capture_unpriced_calls_total[15m]) - last_over_time(otel_capture_unpriced_calls_total[1h] offset 15m) >= 0
            or last_over_time(otel_capture_unpriced_calls_total[15m])
          )
      - record: otel_capture:all_calls:added15m
        expr: |
          sum by (service_name) (
            last_over_time(gen_ai_client_operation_duration_seconds_count[15m]) - last_over_time(gen_ai_client_operation_duration_seconds_count[1h] offset 15m) >= 0
            or last_over_time(gen_ai_client_operation_duration_seconds_count[15m])
          )
      - record: otel_capture:unpriced:ratio15m
        expr: |
          (otel_capture:unpriced_calls:added15m or 0 * otel_capture:all_calls:added15m)
          / (otel_capture:all_calls:added15m >= 20)

      - alert: UnpricedCallsRising
        expr: |
          otel_capture:unpriced:ratio15m > 0.05
          unless otel_capture:unpriced:ratio15m < 2 * avg_over_time(otel_capture:unpriced:ratio15m[1d] offset 1h)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls of {{ $labels.service_name }} have no whole price"
          description: Its dollars are too low. otel_capture_unpriced_calls_total names the model.
