global:
  scrape_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: picnicd
    static_configs:
      - targets: ["picnicd:9464"]
