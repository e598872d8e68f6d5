# A stack for one machine. It has no authentication, so every port is published on loopback only.
name: otel-capture

services:
  collector:
    image: otel/opentelemetry-collector-contrib:0.165.0
    command:
      - --feature-gates=ottl.functions.enableLambda
      - --config=/etc/otel-capture/collector.yaml
      - --config=/etc/otel-capture/counts-only.yaml
    environment:
      COLLECTOR_GRPC_ADDRESS: 0.0.0.0:4317
      COLLECTOR_HTTP_ADDRESS: 0.0.0.0:4318
      COLLECTOR_METRICS_ADDRESS: 0.0.0.0:8889
      COLLECTOR_TELEMETRY_HOST: 0.0.0.0
      BACKEND_ENDPOINT: http://jaeger:4318
    volumes:
      - ./collector.yaml:/etc/otel-capture/collector.yaml:ro
      - ./counts-only.yaml:/etc/otel-capture/counts-only.yaml:ro
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]

  jaeger:
    image: jaegertracing/jaeger:2.12.0
    ports: ["127.0.0.1:16686:16686"]

  prometheus:
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/otel-capture/prometheus.yaml, --storage.tsdb.path=/prometheus]
    volumes:
      - ./prometheus:/etc/otel-capture:ro
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.2.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/otel-capture.json
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/otel-capture.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/otel-capture.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/otel-capture.json:ro
    ports: ["127.0.0.1:3000:3000"]
