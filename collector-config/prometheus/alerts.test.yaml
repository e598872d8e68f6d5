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

  - name: the cost of a conversation alerts where a new version raised it, not where only the traffic grew
    interval: 10m
    input_series:
      - series: otel_capture_cost_total{service_name="dearer", service_version="1"}
        values: 0+10x48
      - series: otel_capture_conversations_total{service_name="dearer", service_version="1"}
        values: 0+100x48
      - series: otel_capture_cost_total{service_name="dearer", service_version="2"}
        values: _x48 0+20x42
      - series: otel_capture_conversations_total{service_name="dearer", service_version="2"}
        values: _x48 0+100x42
      - series: otel_capture_cost_total{service_name="busier", service_version="1"}
        values: 0+10x48
      - series: otel_capture_conversations_total{service_name="busier", service_version="1"}
        values: 0+100x48
      - series: otel_capture_cost_total{service_name="busier", service_version="2"}
        values: _x48 0+50x42
      - series: otel_capture_conversations_total{service_name="busier", service_version="2"}
        values: _x48 0+500x42
      - series: otel_capture_cost_total{service_name="few", service_version="1"}
        values: 0+10x48
      - series: otel_capture_conversations_total{service_name="few", service_version="1"}
        values: 0+100x48
      - series: otel_capture_cost_total{service_name="few", service_version="2"}
        values: _x48 0+1x42
      - series: otel_capture_conversations_total{service_name="few", service_version="2"}
        values: _x48 0+1x42
      - series: otel_capture_cost_total{service_name="same", service_version="1"}
        values: 0+10x48 490+30x42
      - series: otel_capture_conversations_total{service_name="same", service_version="1"}
        values: 0+100x90
    alert_rule_test:
      - {alertname: ConversationCostRising, eval_time: 8h, exp_alerts: []}
      - alertname: ConversationCostRising
        eval_time: 9h
        exp_alerts:
          - exp_labels: {service_name: dearer, service_version: "2", severity: warning}
            exp_annotations:
              summary: A conversation of dearer 2 costs 2.0 times as much as before the deployment
              description: Compare the two versions with otel-capture report.

  - name: unpriced calls alert where their share rises, not where it is usual or small, or the calls are few
    interval: 1m
    input_series:
      - series: gen_ai_client_operation_duration_seconds_count{service_name="rising"}
        values: 0+10x180
      - series: otel_capture_unpriced_calls_total{service_name="rising"}
        values: _x150 0+2x30
      - series: gen_ai_client_operation_duration_seconds_count{service_name="usual"}
        values: 0+10x180
      - series: otel_capture_unpriced_calls_total{service_name="usual"}
        values: 0+5x180
      - series: gen_ai_client_operation_duration_seconds_count{service_name="small"}
        values: 0+100x180
      - series: otel_capture_unpriced_calls_total{service_name="small"}
        values: _x150 0+2x30
      - series: gen_ai_client_operation_duration_seconds_count{service_name="few"}
        values: 0+1x180
      - series: otel_capture_unpriced_calls_total{service_name="few"}
        values: _x150 0+1x30
    alert_rule_test:
      - {alertname: UnpricedCallsRising, eval_time: 149m, exp_alerts: []}
      - alertname: UnpricedCallsRising
        eval_time: 180m
        exp_alerts:
          - exp_labels: {service_name: rising, severity: warning}
            exp_annotations:
              summary: 20% of the calls of rising have no whole price
              description: Its dollars are too low. otel_capture_unpriced_calls_total names the model.
