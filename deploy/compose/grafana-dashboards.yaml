apiVersion: 1
providers:
  - name: gemmd
    type: file
    options:
      path: /etc/grafana/dashboards
