groups:
  - name: picnicd
    rules:
      - alert: PicnicDown
        expr: up{job="picnicd"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The server cannot be scraped.
          runbook: docs/alerts.md#picnicdown

      - alert: PicnicSlow
        expr: >-
          histogram_quantile(0.99, sum by (instance, le)
          (rate(picnic_request_duration_seconds_bucket{method=~"Sign|Verify|IssueCertificate", code="OK"}[5m]))) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: One call in a hundred takes over half a second.
          runbook: docs/alerts.md#picnicslow

      - alert: PicnicShedding
        expr: >-
          sum by (instance) (rate(picnic_refusals_total{reason=~"QUEUE_FULL|SERVER_BUSY|DEADLINE_EXCEEDED"}[5m]))
          > 0.01 * sum by (instance) (rate(picnic_request_duration_seconds_count[5m]))
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Over 1% of calls are shed, or pass their deadline.
          runbook: docs/alerts.md#picnicshedding

      - alert: PicnicDenying
        expr: sum by (instance) (rate(picnic_refusals_total{reason=~"UNAUTHENTICATED|PERMISSION_DENIED"}[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Callers keep being denied.
          runbook: docs/alerts.md#picnicdenying

      - alert: PicnicInternalErrors
        expr: sum by (instance) (increase(picnic_refusals_total{reason="INTERNAL"}[15m])) > 0
        labels: { severity: critical }
        annotations:
          summary: A call failed inside the server.
          runbook: docs/alerts.md#picnicinternalerrors

      - alert: PicnicSealed
        expr: picnic_sealed == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The server is sealed.
          runbook: docs/alerts.md#picnicsealed

      - alert: PicnicDatabaseLost
        expr: picnic_lease_lapsed == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The replica has lost touch with the database.
          runbook: docs/alerts.md#picnicdatabaselost

      - alert: PicnicAuditFailing
        expr: picnic_audit_failing == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The audit log cannot be written.
          runbook: docs/alerts.md#picnicauditfailing

      - alert: PicnicAuditDamaged
        expr: picnic_audit_damage_total > 0
        labels: { severity: critical }
        annotations:
          summary: The audit log was found damaged.
          runbook: docs/alerts.md#picnicauditdamaged

      - alert: PicnicCardQuarantined
        expr: picnic_device_quarantined == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: A card is quarantined.
          runbook: docs/alerts.md#picniccardquarantined

      - alert: PicnicCrlStale
        expr: picnic_crls_overdue > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A CRL is due, and cannot be renewed.
          runbook: docs/alerts.md#picniccrlstale

      - alert: PicnicTlsCertificateExpiring
        expr: (picnic_tls_certificate_expiry_timestamp_seconds > 0) - time() < 21 * 86400
        labels: { severity: warning }
        annotations:
          summary: The server's certificate expires within 21 days.
          runbook: docs/alerts.md#picnictlscertificateexpiring

      - alert: PicnicCaExpiring
        expr: (picnic_ca_expiry_timestamp_seconds > 0) - time() < 90 * 86400
        labels: { severity: warning }
        annotations:
          summary: A CA's certificate expires within 90 days.
          runbook: docs/alerts.md#picniccaexpiring
