# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: rewrites alert where they rise, not where they are usual or the calls are few
    interval: 1m
    input_series:
      - series: otel_capture_calls_total{service_name="rising", capture_status="ok", lineage_status="continued"}
        values: 0+10x180
      - series: otel_capture_calls_total{service_name="rising", capture_status="ok", lineage_status="rewritten"}
        values: _x150 0+10x30
      - series: otel_capture_calls_total{service_name="usual", capture_status="ok", lineage_status="rewritten"}
        values: 0+10x180
      - series: otel_capture_calls_total{service_name="few", capture_status="ok", lineage_status="rewritten"}
        values: _x150 0+1x30
    alert_rule_test:
      - {alertname: RewritesRising, eval_time: 149m, exp_alerts: []}
      - alertname: RewritesRising
        eval_time: 180m
        exp_alerts:
          - exp_labels: {service_name: rising, severity: warning}
            exp_annotations:
              summary: rising rewrites its history in 50% of calls
              description: Each rewrite costs the prompt cache. otel_capture_lost_tokens_total names the change.

  - name: a cause alerts where it lasts and costs over a tenth of the input, and the calls are not few
    interval: 1m
    input_series:
      - series: otel_capture_calls_total{service_name="costly", capture_status="ok"}
        values: 0+10x60
      - series: otel_capture_context_tokens_sum{service_name="costly", model="small"}
        values: 0+60000x60
      - series: otel_capture_context_tokens_sum{service_name="costly", model="large"}
        values: 0+40000x60
      - series: otel_capture_missed_tokens_total{service_name="costly", model="small", cause="expired"}
        values: 0+20000x30 600000x30
      - series: otel_capture_missed_tokens_total{service_name="costly", model="large", cause="expired"}
        values: 0+5000x30 150000x30
      - series: otel_capture_missed_tokens_total{service_name="costly", model="small", cause="unexplained"}
        values: 0+9000x60
      - series: otel_capture_calls_total{service_name="few", capture_status="ok"}
        values: 0+1x60
      - series: otel_capture_context_tokens_sum{service_name="few", model="small"}
        values: 0+10000x60
      - series: otel_capture_missed_tokens_total{service_name="few", model="small", cause="rewritten"}
        values: 0+9000x60
    alert_rule_test:
      - {alertname: CacheMisses, eval_time: 8m, exp_alerts: []}
      - alertname: CacheMisses
        eval_time: 30m
        exp_alerts:
          - exp_labels: {service_name: costly, cause: expired, severity: warning}
            exp_annotations:
              summary: 25% of the input of costly missed the prompt cache
              description: The cause is expired. docs/cache-misses.md has its cure.
      - {alertname: CacheMisses, eval_time: 50m, exp_alerts: []}

  - name: one looping call alerts, and the alert ends by itself
    interval: 1m
    input_series:
      - series: otel_capture_looping_calls_total{service_name="agent", model="small"}
        values: 0x10 1x30
    alert_rule_test:
      - {alertname: ToolLoop, eval_time: 10m, exp_alerts: []}
      - alertname: ToolLoop
        eval_time: 12m
        exp_alerts:
          - exp_labels: {service_name: agent, model: small, severity: warning}
            exp_annotations:
              summary: small repeats the same tool calls in agent
              description: Look for spans with otel_capture.count.tool_cycle_turns or tool_call_streak of 3 or more.
      - {alertname: ToolLoop, eval_time: 30m, exp_alerts: []}

  - name: capture is degraded above one call in twenty
    interval: 1m
    input_series:
      - series: otel_capture_calls_total{service_name="cut", capture_status="ok"}
        values: 0+30x30
      - series: otel_capture_calls_total{service_name="cut", capture_status="incomplete"}
        values: 0+10x30
      - series: otel_capture_calls_total{service_name="fine", capture_status="ok"}
        values: 0+99x30
      - series: otel_capture_calls_total{service_name="fine", capture_status="too_large"}
        values: 0+1x30
      - series: otel_capture_calls_total{service_name="few", capture_status="error"}
        values: 0+1x30
    alert_rule_test:
      - alertname: CaptureDegraded
        eval_time: 30m
        exp_alerts:
          - exp_labels: {service_name: cut, severity: warning}
            exp_annotations:
              summary: 25% of the calls of cut were not read in full
              description: Their lineage is missing. The capture_status label of otel_capture_calls_total says why.
