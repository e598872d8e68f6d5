apiVersion: 1
providers:
  - name: otel-capture
    options:
      path: /etc/grafana/dashboards
