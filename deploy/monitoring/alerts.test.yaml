# Each alert is silent at first, and then fires.
rule_files: [alerts.yaml]

tests:
  - interval: 1m
    input_series:
      - series: 'up{job="picnicd",instance="a"}'
        values: 1x9 0x30
    alert_rule_test:
      - { alertname: PicnicDown, eval_time: 10m, exp_alerts: [] }
      - alertname: PicnicDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: { instance: "a", severity: "critical", job: "picnicd" }
            exp_annotations:
              summary: The server cannot be scraped.
              runbook: docs/alerts.md#picnicdown

  # A pod of the Helm chart that never starts, a server under another job's name, and a stranger.
  - interval: 1m
    input_series:
      - series: 'up{job="kubernetes-pods",instance="a",app_kubernetes_io_name="picnicd"}'
        values: _x10 0x30
      - series: 'up{job="signers",instance="b"}'
        values: 1x9 0x30
      - series: 'picnic_workers{job="signers",instance="b"}'
        values: 2x9 stale
      - series: 'up{job="kubernetes-pods",instance="c",app_kubernetes_io_name="other"}'
        values: 0x40
    alert_rule_test:
      - { alertname: PicnicDown, eval_time: 10m, exp_alerts: [] }
      - { alertname: PicnicMissing, eval_time: 30m, exp_alerts: [] }
      - alertname: PicnicDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: { instance: "a", severity: "critical", job: "kubernetes-pods", app_kubernetes_io_name: "picnicd" }
            exp_annotations:
              summary: The server cannot be scraped.
              runbook: docs/alerts.md#picnicdown
          - exp_labels: { instance: "b", severity: "critical", job: "signers" }
            exp_annotations:
              summary: The server cannot be scraped.
              runbook: docs/alerts.md#picnicdown

  - interval: 1m
    input_series:
      - series: 'up{job="kubernetes-pods",instance="a",app_kubernetes_io_name="picnicd"}'
        values: 1x9 stale
    alert_rule_test:
      - { alertname: PicnicMissing, eval_time: 10m, exp_alerts: [] }
      - alertname: PicnicMissing
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: "critical" }
            exp_annotations:
              summary: Prometheus finds no server to scrape.
              runbook: docs/alerts.md#picnicmissing

  - interval: 1m
    input_series:
      - series: 'picnic_request_duration_seconds_bucket{instance="a",method="Sign",code="OK",le="0.5"}'
        values: 0+100x20 2090+90x30
      - series: 'picnic_request_duration_seconds_bucket{instance="a",method="Sign",code="OK",le="1.0"}'
        values: 0+100x51
      - series: 'picnic_request_duration_seconds_bucket{instance="a",method="Sign",code="OK",le="+Inf"}'
        values: 0+100x51
      - series: 'picnic_request_duration_seconds_bucket{instance="a",method="BatchSign",code="OK",le="0.5"}'
        values: 0x51
      - series: 'picnic_request_duration_seconds_bucket{instance="a",method="BatchSign",code="OK",le="1.0"}'
        values: 0+100x51
      - series: 'picnic_request_duration_seconds_bucket{instance="a",method="BatchSign",code="OK",le="+Inf"}'
        values: 0+100x51
    alert_rule_test:
      - { alertname: PicnicSlow, eval_time: 20m, exp_alerts: [] }
      - alertname: PicnicSlow
        eval_time: 40m
        exp_alerts:
          - exp_labels: { instance: "a", severity: "warning" }
            exp_annotations:
              summary: One call in a hundred takes over half a second.
              runbook: docs/alerts.md#picnicslow

  - interval: 1m
    input_series:
      - series: 'picnic_refusals_total{instance="a",reason="QUEUE_FULL"}'
        values: 0+5x20 150+50x20
      - series: 'picnic_refusals_total{instance="a",reason="RATE_LIMITED"}'
        values: 0+500x41
      - series: 'picnic_request_duration_seconds_count{instance="a"}'
        values: 0+1000x41
    alert_rule_test:
      - { alertname: PicnicShedding, eval_time: 20m, exp_alerts: [] }
      - alertname: PicnicShedding
        eval_time: 35m
        exp_alerts:
          - exp_labels: { instance: "a", severity: "warning" }
            exp_annotations:
              summary: Over 1% of calls are shed, or pass their deadline.
              runbook: docs/alerts.md#picnicshedding

  - interval: 1m
    input_series:
      - series: 'picnic_refusals_total{instance="a",reason="PERMISSION_DENIED"}'
        values: 0+1x20 80+60x20
    alert_rule_test:
      - { alertname: PicnicDenying, eval_time: 20m, exp_alerts: [] }
      - alertname: PicnicDenying
        eval_time: 35m
        exp_alerts:
          - exp_labels: { instance: "a", severity: "warning" }
            exp_annotations:
              summary: Callers keep being denied.
              runbook: docs/alerts.md#picnicdenying

  - interval: 1m
    input_series:
      - series: 'picnic_refusals_total{instance="a",reason="INTERNAL"}'
        values: 0x9 1x20
    alert_rule_test:
      - { alertname: PicnicInternalErrors, eval_time: 9m, exp_alerts: [] }
      - alertname: PicnicInternalErrors
        eval_time: 11m
        exp_alerts:
          - exp_labels: { instance: "a", severity: "critical" }
            exp_annotations:
              summary: A call failed inside the server.
              runbook: docs/alerts.md#picnicinternalerrors

  - interval: 1m
    input_series:
      - series: 'picnic_sealed{instance="a"}'
        values: 1 0x8 1x20
    alert_rule_test:
      - { alertname: PicnicSealed, eval_time: 10m, exp_alerts: [] }
      - alertname: PicnicSealed
        eval_time: 13m
        exp_alerts:
          - exp_labels: { instance: "a", severity: "critical" }
            exp_annotations:
              summary: The server is sealed.
              runbook: docs/alerts.md#picnicsealed

  - interval: 1m
    input_series:
      - series: 'picnic_lease_lapsed{instance="a"}'
        values: 0x9 1x20
    alert_rule_test:
      - { alertname: PicnicDatabaseLost, eval_time: 10m, exp_alerts: [] }
      - alertname: PicnicDatabaseLost
        eval_time: 12m
        exp_alerts:
          - exp_labels: { instance: "a", severity: "critical" }
            exp_annotations:
              summary: The replica has lost touch with the database.
              runbook: docs/alerts.md#picnicdatabaselost

  - interval: 1m
    input_series:
      - series: 'picnic_audit_failing{instance="a"}'
        values: 0x9 1x20
    alert_rule_test:
      - { alertname: PicnicAuditFailing, eval_time: 10m, exp_alerts: [] }
      - alertname: PicnicAuditFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: { instance: "a", severity: "critical" }
            exp_annotations:
              summary: The audit log cannot be written.
              runbook: docs/alerts.md#picnicauditfailing

  - interval: 1m
    input_series:
      - series: 'picnic_audit_damage_total{instance="a"}'
        values: 0x9 1x20
    alert_rule_test:
      - { alertname: PicnicAuditDamaged, eval_time: 9m, exp_alerts: [] }
      - alertname: PicnicAuditDamaged
        eval_time: 11m
        exp_alerts:
          - exp_labels: { instance: "a", severity: "critical" }
            exp_annotations:
              summary: The audit log was found damaged.
              runbook: docs/alerts.md#picnicauditdamaged

  - interval: 1m
    input_series:
      - series: 'picnic_device_quarantined{instance="a",device="0"}'
        values: 0x9 1x20
    alert_rule_test:
      - { alertname: PicnicCardQuarantined, eval_time: 10m, exp_alerts: [] }
      - alertname: PicnicCardQuarantined
        eval_time: 13m
        exp_alerts:
          - exp_labels: { instance: "a", severity: "warning", device: "0" }
            exp_annotations:
              summary: A card is quarantined.
              runbook: docs/alerts.md#picniccardquarantined

  - interval: 1m
    input_series:
      - series: 'picnic_crls_overdue{instance="a"}'
        values: 0x9 1x20
    alert_rule_test:
      - { alertname: PicnicCrlStale, eval_time: 13m, exp_alerts: [] }
      - alertname: PicnicCrlStale
        eval_time: 16m
        exp_alerts:
          - exp_labels: { instance: "a", severity: "critical" }
            exp_annotations:
              summary: A CRL is due, and cannot be renewed.
              runbook: docs/alerts.md#picniccrlstale

  - interval: 1m
    input_series:
      - series: 'picnic_clock_jumps_total{instance="a"}'
        values: 0x9 2x80
    alert_rule_test:
      - { alertname: PicnicClockJumped, eval_time: 9m, exp_alerts: [] }
      - alertname: PicnicClockJumped
        eval_time: 11m
        exp_alerts:
          - exp_labels: { instance: "a", severity: "warning" }
            exp_annotations:
              summary: The server's clock has jumped.
              runbook: docs/alerts.md#picnicclockjumped
      - { alertname: PicnicClockJumped, eval_time: 75m, exp_alerts: [] }

  - interval: 1m
    input_series:
      - series: 'picnic_tls_certificate_expiry_timestamp_seconds{instance="a"}'
        values: 1815000x20
      - series: 'picnic_tls_certificate_expiry_timestamp_seconds{instance="dev"}'
        values: 0x20
    alert_rule_test:
      - { alertname: PicnicTlsCertificateExpiring, eval_time: 9m, exp_alerts: [] }
      - alertname: PicnicTlsCertificateExpiring
        eval_time: 11m
        exp_alerts:
          - exp_labels: { instance: "a", severity: "warning" }
            exp_annotations:
              summary: The server's certificate expires within 21 days.
              runbook: docs/alerts.md#picnictlscertificateexpiring

  - interval: 1m
    input_series:
      - series: 'picnic_ca_expiry_timestamp_seconds{instance="a"}'
        values: 7776600x20
      - series: 'picnic_ca_expiry_timestamp_seconds{instance="without"}'
        values: 0x20
    alert_rule_test:
      - { alertname: PicnicCaExpiring, eval_time: 9m, exp_alerts: [] }
      - alertname: PicnicCaExpiring
        eval_time: 11m
        exp_alerts:
          - exp_labels: { instance: "a", severity: "warning" }
            exp_annotations:
              summary: A CA's certificate expires within 90 days.
              runbook: docs/alerts.md#picniccaexpiring

  - interval: 1m
    input_series:
      - series: 'picnic_identity_expiry_timestamp_seconds{instance="a"}'
        values: 1210200x20
      - series: 'picnic_identity_expiry_timestamp_seconds{instance="dev"}'
        values: 0x20
    alert_rule_test:
      - { alertname: PicnicIdentityExpiring, eval_time: 9m, exp_alerts: [] }
      - alertname: PicnicIdentityExpiring
        eval_time: 11m
        exp_alerts:
          - exp_labels: { instance: "a", severity: "warning" }
            exp_annotations:
              summary: An identity's client certificate expires within 14 days.
              runbook: docs/alerts.md#picnicidentityexpiring

  - interval: 15s
    input_series:
      - series: 'picnic_crls_misdated_total{instance="a"}'
        values: 0+15x40
      - series: 'picnic_crls_misdated_total{instance="once"}'
        values: 0x4 1x36
    alert_rule_test:
      - alertname: PicnicClocksDisagree
        eval_time: 6m
        exp_alerts:
          - exp_labels: { instance: "a", severity: "critical" }
            exp_annotations:
              summary: The replica keeps finding CRLs that are dated in its future.
              runbook: docs/alerts.md#picnicclocksdisagree
