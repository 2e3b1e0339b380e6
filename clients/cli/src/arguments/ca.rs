//! The arguments of `picnic ca`.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use clap::{ArgGroup, Args, Subcommand, ValueEnum, value_parser};
use picnic_algorithms::Algorithm;

use super::{Destination, values};

#[derive(Subcommand)]
pub enum CaCommand {
    /// Make a root or an intermediate, and write its certificate
    Init(InitArguments),
    /// Take over an existing CA, or only publish its certificate and CRL
    Import(ImportArguments),
    /// List the CAs
    List,
    /// Describe a CA
    Show {
        /// The CA's name
        name: String,
    },
    /// Change where a CA publishes, how long its CRLs last, or whether it answers OCSP
    #[command(group = ArgGroup::new("change").required(true).multiple(true).args(["base_url", "crl_life", "ocsp"]))]
    Update {
        /// The CA's name
        name: String,
        #[command(flatten)]
        publishing: Publishing,
        /// Answer OCSP at BASE_URL/NAME.ocsp, and name that address in new certificates
        #[arg(long, value_name = "on|off", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
        ocsp: Option<bool>,
    },
    /// Delete a CA that has never had a certificate, and free its key
    Delete {
        /// The CA's name
        name: String,
    },
    /// Write a CA's certificate and then its issuers', with the root
    Chain {
        /// The CA's name
        name: String,
        /// Where to write [default: standard output]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Issue a certificate from a PKCS#10 request
    Issue(IssueArguments),
    /// Revoke a certificate, for good
    #[command(group = ArgGroup::new("which").required(true))]
    Revoke {
        /// The CA's name
        name: String,
        /// The certificate
        #[arg(long, value_name = "FILE", group = "which")]
        cert: Option<PathBuf>,
        /// Its serial number
        #[arg(long, value_name = "HEX", group = "which", allow_hyphen_values = true)]
        serial: Option<String>,
        /// key-compromise, ca-compromise, superseded, affiliation-changed, cessation-of-operation or privilege-withdrawn
        #[arg(long, value_name = "REASON")]
        reason: Option<String>,
        /// Take a serial number that is not on record, as one from before a takeover
        #[arg(long, conflicts_with = "cert")]
        unrecorded: bool,
    },
    /// Write a current CRL, with every revocation so far
    Crl {
        /// The CA's name
        name: String,
        /// Sign a new one, though none is due
        #[arg(long)]
        renew: bool,
        #[command(flatten)]
        destination: Destination,
    },
    /// List and search what a CA has issued
    Certs {
        /// The CA's name
        name: String,
        /// Part of the subject, a name, the serial number, the profile or the requester
        #[arg(long, value_name = "TEXT")]
        search: Option<String>,
        /// Only those in this state
        #[arg(long, value_enum, ignore_case = true)]
        state: Option<State>,
        /// Only those that expire before this day or time
        #[arg(long, value_name = "TIME", value_parser = values::time)]
        expires_before: Option<SystemTime>,
    },
    /// Write a certificate that is on record
    Cert {
        /// The CA's name
        name: String,
        /// Its serial number
        #[arg(long, value_name = "HEX")]
        serial: String,
        #[command(flatten)]
        destination: Destination,
    },
    /// Manage a CA's profiles
    #[command(subcommand)]
    Profile(ProfileCommand),
    /// Give a root, or a CA whose parent is here, a new certificate for the same key
    Renew {
        /// The CA's name
        name: String,
        /// Its life [default: as long as the last one's]
        #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
        days: Option<u32>,
        #[command(flatten)]
        destination: Destination,
    },
    /// Write a request for a CA's own key, for a parent elsewhere
    Csr {
        /// The CA's name
        name: String,
        #[command(flatten)]
        destination: Destination,
    },
    /// Give a CA the certificate that its parent elsewhere has issued
    Install {
        /// The CA's name
        name: String,
        /// The certificate, and its issuers'; repeat it for more files
        #[arg(long, value_name = "FILE", required = true)]
        cert: Vec<PathBuf>,
    },
    /// Certify the key and subject of another CA
    CrossSign {
        /// The name of the CA that signs
        name: String,
        /// The other CA's certificate
        #[arg(long, value_name = "FILE")]
        cert: PathBuf,
        /// The life [default: until that certificate expires]
        #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
        days: Option<u32>,
        #[command(flatten)]
        destination: Destination,
    },
    /// Replace the CRL of a CA whose key is elsewhere
    Publish {
        /// The CA's name
        name: String,
        /// The new CRL
        #[arg(long, value_name = "FILE")]
        crl: PathBuf,
    },
    /// Sign a certificate's body that other software has built, and write the certificate
    SignTbs {
        /// The CA's name
        name: String,
        /// A TBSCertificate in DER, or - for standard input
        file: PathBuf,
        #[command(flatten)]
        destination: Destination,
    },
}

#[derive(Subcommand)]
pub enum ProfileCommand {
    /// List a CA's profiles
    List {
        /// The CA's name
        ca: String,
    },
    /// Print a profile, as `set` takes it
    Show {
        /// The CA's name
        ca: String,
        /// The profile's name
        name: String,
    },
    /// Add or replace a profile
    Set {
        /// The CA's name
        ca: String,
        /// The profile's name
        name: String,
        /// The profile in TOML, or - for standard input
        file: PathBuf,
    },
    /// Remove a profile
    Delete {
        /// The CA's name
        ca: String,
        /// The profile's name
        name: String,
    },
}

#[derive(Args)]
#[command(group = ArgGroup::new("source").required(true))]
pub struct InitArguments {
    /// Up to 128 letters, digits, ".", "_" and "-"
    pub name: String,
    /// Generate a key of this algorithm, with the CA's name
    #[arg(long, value_name = "ALG", group = "source")]
    pub algorithm: Option<String>,
    /// Take over the primary version of this key, which then refuses `picnic sign`
    #[arg(long, value_name = "NAME", group = "source")]
    pub key: Option<String>,
    /// Do not ask before --key takes a key that signs messages
    #[arg(long)]
    pub yes: bool,
    /// Such as "CN=Example Root, O=Example"
    #[arg(long, value_name = "DN")]
    pub subject: String,
    /// Make an intermediate, which this CA signs
    #[arg(long, value_name = "CA")]
    pub parent: Option<String>,
    /// Make an intermediate whose parent is elsewhere, and write its request
    #[arg(long, conflicts_with_all = ["parent", "days"])]
    pub external: bool,
    /// The certificate's life [default: 3650 for a root, and otherwise 1825]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub days: Option<u32>,
    /// How many CAs may follow below it [default: any number for a root, and otherwise 0]
    #[arg(long, value_name = "N")]
    pub path_length: Option<u32>,
    /// A name constraint, such as dns:example.com or ip:10.0.0.0/8; repeat it for more
    #[arg(long, value_name = "NAMES")]
    pub permit: Vec<String>,
    /// Names that it may never certify; repeat it for more
    #[arg(long, value_name = "NAMES")]
    pub exclude: Vec<String>,
    #[command(flatten)]
    pub publishing: Publishing,
    /// Allow `picnic key export` of its key; this never changes
    #[arg(long, conflicts_with = "key")]
    pub exportable: bool,
    #[command(flatten)]
    pub destination: Destination,
}

#[derive(Args)]
#[command(group = ArgGroup::new("source").required(true), group = ArgGroup::new("history").required(true))]
pub struct ImportArguments {
    /// The name to give it
    pub name: String,
    /// Its certificate, and its issuers'; repeat it for more files [default: those in the file of --private-key]
    #[arg(long, value_name = "FILE", required_unless_present = "private_key")]
    pub cert: Vec<PathBuf>,
    /// Its private key, as `picnic key import` takes it
    #[arg(long, value_name = "FILE", group = "source")]
    pub private_key: Option<PathBuf>,
    /// That key's algorithm, which chooses an RSA key's padding [default: as the file says, or else rsa-pkcs1]
    #[arg(long, value_name = "ALG", conflicts_with_all = ["key", "publish_only"])]
    pub algorithm: Option<Algorithm>,
    /// Take over the primary version of this key, which then refuses `picnic sign`
    #[arg(long, value_name = "NAME", group = "source")]
    pub key: Option<String>,
    /// Do not ask before --key takes a key that signs messages
    #[arg(long)]
    pub yes: bool,
    /// Leave its key elsewhere, and only serve its certificate and CRL
    #[arg(long, group = "source")]
    pub publish_only: bool,
    /// Its latest CRL, whose revocations and number carry over; repeat it for more files
    #[arg(long, value_name = "FILE", group = "history")]
    pub crl: Vec<PathBuf>,
    /// It has never revoked anything
    #[arg(long, group = "history")]
    pub no_crl: bool,
    /// The number of its last CRL, in decimal, if --crl does not have it
    #[arg(long, value_name = "N")]
    pub crl_number: Option<u128>,
    #[command(flatten)]
    pub publishing: Publishing,
    /// Allow `picnic key export` of its key; this never changes
    #[arg(long, conflicts_with_all = ["key", "publish_only"])]
    pub exportable: bool,
}

#[derive(Args)]
pub struct Publishing {
    /// Where clients reach the server's --crl-listen, such as http://pki.example.com
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// How long each CRL lasts, such as 36h or 365d; at first 7d
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    pub crl_life: Option<Duration>,
}

#[derive(Args)]
pub struct IssueArguments {
    /// The CA's name
    pub name: String,
    /// The request, or - for standard input
    #[arg(long, value_name = "FILE")]
    pub csr: PathBuf,
    /// server, client, server-client, code-signing, intermediate, or one of your own
    #[arg(long, value_name = "PROFILE")]
    pub profile_name: String,
    /// A name beside the request's: a host, an IP address, a URI or a mailbox; repeat it for more
    #[arg(long, value_name = "NAME")]
    pub san: Vec<String>,
    /// Leave out the request's own names
    #[arg(long)]
    pub only_san: bool,
    /// A subject in place of the request's
    #[arg(long, value_name = "DN")]
    pub subject: Option<String>,
    /// A life shorter than the profile's
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub days: Option<u32>,
    /// Running it again with the same ID gives the same certificate
    #[arg(long, value_name = "ID")]
    pub request_id: Option<String>,
    /// Write the intermediates after the certificate, as a TLS server sends them
    #[arg(long, conflicts_with = "format")]
    pub chain: bool,
    #[command(flatten)]
    pub destination: Destination,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum State {
    /// Neither expired nor revoked
    Valid,
    /// Past its last second
    Expired,
    /// On the CRL
    Revoked,
}
