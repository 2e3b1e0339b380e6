//! The host's CPU time for a signature on a card, over that of one on the CPU, in interleaved rounds.
//! The simulator is another process, and does not count.

use std::error::Error;
use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use picnic_algorithms::{Engine, PrivateKey, Tier};
use picnic_fpga::{Card, CardSpec, Settings, Verification};
use picnic_scheduler::{Device, SignWork};
use picnic_scheme::offload::{Accelerator, Job};

const ROUNDS: usize = 7;
const SIGNATURES: usize = 6;

/// Answers at once, and wrongly. The host then does all its own steps but the last copy, with warm
/// caches and no transfer.
struct Absent;

impl Accelerator for Absent {
    fn commit(&self, job: &Job) -> Option<Vec<u8>> {
        Some(vec![0; 4 * job.seeds.len() * job.seeds[0].len()])
    }
}

/// Milliseconds of this process's CPU time for each call, over all its threads.
fn cpu_ms(count: usize, sign: impl Fn() -> bool) -> Result<f64, Box<dyn Error>> {
    let used = || getrusage(UsageWho::RUSAGE_SELF).map(|u| u.user_time() + u.system_time());
    let before = used()?;
    if !(0..count).all(|_| sign()) {
        return Err("a signature failed".into());
    }
    Ok((used()? - before).num_microseconds() as f64 / 1e3 / count as f64)
}

fn main() -> Result<(), Box<dyn Error>> {
    let spec: CardSpec = std::env::args()
        .nth(1)
        .ok_or("usage: host_cost CARD [TIER]")?
        .parse()?;
    let engine = Engine::new(
        std::env::args()
            .nth(2)
            .map_or(Ok(Tier::best()), |name| name.parse())?,
    )?;
    let key = PrivateKey::generate(spec.level.algorithm())?;
    let work = SignWork {
        key,
        message: vec![0; 32].into(),
    };
    engine.sign(&work.key, &work.message)?;

    println!(
        "{} on the {} tier; medians of {ROUNDS} rounds\n",
        work.key.algorithm(),
        engine.tier()
    );
    println!(
        "| Verification | Offloaded, ms | On the CPU, ms | Ratio | Cycles |\n|---|--:|--:|--:|--:|"
    );
    let mut shares = Vec::new();
    for verification in [Verification::Never, Verification::Always] {
        let settings = Settings {
            verification,
            timeout: None,
            retry: Duration::from_secs(60),
        };
        let card = Card::open(spec.clone(), engine.clone(), settings)?;
        let mut columns = [const { Vec::new() }; 3];
        for _ in 0..ROUNDS {
            let offloaded = cpu_ms(SIGNATURES, || card.sign(&work).is_some())?;
            let local = cpu_ms(10 * SIGNATURES, || {
                engine.sign(&work.key, &work.message).is_ok()
            })?;
            let own = cpu_ms(10 * SIGNATURES, || {
                engine.sign_on(&Absent, &work.key, &work.message).is_err()
            })?;
            shares.push(own / local);
            let figures = [offloaded, local, offloaded / local];
            columns
                .iter_mut()
                .zip(figures)
                .for_each(|(column, figure)| column.push(figure));
        }
        let [offloaded, local, ratio] = columns.map(|mut column| {
            column.sort_by(f64::total_cmp);
            column[ROUNDS / 2]
        });
        let cycles = card.report().cycles / card.report().jobs;
        println!("| {verification:?} | {offloaded:.2} | {local:.2} | {ratio:.2} | {cycles} |");
    }
    shares.sort_by(f64::total_cmp);
    println!(
        "\nThe host's own steps alone, back to back: {:.2} of a CPU signature",
        shares[ROUNDS]
    );
    Ok(())
}
