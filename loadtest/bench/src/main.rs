//! The benchmarks. They print Markdown, and `docs/performance.md` gives the method.

mod against_peer;
mod bare_calls;
mod baseline;
mod chart;
mod floor;
mod papers;
mod proofs;
mod signer;
mod threads;
mod timing;
mod workers;

use std::error::Error;

use picnic_scheme::{Engine, ParameterSet, Tier};

const USAGE: &str = "usage: picnic-bench [--tier TIER] [--chart FILE] [--only TEXT] \
    [peer] [workers] [papers] [proofs] [baseline COMMIT]";

fn main() -> Result<(), Box<dyn Error>> {
    let mut tier = Tier::best();
    let mut chart = None;
    let mut only = String::new();
    let mut baseline = None;
    let mut parts = Vec::new();
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match &*argument {
            "--tier" => tier = arguments.next().ok_or(USAGE)?.parse()?,
            "--chart" => chart = Some(arguments.next().ok_or(USAGE)?),
            "--only" => only = arguments.next().ok_or(USAGE)?,
            workers::CHILD => return workers::child(tier),
            baseline::CHILD => return signer::main(),
            bare_calls::CHILD => return bare_calls::run(&arguments.collect::<Vec<_>>()),
            proofs::growth::CHILD => {
                return proofs::growth::child(tier, &arguments.collect::<Vec<_>>());
            }
            "baseline" => {
                baseline = Some(arguments.next().ok_or(USAGE)?);
                parts.push(argument);
            }
            "peer" | "workers" | "papers" | "proofs" => parts.push(argument),
            _ => return Err(USAGE.into()),
        }
    }
    let wanted = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    let engine = Engine::new(tier)?;
    let machine = format!("{}, {tier} tier", cpu_name());
    println!(
        "CPU: {machine}, {} threads",
        std::thread::available_parallelism()?
    );
    for absent in Tier::ALL.iter().filter(|tier| !tier.is_available()) {
        println!("NOT RUN: the {absent} tier, which this CPU lacks");
    }

    let sets = || ParameterSet::all().filter(|set| !set.leaks_key() && set.name().contains(&only));
    if wanted("peer") {
        let rows: Vec<_> = sets()
            .map(|set| against_peer::measure(&engine, set))
            .collect::<Result<_, _>>()?;
        against_peer::print(&rows, tier);
        if let Some(path) = chart {
            std::fs::write(path, chart::svg(&rows, &machine))?;
        }
    }
    if wanted("workers") {
        workers::run(tier)?;
    }
    if wanted("papers") {
        papers::run(&engine)?;
    }
    if wanted("proofs") {
        proofs::run(tier, &only)?;
    }
    if let Some(commit) = baseline {
        baseline::run(&commit, tier, sets())?;
    }
    Ok(())
}

fn cpu_name() -> String {
    let info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let field = |name: &str| {
        let mut fields = info.lines().filter_map(|line| line.split_once(':'));
        fields
            .find(|(key, _)| key.trim() == name)
            .map_or("unknown", |(_, value)| value.trim())
    };
    format!(
        "{} (family {}, model {})",
        field("model name"),
        field("cpu family"),
        field("model")
    )
}
