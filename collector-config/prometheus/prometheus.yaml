global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: otel-capture
    static_configs:
      - targets: ["collector:8889"]
  - job_name: collector
    static_configs:
      - targets: ["collector:8888"]
