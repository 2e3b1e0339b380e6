//! The default checks, on the RTL: no fault in a digest gets out, whether it would be opened or not.
//!
//! The challenge is random, so a test cannot choose a repetition that stays unopened. It shows
//! instead that the comparison found the fault, which happens before there is a challenge.

use std::sync::Arc;

use picnic_algorithms::Engine;
use picnic_fpga::{Card, Level, OpenError};

use crate::support::{RUNS_DIFFER, Simulator, TWICE, UNCONFIRMED, builds, cause, sign};

/// The first bits of repetition 9's `Ch` and `Cv` in a reply.
fn positions(build: &str) -> [usize; 2] {
    let level = Level::from_name(&build[..2]).unwrap();
    let digest_bits = [256, 384, 512][level as usize / 2];
    [18 * digest_bits, 19 * digest_bits]
}

fn open(build: &str, faults: &[&str]) -> Result<Arc<Card>, OpenError> {
    let flags: String = faults.iter().map(|one| format!("--fault {one} ")).collect();
    let simulator = Simulator::new(build, &flags);
    Card::open(simulator.spec.clone(), Engine::best(), TWICE)
}

/// Why a card with `fault` gave no signature.
fn refusal(build: &str, fault: &str) -> String {
    let card = open(build, &[fault]).unwrap();
    assert_eq!(sign(&card), None, "{build}: {fault}");
    cause(&card)
}

#[test]
#[ignore = "needs the card's simulator; `make test` runs it, and `make card-test LEVELS=l1x2`"]
fn a_card_alone_releases_nothing_after_a_passing_or_a_lasting_fault() {
    for build in builds() {
        if build.contains('x') {
            with_several_engines(&build);
        } else {
            with_one_engine(&build);
        }
    }
}

/// Job 1 is the self-test, and jobs 2 and 3 are the signature's.
fn with_one_engine(build: &str) {
    let [ch, cv] = positions(build);
    for fault in [format!("upset:3:{ch}"), format!("upset:2:{cv}")] {
        assert_eq!(refusal(build, &fault), RUNS_DIFFER, "{fault}");
    }
    // Both runs agree, so this is left to the checks of the signature.
    let checks = [
        "mismatch: a signature did not verify",
        "mismatch: an opened repetition was wrong",
    ];
    let cause = refusal(build, &format!("lasting:2:{ch}:0"));
    assert!(checks.contains(&&*cause), "{cause}");
}

/// Jobs 1 and 2 are the self-test, and jobs 3 and 4 are the signature's. A lasting fault shows as a
/// difference only if the RTL really gives its repetition to another engine in the second run.
fn with_several_engines(build: &str) {
    let card = open(build, &[]).unwrap();
    assert_eq!((sign(&card), card.report().jobs), (Some(true), 2));

    let [ch, cv] = positions(build);
    let [first, second] = [9, 10].map(|turn| turn % card.report().engines);
    for fault in [
        format!("upset:3:{ch}"),
        format!("upset:4:{cv}"),
        format!("lasting:3:{ch}:{first}"),
        format!("lasting:3:{cv}:{first}"),
        format!("lasting:3:{cv}:{second}"),
    ] {
        assert_eq!(refusal(build, &fault), RUNS_DIFFER, "{fault}");
    }
    // The self-test gives the repetition to both engines too.
    for engine in [first, second] {
        let error = open(build, &[&format!("lasting:1:{cv}:{engine}")]).err();
        assert!(error.unwrap().to_string().contains("different answers"));
    }
}

#[test]
#[ignore = "needs the card's simulator; `make test` runs it"]
fn of_two_cards_only_the_faulty_one_is_quarantined() {
    let [ch, cv] = positions("l1");
    let good = open("l1", &[]).unwrap();
    for (fault, signer) in [
        (format!("upset:2:{ch}"), 0),
        (format!("upset:2:{cv}"), 1),
        (format!("lasting:2:{cv}:0"), 0),
    ] {
        let cards = [Arc::clone(&good), open("l1", &[&fault]).unwrap()];
        Card::pair(&cards);
        assert_eq!(sign(&cards[signer]), None, "{fault}");
        assert_eq!(cards.map(|card| cause(&card)), ["", UNCONFIRMED], "{fault}");
    }
}
