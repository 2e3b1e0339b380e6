replicas: 3

# No image is published: build deploy/Dockerfile, and push it to your registry.
image:
  repository: picnicd
  tag: "" # The chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# Without a password. For a private CA, add &sslrootcert=/etc/picnicd/database-ca.pem and put that in the secret.
databaseUrl: postgres://picnicd@postgres/picnicd?sslmode=verify-full

# A Secret that you make, with seal.key, server.pem, ca.pem and database-password.
secretName: picnicd

service:
  type: ClusterIP
  port: 50051
  annotations: {}

# A Service of its own, in plain HTTP, for CRLs, OCSP and CA certificates.
crl:
  enabled: false
  type: ClusterIP
  port: 80

# A Service of its own, in HTTPS with server.pem, for ACME.
acme:
  enabled: false
  type: ClusterIP
  port: 443

# The workers follow the CPU request, unless env has PICNICD_WORKERS.
resources:
  requests:
    cpu: "2"
    memory: 512Mi
  limits:
    memory: 1Gi

# A device plugin must offer the cards' /dev/xdma files as this resource.
fpga:
  enabled: false
  resource: example.com/xdma
  cards: [l1:/dev/xdma0]
  groups: [] # The IDs of the groups that may open them

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# Any PICNICD_ or OTEL_ variable, by name.
env: {}

podAnnotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: "9464"
nodeSelector: {}
tolerations: []
