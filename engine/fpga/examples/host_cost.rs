//! The host's CPU time for a signature on a card, over that of one on the CPU, in interleaved rounds.
//!
//! The card is a software stand-in, whose own CPU time is taken off. There is one caller, so every
//! signature pays for waking each of the driver's threads.

#[path = "../tests/card/stand_in.rs"]
#[expect(dead_code, reason = "only the tests inject faults")]
mod stand_in;

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use nix::time::ClockId;
use picnic_algorithms::{Engine, PrivateKey, Tier};
use picnic_fpga::{Card, Level, Settings, Verification};
use picnic_scheduler::{Device, SignWork};

use stand_in::StandIn;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const USAGE: &str = "usage: host_cost l1|l3|l5 [TIER]";
const ROUNDS: usize = 15;
/// In each round. It is a multiple of 32, so that every round has its share of samples.
const SIGNATURES: u32 = 32;
/// Each has a name, and the engines of each of its cards.
const SET_UPS: [(&str, &[u32]); 3] = [
    ("One engine", &[1]),
    ("Two engines", &[2]),
    ("Two cards of one engine", &[1, 1]),
];
const SETTINGS: [Verification; 4] = [
    Verification::Twice,
    Verification::Always,
    Verification::Sampled,
    Verification::Never,
];

struct Row {
    label: String,
    stand_ins: Vec<StandIn>,
    cards: Vec<Arc<Card>>,
    /// For each round, the microseconds with the cards and on the CPU.
    rounds: Vec<[f64; 2]>,
}

impl Row {
    fn open(
        level: Level,
        engine: &Engine,
        (name, engines): (&str, &[u32]),
        verification: Verification,
    ) -> Result<Self> {
        let settings = Settings {
            verification,
            timeout: Some(Duration::from_secs(60)),
            retry: Duration::from_secs(60),
        };
        let stand_ins: Vec<_> = engines.iter().map(|&n| StandIn::new(level, n)).collect();
        let cards = stand_ins.iter().map(|one| Ok(one.open(engine, settings)?));
        let cards = cards.collect::<Result<Vec<_>>>()?;
        Card::pair(&cards);
        Ok(Self {
            label: format!("{name} | {}", format!("{verification:?}").to_lowercase()),
            stand_ins,
            cards,
            rounds: Vec::new(),
        })
    }

    /// Microseconds of CPU time for each call, over all this process's threads but the stand-ins'.
    fn measure(&self, sign: impl Fn() -> bool) -> Result<f64> {
        let used = || -> Result<Duration> {
            let each = self.stand_ins.iter().map(|one| &one.cpu_nanoseconds);
            let stand_ins = Duration::from_nanos(each.map(|one| one.load(Ordering::SeqCst)).sum());
            Ok(Duration::from(ClockId::CLOCK_PROCESS_CPUTIME_ID.now()?) - stand_ins)
        };
        let before = used()?;
        if !(0..SIGNATURES).all(|_| sign()) {
            return Err("a signature failed".into());
        }
        Ok(((used()? - before) / SIGNATURES).as_secs_f64() * 1e6)
    }

    fn sorted(&self, figure: impl Fn(&[f64; 2]) -> f64) -> Vec<f64> {
        let mut figures: Vec<_> = self.rounds.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures
    }
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let level = arguments.next().and_then(|name| Level::from_name(&name));
    let level = level.ok_or(USAGE)?;
    let tier = (arguments.next()).map_or(Ok(Tier::best()), |name| name.parse())?;
    let engine = Engine::new(tier)?;
    let work = SignWork {
        key: PrivateKey::generate(level.algorithm())?,
        message: vec![0; 32].into(),
    };
    engine.sign(&work.key, &work.message)?;

    let mut rows = Vec::new();
    for set_up in SET_UPS {
        for verification in SETTINGS {
            // Only `twice` has a use for a second card.
            if set_up.1.len() == 1 || verification == Verification::Twice {
                rows.push(Row::open(level, &engine, set_up, verification)?);
            }
        }
    }
    for _ in 0..ROUNDS {
        for row in &mut rows {
            let offloaded = row.measure(|| row.cards[0].sign(&work).is_some())?;
            let local = row.measure(|| engine.sign(&work.key, &work.message).is_ok())?;
            row.rounds.push([offloaded, local]);
        }
    }

    println!(
        "{} on the {tier} tier, with a software stand-in for the card, whose own CPU time is not \
         counted. Medians of {ROUNDS} rounds.\n",
        level.algorithm()
    );
    println!("| Stand-in | Verification | Host, µs | On the CPU, µs | Ratio | Its quartiles |");
    println!("|---|---|--:|--:|--:|--:|");
    for row in &rows {
        let [offloaded, local] = [0, 1].map(|side| row.sorted(|round| round[side])[ROUNDS / 2]);
        let ratios = row.sorted(|[offloaded, local]| offloaded / local);
        let [low, median, high] = [1, 2, 3].map(|quarter| ratios[quarter * ROUNDS / 4]);
        println!(
            "| {} | {offloaded:.0} | {local:.0} | {median:.2} | {low:.2} to {high:.2} |",
            row.label
        );
    }
    Ok(())
}
