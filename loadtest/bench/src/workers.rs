//! What a second worker gives, through the real scheduler.

use std::error::Error;
use std::num::NonZeroUsize;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::executor::block_on;
use futures::future::join_all;
use picnic_algorithms::{Algorithm, Engine, ParameterSet, PrivateKey, Tier};
use picnic_scheduler::{
    CpuBackend, Dropped, JobOptions, Limits, Observer, Operation, Scheduler, SignWork,
};

use crate::timing::{heading, median, race};

/// The argument that makes this program print one worker's throughput.
pub const CHILD: &str = "one-worker";
const FLOOD: usize = 256;
const ROUNDS: usize = 9;

struct Unobserved;

impl Observer for Unobserved {
    fn batch(&self, _: Algorithm, _: Operation, _: &str, _: &[Duration], _: Duration) {}

    fn dropped(&self, _: Dropped) {}
}

fn start(tier: Tier, workers: usize) -> Result<Scheduler, Box<dyn Error>> {
    let backend = CpuBackend::new(Engine::new(tier)?)?;
    let limits = Limits {
        items: FLOOD,
        bytes: usize::MAX,
    };
    Ok(Scheduler::start(
        backend,
        NonZeroUsize::try_from(workers)?,
        Default::default(),
        limits,
        Arc::new(Unobserved),
    )?)
}

/// Signatures a second, with `count` requests at once.
fn sign(scheduler: &Scheduler, key: &PrivateKey, count: usize) -> f64 {
    let start = Instant::now();
    let work = || SignWork {
        key: key.clone(),
        message: vec![0; 32].into(),
    };
    let jobs = (0..count).map(|_| scheduler.sign(work(), JobOptions::default()));
    assert!(block_on(join_all(jobs)).iter().all(Result::is_ok));
    count as f64 / start.elapsed().as_secs_f64()
}

fn key(set: ParameterSet) -> Result<PrivateKey, picnic_algorithms::Error> {
    PrivateKey::generate(Algorithm::Picnic(set))
}

pub fn child(tier: Tier) -> Result<(), Box<dyn Error>> {
    println!(
        "{}",
        sign(&start(tier, 1)?, &key(ParameterSet::Picnic3L1Ds)?, FLOOD)
    );
    Ok(())
}

fn two_processes(tier: Tier) -> Result<f64, Box<dyn Error>> {
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args(["--tier", tier.name(), CHILD])
        .stdout(Stdio::piped());
    let mut total = 0.0;
    for child in [command.spawn()?, command.spawn()?] {
        total += String::from_utf8(child.wait_with_output()?.stdout)?
            .trim()
            .parse::<f64>()?;
    }
    Ok(total)
}

pub fn run(tier: Tier) -> Result<(), Box<dyn Error>> {
    let one = start(tier, 1)?;
    let two = start(tier, 2)?;
    let flooded = key(ParameterSet::Picnic3L1Ds)?;
    let mut rates = [const { Vec::new() }; 3];
    for _ in 0..ROUNDS {
        rates[0].push(sign(&one, &flooded, FLOOD));
        rates[1].push(sign(&two, &flooded, FLOOD));
        rates[2].push(two_processes(tier)?);
    }
    let rates = rates.map(median);
    heading(
        "Throughput of picnic3-l1-ds",
        &["Workers", "Signatures a second", "× one worker"],
    );
    for (name, rate) in ["One", "Two", "Two processes of one each"]
        .into_iter()
        .zip(rates)
    {
        println!("| {name} | {rate:.0} | {:.2} |", rate / rates[0]);
    }

    heading(
        "A lone signature on idle workers",
        &["Set", "One worker, ms", "Two, ms", "Ratio"],
    );
    for set in [
        ParameterSet::Picnic3L1Ds,
        ParameterSet::Picnic3L5Ds,
        ParameterSet::PicnicL1Fs,
        ParameterSet::PicnicL5Fs,
    ] {
        let key = key(set)?;
        let [one, two] = race([&mut || _ = sign(&one, &key, 1), &mut || {
            _ = sign(&two, &key, 1)
        }]);
        println!(
            "| {set} | {:.2} | {:.2} | {:.2} |",
            1e3 * one,
            1e3 * two,
            two / one
        );
    }
    Ok(())
}
