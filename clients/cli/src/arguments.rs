//! The command line.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum, value_parser};
use picnic_algorithms::Algorithm;

const EXIT_STATUS: &str = "Exit status: 0 success, 1 invalid signature, 2 bad usage or input, \
                           3 denied or refused, 4 server unavailable.";

/// Sign and verify with a picnicd server.
#[derive(Parser)]
#[command(name = "picnic", version, after_help = EXIT_STATUS)]
pub struct Arguments {
    /// The server's address
    #[arg(
        long,
        global = true,
        env = "PICNIC_SERVER",
        value_name = "URL",
        default_value = "http://127.0.0.1:50051"
    )]
    pub server: String,

    /// How long to wait for each call
    #[arg(long, global = true, value_name = "SECONDS", default_value_t = 30, value_parser = value_parser!(u32).range(1..))]
    pub timeout: u32,

    /// Print results and errors as JSON
    #[arg(long, global = true)]
    pub json: bool,

    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Create and inspect keys
    #[command(subcommand)]
    Key(KeyCommand),
    /// Sign a file
    Sign(SignArguments),
    /// Check a file's signature, on the server or offline
    Verify(VerifyArguments),
    /// List the server's algorithms
    Algorithms,
    /// Inspect the server's FPGA cards
    #[command(subcommand)]
    Device(DeviceCommand),
}

#[derive(Subcommand)]
pub enum DeviceCommand {
    /// Show each card's state, jobs, cycles and faults
    List,
}

#[derive(Subcommand)]
pub enum KeyCommand {
    /// Have the server generate a key
    Create {
        /// Up to 128 letters, digits, ".", "_" and "-"
        name: String,
        /// One from `picnic algorithms`, such as picnic3-l1-ds
        #[arg(long, value_name = "ALG")]
        algorithm: String,
    },
    /// List the keys
    List,
    /// Describe a key
    Show {
        /// The key's name
        name: String,
    },
    /// Write a key's public half
    Public {
        /// The key's name
        name: String,
        /// The version of the key [default: the primary]
        #[arg(long, value_name = "N")]
        key_version: Option<u32>,
        /// The form to write
        #[arg(long, value_enum, ignore_case = true, default_value = "pem")]
        format: KeyFormat,
        /// Where to write [default: standard output]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum KeyFormat {
    /// DER in a PUBLIC KEY block
    Pem,
    /// An X.509 SubjectPublicKeyInfo
    Der,
    /// The algorithm's own encoding
    Raw,
}

#[derive(Args)]
pub struct SignArguments {
    /// The file to sign, or - for standard input
    pub file: PathBuf,
    /// The key to sign with
    #[arg(long, value_name = "NAME")]
    pub key: String,
    /// The version of the key [default: the primary]
    #[arg(long, value_name = "N")]
    pub key_version: Option<u32>,
    /// Where to write the bare signature [default: standard output]
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
}

#[derive(Args)]
#[command(group = ArgGroup::new("signer").required(true))]
pub struct VerifyArguments {
    /// The file that was signed, or - for standard input
    pub file: PathBuf,
    /// The bare signature, or - for standard input
    #[arg(long, value_name = "FILE")]
    pub signature: PathBuf,
    /// Verify on the server, with this key
    #[arg(long, value_name = "NAME", group = "signer")]
    pub key: Option<String>,
    /// The version of the key [default: the primary]
    #[arg(long, value_name = "N", conflicts_with = "public_key")]
    pub key_version: Option<u32>,
    /// Verify offline, with this public key in PEM, DER or raw form
    #[arg(long, value_name = "FILE", group = "signer")]
    pub public_key: Option<PathBuf>,
    /// The algorithm that the key must have
    #[arg(long, value_name = "ALG")]
    pub algorithm: Option<Algorithm>,
    /// Accept an algorithm under which anyone who has seen one signature can forge
    #[arg(long)]
    pub allow_insecure: bool,
}
