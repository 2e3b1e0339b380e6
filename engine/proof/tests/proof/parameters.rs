//! The repetition counts are the least that reach each level, by the formulas of `docs/proofs.md`.

use picnic_proof::{Level, Params, System};

#[test]
fn zkboo_and_zkb_have_the_fewest_repetitions_that_reach_their_level() {
    let bits = |repetitions: usize| repetitions as f64 * 1.5f64.log2();
    for params in Params::all().filter(|params| params.system != System::Kkw) {
        let level = params.level.bits() as f64;
        assert!(bits(params.repetitions()) >= level && bits(params.repetitions() - 1) < level);
    }
}

#[test]
fn kkw_opens_the_fewest_repetitions_that_reach_its_level() {
    for &level in Level::ALL {
        let params = Params {
            system: System::Kkw,
            level,
        };
        let bits = |opened| kkw_bits(params.repetitions(), opened, params.parties());
        let level = level.bits() as f64;
        assert!(bits(params.opened()) >= level && bits(params.opened() - 1) < level);
    }
}

#[test]
fn the_formula_for_kkw_agrees_with_picnic3() {
    for (repetitions, opened, level) in [(250, 36, 128.0), (419, 52, 192.0), (601, 68, 256.0)] {
        assert_eq!(kkw_bits(repetitions, opened, 16).floor(), level);
    }
}

/// A cheat spoils the preprocessing of some repetitions, which must then all be opened, and guesses
/// the hidden party in the other opened ones. Returns the bits of the best such attack.
fn kkw_bits(repetitions: usize, opened: usize, parties: usize) -> f64 {
    let attack = |spoiled: usize| {
        let all_opened: f64 = (0..spoiled)
            .map(|done| ((repetitions - done) as f64 / (opened - done) as f64).log2())
            .sum();
        all_opened + (opened - spoiled) as f64 * (parties as f64).log2()
    };
    (0..=opened).map(attack).fold(f64::INFINITY, f64::min)
}

#[test]
fn names_are_read_in_any_case() {
    assert_eq!("ZKB++".parse(), Ok(System::ZkbPlusPlus));
    assert_eq!("L5".parse(), Ok(Level::L5));
    assert_eq!(
        "l2".parse::<Level>().unwrap_err().to_string(),
        "use one of l1, l3, l5"
    );
}
