//! The work that strangers can cause.

use futures_util::FutureExt;
use futures_util::future::join_all;
use picnic_x509::Reason;

use super::*;
use crate::ca::Revocation;
use crate::ca::records::scoped;
use crate::tests::server::START;

impl Answering {
    /// Asks at once about `count` made-up serial numbers, and returns how many got
    /// a signed answer, `unauthorized` and `tryLater`.
    async fn flood(&self, count: u16) -> [usize; 3] {
        let own = CertId::of(&self.certificate, &self.certificate, IdHash::Sha1).unwrap();
        let request = write_request(&own).unwrap();
        let ask = async |number| {
            // A request ends with its serial number.
            let serial = hex::decode(made_up_serial(number)).unwrap();
            let request = [&request[..request.len() - serial.len()], &serial].concat();
            self.responder.answer(&self.name, &request).await.err()
        };
        let outcomes = join_all((0..count).map(ask)).await;
        let count_of = |kind| outcomes.iter().filter(|&&one| one == kind).count();
        [None, Some(Refusal::Unauthorized), Some(Refusal::TryLater)].map(count_of)
    }
}

/// It is as long as the CA's own.
fn made_up_serial(number: u16) -> String {
    format!("7f{number:030x}")
}

#[tokio::test(flavor = "multi_thread")]
async fn requests_that_come_together_share_one_signature_and_its_audit_record() {
    let ca = Answering::new_root().await;
    let leaf = ca.new_leaf().await;
    let said = join_all((0..20).map(|_| ca.says(&leaf))).await;
    assert_eq!(said, ["good"; 20]);
    assert_eq!(ca.says(&leaf).await, "good");
    let malformed = ca.responder.answer(&ca.name, b"\x30\x00").await;
    assert_eq!(malformed.err(), Some(Refusal::MalformedRequest));
    assert_eq!(ca.signed_answers(), 1);
    let record = ca.server.audit_records().pop().unwrap();
    assert_eq!(record["details"]["serial"], leaf.serial.to_string());
    assert_eq!(record["details"]["status"], "good");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_hangs_up_wastes_no_signature() {
    let ca = Answering::new_root().await;
    let leaf = ca.new_leaf().await;
    assert!(ca.says(&leaf).now_or_never().is_none());
    assert_eq!(ca.says(&leaf).await, "good");
    assert_eq!(ca.signed_answers(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn unknown_serials_are_refused_unsigned_and_are_looked_up_at_a_bounded_rate() {
    let ca = Answering::new_root().await;
    let [cached, uncached, revoked] = [
        ca.new_leaf().await,
        ca.new_leaf().await,
        ca.new_leaf().await,
    ];
    ca.revoke_leaf(&revoked, "superseded").await;
    assert_eq!(ca.says(&cached).await, "good");
    // A second's burst, and a second's line. The test's clock all but stands still.
    let [signed, unknown, deferred] = ca.flood(1100).await;
    assert!((1000..1010).contains(&unknown), "{unknown}");
    assert_eq!((signed, unknown + deferred), (0, 1100));
    assert_eq!(ca.signed_answers(), 1);

    assert_eq!(ca.says(&cached).await, "good");
    assert_eq!(ca.says(&revoked).await, "superseded");
    ca.server.advance_clock(SignedDuration::from_secs(2));
    assert_eq!(ca.says(&uncached).await, "good");
}

#[tokio::test(flavor = "multi_thread")]
async fn walking_a_crl_is_signed_at_a_bounded_rate_and_starves_nobody() {
    let ca = Answering::new_root().await;
    let revocation = Revocation {
        time: START,
        reason: Reason::UNSPECIFIED,
        invalid_since: None,
    };
    let revoke_all = ca.server.edit(|draft| {
        for number in 0..600 {
            draft.put(&scoped("root", made_up_serial(number)), &revocation);
        }
    });
    revoke_all.await;
    let issue_and_ask = async { ca.says(&ca.new_leaf().await).await };
    let (outcomes, said) = tokio::join!(ca.flood(600), issue_and_ask);
    // Ten seconds' burst and a second's line, at 50 a second.
    assert_eq!(outcomes, [551, 0, 49]);
    assert_eq!(said, "good");
    assert_eq!(ca.signed_answers(), 552);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_cache_drops_the_answer_that_was_asked_for_longest_ago() {
    let mut ca = Answering::new_root_with("picnic-l1-full".parse().unwrap()).await;
    // Two of its answers fit, at about 31 KB each.
    ca.responder = OcspResponder::with_cache_of(75_000, ca.server.cas.clone());
    let [a, b, c] = [
        ca.new_leaf().await,
        ca.new_leaf().await,
        ca.new_leaf().await,
    ];
    for (leaf, signed) in [(&a, 1), (&b, 2), (&a, 2), (&c, 3), (&a, 3), (&b, 4)] {
        assert_eq!(ca.says(leaf).await, "good");
        assert_eq!(ca.signed_answers(), signed);
    }
    // An answer that is replaced gives its room back.
    ca.revoke_leaf(&b, "superseded").await;
    assert_eq!(
        [ca.says(&b).await, ca.says(&a).await],
        ["superseded", "good"]
    );
    assert_eq!(ca.signed_answers(), 5);
}
