//! Who runs a job a second time, and who is blamed, with software stand-ins for the cards.

use std::sync::{Arc, Barrier, Mutex};
use std::time::{Duration, Instant};

use picnic_algorithms::Engine;
use picnic_fpga::{Card, Level, Settings, Verification};
use picnic_scheduler::Device;

use crate::stand_in::{Answer, StandIn};
use crate::support::{RUNS_DIFFER, TIMEOUT, TWICE, UNCONFIRMED, cause, sign};

const NOT_VERIFIED: &str = "mismatch: a signature did not verify";
const OPENED: &str = "mismatch: an opened repetition was wrong";
/// The first bytes of repetition 9's digests, at L1.
const CH: usize = 9 * 64;
const CV: usize = CH + 32;

fn stand_in(engines: u32, fault: impl Fn(&mut Answer) + Send + Sync + 'static) -> StandIn {
    let mut stand_in = StandIn::new(Level::L1, engines);
    stand_in.fault = Arc::new(fault);
    stand_in
}

fn good(engines: u32) -> StandIn {
    StandIn::new(Level::L1, engines)
}

/// From job `first` on, whichever engine has it.
fn wrong_from(first: usize, byte: usize) -> impl Fn(&mut Answer) + Send + Sync {
    move |answer| answer.digests[byte] ^= u8::from(answer.job >= first)
}

fn open<const N: usize>(stand_ins: [StandIn; N], settings: Settings) -> [Arc<Card>; N] {
    let cards = stand_ins.map(|one| one.open(&Engine::best(), settings).unwrap());
    Card::pair(&cards);
    cards
}

fn jobs<const N: usize>(cards: &[Arc<Card>; N]) -> [u64; N] {
    cards.each_ref().map(|card| card.report().jobs)
}

/// Repeats `trial` while the wrong repetition happens to be opened, which is 14% of the time.
fn unopened(trial: impl Fn() -> (Option<bool>, String)) -> (Option<bool>, String) {
    let mut outcomes = std::iter::repeat_with(trial).take(20);
    outcomes.find(|(_, cause)| cause != OPENED).unwrap()
}

#[test]
fn a_job_runs_on_two_engines_if_there_are_two_of_its_level() {
    let cards = open([good(2), good(1), StandIn::new(Level::L3, 1)], TWICE);
    for (signer, total) in [(0, [2, 0, 0]), (1, [3, 1, 0]), (2, [3, 1, 2])] {
        assert_eq!((sign(&cards[signer]), jobs(&cards)), (Some(true), total));
    }
    let [largest] = open([StandIn::new(Level::L5, 2)], TWICE);
    assert_eq!(sign(&largest), Some(true));
}

#[test]
fn the_other_settings_run_a_job_once_and_miss_an_unopened_cv() {
    use Verification::{Always, Never, Sampled};
    for verification in [Always, Sampled, Never] {
        let settings = Settings {
            verification,
            ..TWICE
        };
        let outcome = unopened(|| {
            let cards = open([stand_in(2, wrong_from(3, CV)), good(1)], settings);
            let signed = sign(&cards[0]);
            assert_eq!(jobs(&cards), [1, 0]);
            (signed, cause(&cards[0]))
        });
        assert_eq!(outcome, (Some(true), String::new()));
    }
}

#[test]
fn the_first_and_the_last_byte_of_either_run_are_compared() {
    for (job, byte) in [(3, 0), (3, 15_999), (4, 0), (4, 15_999)] {
        let fault = move |answer: &mut Answer| answer.digests[byte] ^= u8::from(answer.job == job);
        let [card] = open([stand_in(2, fault)], TWICE);
        assert_eq!((sign(&card), &*cause(&card)), (None, RUNS_DIFFER));
    }
}

#[test]
fn what_both_engines_get_wrong_is_left_to_the_sample() {
    for (earlier, expected) in [
        (0, (None, NOT_VERIFIED)),
        (1, (Some(false), "")),
        (32, (None, NOT_VERIFIED)),
    ] {
        let (signed, cause) = unopened(|| {
            let [card] = open([stand_in(2, wrong_from(3 + 2 * earlier, CH))], TWICE);
            (0..earlier).for_each(|_| assert_eq!(sign(&card), Some(true)));
            (sign(&card), cause(&card))
        });
        assert_eq!((signed, &*cause), expected, "{earlier}");
    }
}

#[test]
fn an_old_bitstream_counts_as_one_engine() {
    let old = |mut stand_in: StandIn| {
        stand_in.rotates = false;
        stand_in
    };
    // The second signature is no sample.
    let (signed, why) = unopened(|| {
        let [card] = open([old(stand_in(2, wrong_from(4, CH)))], TWICE);
        assert_eq!(sign(&card), Some(true));
        (sign(&card), cause(&card))
    });
    assert_eq!((signed, &*why), (None, NOT_VERIFIED));

    let cards = open([old(good(2)), old(good(2))], TWICE);
    assert_eq!((sign(&cards[0]), jobs(&cards)), (Some(true), [1, 1]));
}

#[test]
fn a_card_that_does_not_rotate_when_asked_is_refused() {
    let deaf_from = |job| {
        stand_in(2, move |answer| {
            answer.first_engine &= usize::from(answer.job < job);
        })
    };
    let refusal = deaf_from(1).open(&Engine::best(), TWICE).err().unwrap();
    assert!(refusal.to_string().contains("started at the wrong engine"));
    let [card] = open([deaf_from(3)], TWICE);
    assert_eq!(sign(&card), None);
    assert_eq!(cause(&card), "mismatch: a job started at the wrong engine");
}

#[test]
fn two_cards_that_are_both_wrong_are_both_quarantined() {
    let faulty = |byte| stand_in(1, wrong_from(2, byte));
    let cards = open([faulty(CV), faulty(CH)], TWICE);
    assert_eq!(sign(&cards[0]), None);
    assert_eq!(cards.map(|card| cause(&card)), [UNCONFIRMED; 2]);

    let cards = open([faulty(CH), faulty(CH)], TWICE);
    assert_eq!(sign(&cards[0]), None);
    let causes = cards.map(|card| cause(&card));
    assert!(causes == [NOT_VERIFIED; 2] || causes == [OPENED; 2]);
}

#[test]
fn a_card_outlives_its_partner_and_is_then_verified_in_full() {
    for signer in 0..2 {
        let (signed, why) = unopened(|| {
            let lost = stand_in(1, |answer| answer.loses_link = answer.job == 3);
            let cards = open([stand_in(1, wrong_from(6, CH)), lost], TWICE);
            assert_eq!([sign(&cards[0]), sign(&cards[signer])], [Some(true), None]);
            assert!(cause(&cards[1]).starts_with("link: "));
            assert_eq!(cards[0].report().faults, [0; 4]);
            assert_eq!((sign(&cards[0]), jobs(&cards)), (Some(true), [4, 1]));
            (sign(&cards[0]), cause(&cards[0]))
        });
        assert_eq!((signed, &*why), (None, NOT_VERIFIED));
    }
}

#[test]
fn a_hung_partner_is_blamed_alone() {
    let gate = Arc::new(Mutex::new(()));
    let theirs = Arc::clone(&gate);
    let hung = stand_in(1, move |_| drop(theirs.lock()));
    let brief = Settings {
        timeout: Some(Duration::from_millis(50)),
        ..TWICE
    };
    let cards = [(good(1), TWICE), (hung, brief)]
        .map(|(one, settings)| one.open(&Engine::best(), settings).unwrap());
    Card::pair(&cards);
    let _shut = gate.lock();
    assert_eq!(sign(&cards[0]), None);
    let faults = cards.map(|card| card.report().faults);
    assert_eq!(faults, [[0; 4], [1, 0, 0, 0]]);
}

#[test]
fn a_partner_that_returns_is_used_again() {
    let lost = stand_in(1, |answer| answer.loses_link = answer.job == 3);
    let retry = Duration::from_millis(1);
    let cards = open([good(1), lost], Settings { retry, ..TWICE });
    assert_eq!([sign(&cards[0]), sign(&cards[0])], [Some(true), None]);
    let start = Instant::now();
    while cards[1].ready().is_none() {
        assert!(start.elapsed() < TIMEOUT);
        std::thread::sleep(retry);
    }
    assert_eq!((sign(&cards[0]), jobs(&cards)), (Some(true), [3, 2]));
}

/// Neither answers until the other has the job too.
#[test]
fn both_cards_have_the_job_before_either_is_waited_for() {
    let meeting = Arc::new(Barrier::new(2));
    let stand_ins = [Arc::clone(&meeting), meeting].map(|meeting| {
        stand_in(1, move |answer| {
            if answer.job > 1 {
                meeting.wait();
            }
        })
    });
    assert_eq!(sign(&open(stand_ins, TWICE)[0]), Some(true));
}

#[test]
fn partners_sign_for_each_other_at_the_same_time() {
    let cards = open([good(1), good(1)], TWICE);
    std::thread::scope(|scope| {
        for card in cards.iter().cycle().take(16) {
            scope.spawn(|| (0..4).for_each(|_| assert_eq!(sign(card), Some(true))));
        }
    });
    assert_eq!(jobs(&cards), [64; 2]);
}
