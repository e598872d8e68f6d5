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
              description: Look for spans with otel_capture.count.tool_call_streak of 3 or more.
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
