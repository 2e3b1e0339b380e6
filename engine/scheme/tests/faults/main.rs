//! The fault campaign: one flipped bit, zeroed buffer or skipped step in each signature.
//!
//! `PICNIC_FAULTS` sets the least number of faults for each family, and `PICNIC_FAULT_SEED` chooses
//! other keys and other faults. `docs/fault-campaign.md` says what the campaign can show.

mod campaign;
mod observer;
#[allow(dead_code, reason = "the other tests use the rest")]
#[path = "../scheme/plain/mod.rs"]
mod plain;
#[path = "../scheme/plain/secrets.rs"]
mod secrets;
mod signer;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use picnic_scheme::signature::rand_core::{Rng, SeedableRng};
use picnic_scheme::{Engine, ParameterSet, Tier};
use rand_chacha::ChaCha8Rng;

use crate::campaign::{Campaign, Counts, Outcome};
use crate::plain::Key;
use crate::signer::{Path, Signer};

const FAULTS_PER_FAMILY: usize = 25_000;
/// Each level's share of the faults. The code is the same, and the lowest level is the quickest.
const LEVELS: [(&str, usize); 3] = [("l1", 12), ("l3", 2), ("l5", 1)];

/// The sites that the campaign must reach, in the order of signing.
const COMMON_SITES: &str = "stored key, derivation input, derivation, derivation output, seeds, \
    salt, party commitment, simulation, challenge hash, challenge, hidden party, opened repetition, \
    proof field, encoding, signature";
const DS_SITES: &str = "domain separation, seed tree, initial seeds, party seeds, tape, masks, aux, Ch, masked key, \
    masked S-box inputs, messages, Cv, card's digests, Merkle tree, challenge input, revealed node, \
    hidden tape, revealed party seed, revealed commitment, proofs, revealed Merkle node, \
    end of the checks";
const ZKB_SITES: &str = "tape of party 0, tape of party 1, tape of party 2, key share, slicing, S-box input, \
    gate, masked gate, linear layer, views, checksums, opened party, second tape";

#[test]
fn no_fault_in_a_ds_set_releases_a_harmful_signature() {
    run_family("picnic3-LEVEL-ds", &[COMMON_SITES, DS_SITES]);
}

#[test]
fn no_fault_in_an_fs_set_releases_a_harmful_signature() {
    run_family("picnic-LEVEL-fs", &[COMMON_SITES, ZKB_SITES]);
}

#[test]
fn no_fault_in_a_ur_set_releases_a_harmful_signature() {
    run_family(
        "picnic-LEVEL-ur",
        &[COMMON_SITES, ZKB_SITES, "second commitment"],
    );
}

#[test]
fn no_fault_in_a_full_set_releases_a_harmful_signature() {
    run_family("picnic-LEVEL-full", &[COMMON_SITES, ZKB_SITES]);
}

/// Each check, with a site at which a fault does harm when that check alone is gone.
#[test]
fn the_campaign_fails_when_any_check_is_removed() {
    let ds = [
        ("key padding", "stored key"),
        ("output", "stored key"),
        ("second derivation", "derivation output"),
        ("rebuilt repetitions", "tape"),
        ("encoded challenge", "signature"),
        ("encoded seeds", "revealed party seed"),
        ("encoded proofs", "proofs"),
        ("domain separated", "domain separation"),
    ];
    let zkb = [
        ("output", "gate"),
        ("second derivation", "derivation output"),
        ("hidden tapes", "tape of party 1"),
        ("encoded challenge", "signature"),
        ("encoded seeds", "opened party"),
        ("encoded proofs", "views"),
    ];
    let unruh = [&zkb[..], &[("unruh hashed", "second commitment")]].concat();
    for (set, checks) in [
        (ParameterSet::Picnic3L1Ds, &ds[..]),
        (ParameterSet::PicnicL1Fs, &zkb),
        (ParameterSet::PicnicL1Ur, &unruh),
        (ParameterSet::PicnicL1Full, &zkb),
    ] {
        let mut rng = rng(set);
        let key = Key::generate(set, &mut rng);
        let signer = Signer::new(&key, rng.next_u64());
        for &(check, site) in checks {
            let campaign = Campaign {
                signer: &signer,
                engine: Engine::best(),
                path: Path::Alone,
                removed_check: Some(check),
                only_site: Some(site),
            };
            let mut counts = Counts::new();
            // Few of a signature's bits are in its salt, so that takes a thousand faults or more.
            let harm = (0..500).find_map(|_| {
                campaign.run(60, &mut rng, &mut counts);
                harms(&counts).next()
            });
            let (_, harm) = harm.unwrap_or_else(|| panic!("{set} is safe without {check:?}"));
            println!("{set} without the {check:?} check, after a fault in {site:?}: {harm}");
        }
    }
}

/// Strikes each level of `family` on every tier and path. Each tier must reach exactly the `sites`.
fn run_family(family: &str, sites: &[&str]) {
    let engines = engines();
    let paths = paths(family);
    let faults = setting("PICNIC_FAULTS").unwrap_or(FAULTS_PER_FAMILY);
    let shares = engines.len()
        * LEVELS.iter().map(|(_, share)| share).sum::<usize>()
        * paths.iter().map(|(_, share)| share).sum::<usize>();

    let mut counts = Counts::new();
    for (level, level_share) in LEVELS {
        let set = ParameterSet::from_name(&family.replace("LEVEL", level)).unwrap();
        let mut rng = rng(set);
        let key = Key::generate(set, &mut rng);
        let signer = Signer::new(&key, rng.next_u64());
        for engine in &engines {
            let mut on_tier = Counts::new();
            for &(path, path_share) in &paths {
                let campaign = Campaign {
                    signer: &signer,
                    engine,
                    path,
                    removed_check: None,
                    only_site: None,
                };
                let faults = (faults * level_share * path_share).div_ceil(shares);
                campaign.run(faults, &mut rng, &mut on_tier);
                let harms: Vec<_> = harms(&on_tier).collect();
                assert_eq!(harms, [], "{set} on {}, {path:?}", engine.tier());
            }
            assert_reached(&on_tier, sites);
            for (outcome, count) in on_tier {
                *counts.entry(outcome).or_default() += count;
            }
        }
    }
    println!("{}", report(&family.replace("LEVEL", "*"), &counts));

    assert!(counts.values().sum::<usize>() >= faults);
}

fn assert_reached(counts: &Counts, sites: &[&str]) {
    assert!(counts.keys().any(|(stage, _)| stage.in_keccak));
    let reached: BTreeSet<_> = counts.keys().map(|(stage, _)| stage.site).collect();
    let sites = sites.iter().flat_map(|list| list.split(", "));
    assert_eq!(reached, sites.collect());
}

/// The ways to sign with `family`, each with its share of the faults.
fn paths(family: &str) -> Vec<(Path, usize)> {
    let mut paths = vec![(Path::Alone, 4), (Path::Batched, 2), (Path::Split, 3)];
    if family.ends_with("-ds") {
        paths.push((Path::Card, 1));
    }
    paths
}

/// One for each tier that ships.
fn engines() -> Vec<Engine> {
    let tiers = Tier::ALL.iter().copied();
    let shipped = tiers.filter(|tier| ![Tier::Portable4, Tier::Portable8].contains(tier));
    let engine = |tier| {
        let engine = Engine::new(tier);
        engine
            .inspect_err(|_| println!("NOT RUN: the {tier} tier, which this CPU lacks"))
            .ok()
    };
    shipped.filter_map(engine).collect()
}

fn rng(set: ParameterSet) -> ChaCha8Rng {
    let mut rng = ChaCha8Rng::seed_from_u64(setting("PICNIC_FAULT_SEED").unwrap_or(0) as u64);
    rng.set_stream(set.identifier().into());
    rng
}

fn setting(name: &str) -> Option<usize> {
    let text = std::env::var(name).ok()?;
    Some(
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a whole number")),
    )
}

/// Each site at which a fault did harm, with that harm.
fn harms(counts: &Counts) -> impl Iterator<Item = (&'static str, &'static str)> + '_ {
    counts.keys().filter_map(|&(stage, outcome)| {
        let Outcome::Harmful(harm) = outcome else {
            return None;
        };
        Some((stage.site, harm))
    })
}

/// The count of each outcome, and the sites from which changed signatures came.
fn report(family: &str, counts: &Counts) -> String {
    let mut outcomes: BTreeMap<_, (usize, BTreeSet<_>)> = BTreeMap::new();
    for (&(stage, outcome), count) in counts {
        let (total, sites) = outcomes.entry(outcome).or_default();
        *total += count;
        sites.insert(stage.site);
    }
    let mut text = format!("{family}: {} faults", counts.values().sum::<usize>());
    for (outcome, (total, sites)) in outcomes {
        write!(text, "\n{total:8} {outcome:?}").unwrap();
        if outcome > Outcome::Withheld {
            write!(text, ", from {sites:?}").unwrap();
        }
    }
    text
}
