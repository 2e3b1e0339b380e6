groups:
  - name: picnicd
    rules:
      # A server is known by its job's name, by the Helm chart's pod label, or by its earlier metrics.
      - alert: PicnicDown
        expr: >-
          up{job="picnicd"} == 0
          or up{app_kubernetes_io_name="picnicd"} == 0
          or (up == 0 and on (job, instance) last_over_time(picnic_workers[1d]))
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The server cannot be scraped.
          runbook: docs/alerts.md#picnicdown

      # A pod that is deleted or cannot be scheduled is no target, so it has no `up` to be 0.
      - alert: PicnicMissing
        expr: absent(up{job="picnicd"} or up{app_kubernetes_io_name="picnicd"} or picnic_workers)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Prometheus finds no server to scrape.
          runbook: docs/alerts.md#picnicmissing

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

      - alert: PicnicClockJumped
        expr: increase(picnic_clock_jumps_total[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: The server's clock has jumped.
          runbook: docs/alerts.md#picnicclockjumped

      - alert: PicnicClocksDisagree
        expr: increase(picnic_crls_misdated_total[1m]) > 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: The replica keeps finding CRLs that are dated in its future.
          runbook: docs/alerts.md#picnicclocksdisagree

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

      - alert: PicnicIdentityExpiring
        expr: (picnic_identity_expiry_timestamp_seconds > 0) - time() < 14 * 86400
        labels: { severity: warning }
        annotations:
          summary: An identity's client certificate expires within 14 days.
          runbook: docs/alerts.md#picnicidentityexpiring
