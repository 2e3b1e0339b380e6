//! The arguments of `picnic login` and `picnic identity trust`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};

#[derive(Args)]
pub struct LoginArguments {
    /// The address of the server's --https-listen, such as https://signer.example:8443
    #[arg(long, value_name = "URL")]
    pub url: String,
    /// The CA of the server's certificate, as in its DIR/tls/ca.pem
    #[arg(long, value_name = "FILE")]
    pub ca: PathBuf,
    /// The file with the job's OIDC token, or - for standard input
    #[arg(long, value_name = "FILE")]
    pub token_file: PathBuf,
    /// The trust rule to use [default: the one that accepts the token]
    #[arg(long, value_name = "NAME")]
    pub rule: Option<String>,
    /// A new file for the profile, or that of an earlier login
    #[arg(long, value_name = "FILE")]
    pub out: PathBuf,
}

#[derive(Subcommand)]
pub enum TrustCommand {
    /// Let the holders of certain tokens log in as an identity
    Add(Box<TrustArguments>),
    /// List the trust rules
    List,
    /// Remove a trust rule, which ends the credentials that it gave
    Remove {
        /// The rule's name
        name: String,
    },
}

#[derive(Args)]
pub struct TrustArguments {
    /// A name for the rule
    pub name: String,
    /// The tokens' issuer, exactly as their iss has it
    #[arg(long, value_name = "URL")]
    pub issuer: String,
    /// The audience that the tokens must be for
    #[arg(long, value_name = "TEXT")]
    pub audience: String,
    /// A claim that must match, such as repository=acme/app, where * stands for any text; repeat it for more
    #[arg(long, value_name = "KEY=PATTERN", required = true, value_parser = claim)]
    pub claim: Vec<(String, String)>,
    /// The identity that a token's holder becomes
    #[arg(long, value_name = "NAME")]
    pub identity: String,
    /// The issuer's keys, as a JWK set [default: the server fetches them]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["issuer_ca", "jwks_url"])]
    pub jwks: Option<PathBuf>,
    /// Where the server fetches the keys [default: as the issuer's discovery document says, on the same host]
    #[arg(long, value_name = "URL")]
    pub jwks_url: Option<String>,
    /// The CA of the issuer's HTTPS [default: the CAs of the server's system]
    #[arg(long, value_name = "FILE")]
    pub issuer_ca: Option<PathBuf>,
    /// The life of each credential, at most 1h [default: 15 minutes]
    #[arg(long, value_name = "DURATION", value_parser = super::values::duration)]
    pub valid_for: Option<Duration>,
}

fn claim(text: &str) -> Result<(String, String), &'static str> {
    let (name, pattern) = text
        .split_once('=')
        .ok_or("expected a claim and a pattern, such as repository=acme/app")?;
    Ok((name.to_owned(), pattern.to_owned()))
}
