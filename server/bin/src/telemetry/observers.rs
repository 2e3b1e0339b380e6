//! What each part of the server reports, turned into metrics.

use std::sync::Arc;
use std::time::Duration;

use picnic_algorithms::Algorithm;
use picnic_audit::AuditObserver;
use picnic_core::ca::OcspResult;
use picnic_core::{CoreObserver, ErrorReason};
use picnic_grpc::TransportObserver;
use picnic_scheduler::{Dropped, Observer, Operation};

use super::metrics::Metrics;

impl CoreObserver for Metrics {
    fn signed(&self, algorithm: Algorithm, backend: &'static str) {
        self.signatures
            .get_or_create(&[("algorithm", algorithm.name()), ("backend", backend)])
            .inc();
    }

    fn verified(&self, algorithm: Algorithm, is_valid: bool) {
        let result = if is_valid { "valid" } else { "invalid" };
        self.verifications
            .get_or_create(&[("algorithm", algorithm.name()), ("result", result)])
            .inc();
    }

    fn refused(&self, reason: ErrorReason) {
        self.refusals
            .get_or_create(&[("reason", reason.name())])
            .inc();
    }

    fn issued(&self) {
        self.certificates_issued.inc();
    }

    fn revoked(&self) {
        self.revocations.inc();
    }

    fn found_misdated_crl(&self) {
        self.misdated_crls.inc();
    }

    fn validated(&self, challenge: &'static str, is_passed: bool) {
        let result = if is_passed { "passed" } else { "failed" };
        let labels = [("challenge", challenge), ("result", result)];
        self.acme_challenges.get_or_create(&labels).inc();
    }

    fn answered_ocsp(&self, result: OcspResult) {
        self.ocsp_answers
            .get_or_create(&[("result", result.name())])
            .inc();
    }
}

impl TransportObserver for Metrics {
    fn call_ended(&self, method: &Arc<str>, code: &'static str, elapsed: Duration) {
        let labels = [("method", method.clone()), ("code", code.into())];
        self.request_duration
            .get_or_create(&labels)
            .observe(elapsed.as_secs_f64());
    }

    fn connection_cut(&self, cause: &'static str) {
        self.cut_connections
            .get_or_create(&[("cause", cause)])
            .inc();
    }

    fn handshake_failed(&self) {
        self.failed_handshakes.inc();
    }
}

impl AuditObserver for Metrics {
    fn appended(&self, records: u64, bytes: u64) {
        self.audit_records.inc_by(records);
        self.audit_bytes.inc_by(bytes);
    }

    fn committed(&self, duration: Duration, is_ok: bool) {
        self.audit_commit_duration.observe(duration.as_secs_f64());
        self.audit_failing.set((!is_ok).into());
    }

    fn damaged(&self) {
        self.audit_damage.inc();
    }
}

impl Observer for Metrics {
    fn batch(
        &self,
        algorithm: Algorithm,
        operation: Operation,
        backend: &'static str,
        waits: &[Duration],
        compute: Duration,
    ) {
        let operation = match operation {
            Operation::Sign => "sign",
            Operation::Verify => "verify",
        };
        let labels = [
            ("algorithm", algorithm.name()),
            ("operation", operation),
            ("backend", backend),
        ];
        let size = waits.len() as f64;
        self.batch_size.get_or_create(&labels).observe(size);
        for wait in waits {
            self.queue_wait
                .get_or_create(&[labels[0], labels[1]])
                .observe(wait.as_secs_f64());
            self.compute_duration
                .get_or_create(&labels)
                .observe(compute.as_secs_f64() / size);
        }
    }

    fn dropped(&self, reason: Dropped) {
        let reason = match reason {
            Dropped::Expired => "expired",
            Dropped::Cancelled => "cancelled",
        };
        self.dropped.get_or_create(&[("reason", reason)]).inc();
    }
}
