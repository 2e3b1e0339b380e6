//! Where the store is, and what opens it.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use picnic_store::Location;
use picnic_store::database::{Address, address};
use picnic_store::directory::Directory;
use picnic_store::seal::{HostSeal, Token};

#[derive(Args)]
#[command(next_help_heading = "The store")]
pub struct StoreOptions {
    /// Where keys and the audit log are kept
    #[arg(
        long,
        env = "PICNICD_DATA_DIR",
        value_name = "DIR",
        default_value = "picnicd-data"
    )]
    pub data_dir: PathBuf,

    /// The PostgreSQL database that replicas share, as postgres://USER@HOST/DATABASE [default:
    /// SQLite, in DIR]
    #[arg(
        long,
        env = "PICNICD_DATABASE_URL",
        hide_env_values = true,
        value_name = "URL"
    )]
    pub database_url: Option<String>,

    /// A file with the database's password
    #[arg(long, env = "PICNICD_DATABASE_PASSWORD_FILE", value_name = "FILE")]
    pub database_password_file: Option<PathBuf>,

    /// A TOML file of settings; environment variables and flags override it
    #[arg(long, env = "PICNICD_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,

    #[command(flatten)]
    pub seal: SealOptions,
}

#[derive(Args)]
pub struct SealOptions {
    /// The key file that opens the store [default: DIR/seal.key]
    #[arg(long, env = "PICNICD_SEAL_KEY_FILE", value_name = "FILE")]
    pub seal_key_file: Option<PathBuf>,

    /// A PKCS#11 library, whose token then opens the store
    #[arg(long, env = "PICNICD_SEAL_TOKEN_MODULE", value_name = "FILE")]
    seal_token_module: Option<PathBuf>,

    /// The token's label
    #[arg(long, env = "PICNICD_SEAL_TOKEN_LABEL", value_name = "LABEL")]
    seal_token_label: Option<String>,

    /// A file with the token's user PIN
    #[arg(long, env = "PICNICD_SEAL_TOKEN_PIN_FILE", value_name = "FILE")]
    seal_token_pin_file: Option<PathBuf>,
}

/// For a command, which can be handed shares.
#[derive(Args)]
pub struct HostOptions {
    #[command(flatten)]
    pub store: StoreOptions,

    /// Open the store with the shares in this file, or - for standard input; repeat it for more
    #[arg(long, value_name = "FILE")]
    pub shares: Vec<PathBuf>,
}

impl StoreOptions {
    /// Returns where the store is, and what on this host opens it.
    pub fn locate(&self, database_timeout: Duration) -> anyhow::Result<(Location, HostSeal)> {
        let directory = Directory::new(&self.data_dir)?;
        let key_file = self
            .seal
            .seal_key_file
            .clone()
            .unwrap_or_else(|| directory.key_file());
        let seal = HostSeal {
            key_file,
            token: self.seal.token(),
        };
        let address =
            |url| Address::new(url, self.database_password_file.clone(), database_timeout);
        let shared = self.database_url.as_deref().map(address);
        Ok((Location { directory, shared }, seal))
    }

    pub(super) fn conflicts(&self) -> Vec<String> {
        let is_typed =
            |url: &str| std::env::args_os().any(|word| word.to_string_lossy().ends_with(url));
        let problem = match (&self.database_url, &self.database_password_file) {
            (Some(url), _) if address::has_password(url) && is_typed(url) => Some(
                "other users can see a password on the command line; use \
                 --database-password-file, or PICNICD_DATABASE_URL"
                    .to_owned(),
            ),
            (Some(url), _) => address::check(url).err(),
            (None, Some(_)) => Some("--database-password-file needs --database-url".to_owned()),
            (None, None) => None,
        };
        problem.into_iter().chain(self.seal.conflicts()).collect()
    }
}

impl SealOptions {
    pub fn token(&self) -> Option<Token> {
        Some(Token {
            module: self.seal_token_module.clone()?,
            label: self.seal_token_label.clone()?,
            pin_file: self.seal_token_pin_file.clone()?,
        })
    }

    fn conflicts(&self) -> Vec<String> {
        let has_any = self.seal_token_module.is_some()
            || self.seal_token_label.is_some()
            || self.seal_token_pin_file.is_some();
        let message = "a token needs all of --seal-token-module, --seal-token-label and \
                       --seal-token-pin-file";
        (has_any && self.token().is_none())
            .then(|| message.to_owned())
            .into_iter()
            .collect()
    }
}
