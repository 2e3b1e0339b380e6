//! `picnic acme`

use std::iter::once;

use picnic_client::{Acme, AcmeAccount, AcmeKey, Client, NewAcmeKey};
use serde_json::{Value, json};

use crate::Context;
use crate::arguments::{AcmeCommand, AcmeKeyCommand};
use crate::failure::Failure;
use crate::output::{fields, table, time};

pub async fn run(context: &Context, command: AcmeCommand) -> Result<(), Failure> {
    let client = &context.client()?;
    let acme = match command {
        AcmeCommand::Enable {
            ca,
            profile_name,
            permit,
            open,
        } => {
            let was_open = client.get_acme(&ca).await?.open;
            let acme = client
                .enable_acme(&ca, &profile_name, &permit, open)
                .await?;
            if was_open && !open {
                context.output.warn(
                    "accounts that have no external account key are now shut out; enabling again with \
                     --open lets them back in",
                );
            }
            acme
        }
        AcmeCommand::Disable { ca } => client.disable_acme(&ca).await?,
        AcmeCommand::Show { ca } => client.get_acme(&ca).await?,
        AcmeCommand::Key(command) => return keys(context, client, command).await,
        AcmeCommand::Accounts { ca } => {
            let mut all = client.list_acme_accounts(&ca).await?;
            all.sort_by_key(|account| account.create_time);
            let json = json!({ "accounts": all.iter().map(account_json).collect::<Vec<_>>() });
            return context.output.result(&account_rows(&all), &json);
        }
        AcmeCommand::Deactivate { ca, account } => {
            let account = [client.deactivate_acme_account(&ca, &account).await?];
            return context
                .output
                .result(&account_rows(&account), &account_json(&account[0]));
        }
    };
    if acme.enabled && acme.directory_url.is_none() {
        let warning = "this server does not listen for ACME; start it with --https-listen ADDR";
        context.output.warn(warning);
    }
    describe(context, &acme)
}

async fn keys(context: &Context, client: &Client, command: AcmeKeyCommand) -> Result<(), Failure> {
    let (text, json) = match command {
        AcmeKeyCommand::Create { ca, comment, once } => {
            let comment = comment.unwrap_or_default();
            let NewAcmeKey { key, hmac_key, .. } =
                client.create_acme_key(&ca, &comment, once).await?;
            let mut json = key_json(&key);
            json["hmac_key"] = hmac_key.as_str().into();
            (fields([("Key ID", key.id), ("HMAC key", hmac_key)]), json)
        }
        AcmeKeyCommand::List { ca } => {
            let mut all = client.list_acme_keys(&ca).await?;
            all.sort_by_key(|key| key.create_time);
            (
                key_rows(&all),
                json!({ "keys": all.iter().map(key_json).collect::<Vec<_>>() }),
            )
        }
        AcmeKeyCommand::Revoke { ca, key_id } => {
            let key = [client.revoke_acme_key(&ca, &key_id).await?];
            (key_rows(&key), key_json(&key[0]))
        }
    };
    context.output.result(&text, &json)
}

fn describe(context: &Context, acme: &Acme) -> Result<(), Failure> {
    let mut rows = vec![
        ("CA", acme.ca.clone()),
        ("ACME", if acme.enabled { "on" } else { "off" }.to_owned()),
    ];
    if let Some(profile) = &acme.profile {
        let accounts = if acme.open {
            "open to anyone"
        } else {
            "need an external account key"
        };
        rows.extend([
            ("Directory", acme.directory_url.clone().unwrap_or_default()),
            ("Profile", profile.clone()),
            ("Permits", acme.permitted_names.join(", ")),
            ("Accounts", accounts.to_owned()),
        ]);
    }
    let json = json!({
        "ca": acme.ca,
        "enabled": acme.enabled,
        "directory": acme.directory_url,
        "profile": acme.profile,
        "permit": acme.permitted_names,
        "open": acme.open,
    });
    context.output.result(&fields(rows), &json)
}

fn key_rows(keys: &[AcmeKey]) -> String {
    let heading = ["KEY ID", "STATE", "CREATED", "COMMENT"].map(str::to_owned);
    let rows = keys.iter().map(|key| {
        let state = match (key.revoke_time, key.once, key.used) {
            (Some(_), ..) => "revoked",
            (None, true, true) => "spent",
            (None, false, true) => "in use",
            (None, _, false) => "unused",
        };
        [
            key.id.clone(),
            state.to_owned(),
            time(key.create_time),
            key.comment.clone(),
        ]
    });
    table(once(heading).chain(rows))
}

fn key_json(key: &AcmeKey) -> Value {
    json!({
        "key_id": key.id,
        "comment": key.comment,
        "once": key.once,
        "used": key.used,
        "create_time": time(key.create_time),
        "revoke_time": key.revoke_time.map(time),
    })
}

fn account_rows(accounts: &[AcmeAccount]) -> String {
    let heading = ["ACCOUNT", "STATUS", "CREATED", "KEY ID", "CONTACTS"].map(str::to_owned);
    let rows = accounts.iter().map(|account| {
        [
            account.id.clone(),
            account.status.clone(),
            time(account.create_time),
            account.key_id.clone().unwrap_or_default(),
            account.contacts.join(", "),
        ]
    });
    table(once(heading).chain(rows))
}

fn account_json(account: &AcmeAccount) -> Value {
    json!({
        "id": account.id,
        "status": account.status,
        "contacts": account.contacts,
        "key_id": account.key_id,
        "create_time": time(account.create_time),
    })
}
