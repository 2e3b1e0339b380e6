//! The arguments of `picnic proof`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use picnic_proof::{Level, System};

#[derive(Subcommand)]
pub enum ProofCommand {
    /// Prove that you know a circuit's secret inputs, and print its outputs
    Create(ProofCreateArguments),
    /// Check a proof against a circuit, its public inputs and its outputs
    Verify(ProofVerifyArguments),
}

/// What the prover and the verifier must give alike.
#[derive(Args)]
pub struct StatementArguments {
    /// The circuit, in Bristol Fashion or the older Bristol format, or - for standard input
    #[arg(long, value_name = "FILE")]
    pub circuit: PathBuf,
    /// A public input, counted from 0, as a big-endian number with all its digits; repeat it for more
    #[arg(long, value_name = "INDEX=HEX", value_parser = indexed)]
    pub public: Vec<(usize, String)>,
    /// What the proof is for, such as the verifier's name and a nonce. It holds for no other text
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub context: Option<String>,
}

#[derive(Args)]
pub struct ProofCreateArguments {
    #[command(flatten)]
    pub statement: StatementArguments,
    /// A secret input, and the file that has it in hex, or - for standard input; repeat it for more
    // Left as text, with any words that follow it, because clap's errors would quote a secret that
    // was typed here by mistake.
    #[arg(long, value_name = "INDEX=FILE", required = true, num_args = 1..)]
    pub secret: Vec<String>,
    /// kkw for the smallest proof, zkb++ for the fastest, or zkboo
    #[arg(long, default_value = "kkw")]
    pub system: System,
    /// l1, l3 or l5, for 128, 192 or 256 bits of security
    #[arg(long, default_value = "l1")]
    pub level: Level,
    /// Where to write the proof; it replaces an earlier file
    #[arg(long, value_name = "PROOF")]
    pub out: PathBuf,
}

#[derive(Args)]
pub struct ProofVerifyArguments {
    /// The proof, or - for standard input
    pub proof: PathBuf,
    #[command(flatten)]
    pub statement: StatementArguments,
    /// An output, as `proof create` prints it; give each one
    #[arg(long, value_name = "INDEX=HEX", required = true, value_parser = indexed)]
    pub output: Vec<(usize, String)>,
    /// The lowest level to accept: l1, l3 or l5
    #[arg(long, default_value = "l1")]
    pub level: Level,
}

pub fn indexed(text: &str) -> Result<(usize, String), &'static str> {
    let pair = text.split_once('=');
    pair.and_then(|(index, rest)| Some((index.trim().parse().ok()?, rest.to_owned())))
        .ok_or("start it with the number of the input or output and an equals sign, such as 0=")
}
