image:
  pullSecrets: [{ name: registry }]
service:
  annotations: { example.com/internal: "true" }
acme:
  enabled: true
crl:
  enabled: true
fpga:
  enabled: true
  cards: [l1:/dev/xdma0, l5:/dev/xdma1]
  groups: [44]
env:
  PICNICD_WORKERS: 4
  PICNICD_MAX_HELD_BYTES: 536870912
  OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4317
nodeSelector: { example.com/pool: signing }
tolerations: [{ key: signing, operator: Exists }]
