apiVersion: 1
providers:
  - name: picnicd
    options:
      path: /etc/grafana/dashboards
