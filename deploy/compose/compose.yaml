# docs/deploy.md has the steps. Every port is on loopback, and both secrets are files that you make.
name: picnicd

x-picnicd: &picnicd
  image: picnicd
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
  environment:
    PICNICD_DATABASE_URL: postgres://picnicd@postgres/picnicd
    PICNICD_DATABASE_PASSWORD_FILE: /run/secrets/database-password
    OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4317
    OTEL_TRACES_SAMPLER: parentbased_traceidratio
    OTEL_TRACES_SAMPLER_ARG: "0.01"
  secrets: [database-password]
  volumes: [picnicd:/var/lib/picnicd]
  networks: [default, database]
  depends_on:
    postgres:
      condition: service_healthy
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  ulimits:
    memlock: -1
    nofile: 16384

services:
  # For `init` and the other commands of the host.
  host:
    <<: *picnicd
    profiles: [setup]
    command: [--help]

  picnicd:
    <<: *picnicd
    ports: ["127.0.0.1:50051:50051"]
    restart: unless-stopped
    stop_grace_period: 30s

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: picnicd
      POSTGRES_PASSWORD_FILE: /run/secrets/database-password
    secrets: [database-password]
    volumes: [postgres:/var/lib/postgresql/data]
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=picnicd]
      interval: 2s
      retries: 30
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana-password
    secrets: [grafana-password]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/picnicd.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/picnicd.yaml:ro
      - ../monitoring/dashboard.json:/etc/grafana/dashboards/picnicd.json:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

  collector:
    image: otel/opentelemetry-collector:0.130.0
    volumes: [./collector.yaml:/etc/otelcol/config.yaml:ro]
    restart: unless-stopped

networks:
  database:
    internal: true

secrets:
  database-password:
    file: secrets/database-password
  grafana-password:
    file: secrets/grafana-password

volumes:
  picnicd:
  postgres:
  prometheus:
  grafana:
