//! The settings of FPGA cards.

use std::time::Duration;

use clap::{Args, Subcommand, ValueEnum, value_parser};
use picnic_fpga::{CardSpec, Level, Location, Settings, Verification};
use picnic_scheduler::Sharing;

const MAX_CARDS: usize = 32;
const MAX_SOAK_SECONDS: i64 = 7 * 24 * 3600;

#[derive(Args, Clone)]
#[command(next_help_heading = "FPGA cards")]
pub struct CardOptions {
    /// What signs [default: mixed if there is a --card, or else cpu]
    #[arg(long, env = "PICNICD_BACKEND", value_enum, ignore_case = true)]
    backend: Option<Backend>,

    /// LEVEL:/dev/xdma0, LEVEL:sim or LEVEL:sim:PROGRAM; repeat it for each card
    #[arg(long, env = "PICNICD_CARD", value_name = "CARD", value_delimiter = ',')]
    card: Vec<CardSpec>,

    /// How a card's work is checked before release
    #[arg(
        long,
        env = "PICNICD_CARD_VERIFICATION",
        value_name = "WHICH",
        value_enum,
        ignore_case = true,
        default_value = "twice"
    )]
    card_verification: Which,

    /// How long a card may take over one job [default: 20 times its self-test, and at least 2000]
    #[arg(long, env = "PICNICD_CARD_TIMEOUT_MILLISECONDS", value_name = "MS", value_parser = value_parser!(u32).range(1..))]
    card_timeout_milliseconds: Option<u32>,

    /// How long until a card whose link failed is tested again
    #[arg(long, env = "PICNICD_CARD_RETRY_SECONDS", value_name = "SECONDS", default_value_t = 30, value_parser = value_parser!(u32).range(1..))]
    card_retry_seconds: u32,
}

#[derive(Subcommand)]
pub enum CardCommand {
    /// Test a card's link, registers and answers, with no store and no real key
    Check {
        /// LEVEL:/dev/xdma0, LEVEL:sim or LEVEL:sim:PROGRAM; repeat it for each card
        #[arg(long, value_name = "CARD", value_delimiter = ',', required = true)]
        card: Vec<CardSpec>,
        /// How long to keep each card under load, up to a week
        #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = value_parser!(u32).range(1..=MAX_SOAK_SECONDS))]
        soak_seconds: u32,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Backend {
    /// The CPU alone
    Cpu,
    /// The cards or the CPU, whichever would finish first
    Mixed,
    /// The cards, for every signature that one of them can make
    Fpga,
    /// As fpga, with one simulated L1 card unless --card lists others
    FpgaSim,
}

#[derive(Clone, Copy, ValueEnum)]
enum Which {
    /// Compare two engines and verify one signature in 32; with one engine, run twice and verify all
    Twice,
    /// Run once and verify every signature, which misses a wrong Cv that `twice` finds
    Always,
    /// Verify one in 32
    Sampled,
    /// Verify none; the opened repetitions are still checked
    Never,
}

impl CardOptions {
    pub fn conflicts(&self) -> Vec<String> {
        let has_board = self
            .card
            .iter()
            .any(|card| matches!(card.location, Location::Xdma(_)));
        let conflict = match self.backend {
            _ if self.card.len() > MAX_CARDS => &format!("at most {MAX_CARDS} cards can be listed"),
            Some(Backend::Cpu) if !self.card.is_empty() => {
                "--backend cpu uses no --card; remove one or the other"
            }
            Some(Backend::Fpga | Backend::Mixed) if self.card.is_empty() => {
                "this --backend needs a --card, such as l1:/dev/xdma0"
            }
            Some(Backend::FpgaSim) if has_board => {
                "--backend fpga-sim takes only simulated cards; use --backend fpga"
            }
            _ => return Vec::new(),
        };
        vec![conflict.to_owned()]
    }

    pub fn specs(&self) -> Vec<CardSpec> {
        if self.backend == Some(Backend::FpgaSim) && self.card.is_empty() {
            return vec![CardSpec {
                level: Level::L1,
                location: Location::Simulator(None),
            }];
        }
        self.card.clone()
    }

    pub fn sharing(&self) -> Sharing {
        match self.backend {
            Some(Backend::Fpga | Backend::FpgaSim) => Sharing::DevicesFirst,
            Some(Backend::Cpu | Backend::Mixed) | None => Sharing::BySpeed,
        }
    }

    pub fn settings(&self) -> Settings {
        Settings {
            verification: match self.card_verification {
                Which::Twice => Verification::Twice,
                Which::Always => Verification::Always,
                Which::Sampled => Verification::Sampled,
                Which::Never => Verification::Never,
            },
            timeout: self
                .card_timeout_milliseconds
                .map(|ms| Duration::from_millis(ms.into())),
            retry: Duration::from_secs(self.card_retry_seconds.into()),
        }
    }
}
