# gemmd on one GPU, with Prometheus and Grafana. Nothing asks for a password, so every port is on loopback.
name: gemmd

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  gemmd:
    <<: *confined
    image: gemmd
    pull_policy: never
    command: [--insecure, --device=cuda]
    read_only: true
    stop_grace_period: 25s  # Longer than the server's --drain-seconds.
    ports: ["127.0.0.1:50051:50051"]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../helm/gemmd/monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:  # Anyone may look, and there is no account that can change anything.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/gemmd.json
    volumes:
      - ./grafana-datasources.yaml:/etc/grafana/provisioning/datasources/gemmd.yaml:ro
      - ./grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/gemmd.yaml:ro
      - ../helm/gemmd/monitoring/dashboard.json:/etc/grafana/dashboards/gemmd.json:ro

volumes:
  prometheus:
