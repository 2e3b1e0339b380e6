//! `picnic identity`

use std::path::Path;

use picnic_client::{Client, Grant, Identity, Lifetime, Profile, RateLimit};
use serde_json::{Value, json};
use zeroize::Zeroizing;

use crate::arguments::{GrantArguments, IdentityCommand, IssuerLimits, LifeArguments};
use crate::failure::Failure;
use crate::files::{NewFile, would_overwrite};
use crate::output::{table, time};
use crate::{Context, trust_rules};

pub async fn run(context: &Context, command: IdentityCommand) -> Result<(), Failure> {
    let client = context.client()?;
    let identity = match command {
        IdentityCommand::List => {
            let all = client.list_identities().await?;
            return context.output.result(
                &rows(&all),
                &json!({ "identities": all.iter().map(describe).collect::<Vec<_>>() }),
            );
        }
        IdentityCommand::Create {
            name,
            out,
            role,
            keys,
            limits,
            life,
            ..
        } => {
            let grants = Vec::from_iter(role.map(|role| grant(role, keys, limits)));
            match out {
                Some(out) => save(
                    NewFile::create(&out)?,
                    client
                        .create_identity_with(&name, &grants, lifetime(life))
                        .await?,
                )?,
                None => client.create_external_identity(&name, &grants).await?,
            }
        }
        IdentityCommand::Trust(command) => {
            return trust_rules::run(context, &client, command).await;
        }
        IdentityCommand::Renew {
            name: None, out, ..
        } => return renew_own(context, &client, &out).await,
        IdentityCommand::Renew {
            name: Some(name),
            out,
            life,
            ..
        } => save(
            NewFile::create(&out)?,
            client.renew_identity_with(&name, lifetime(life)).await?,
        )?,
        IdentityCommand::Show { name } => client.get_identity(&name).await?,
        IdentityCommand::Grant(GrantArguments {
            name,
            role,
            keys,
            limits,
        }) => client.add_grant(&name, &grant(role, keys, limits)).await?,
        IdentityCommand::Ungrant(GrantArguments {
            name,
            role,
            keys,
            limits,
        }) => {
            client
                .remove_grant(&name, &grant(role, keys, limits))
                .await?
        }
        IdentityCommand::Limit {
            name,
            per_second,
            burst,
            ..
        } => {
            client
                .set_rate_limit(
                    &name,
                    per_second.map(|rate| RateLimit::new(rate, burst.unwrap_or(0))),
                )
                .await?
        }
        IdentityCommand::Revoke { name } => client.revoke_identity(&name).await?,
    };
    context
        .output
        .result(&rows(std::slice::from_ref(&identity)), &describe(&identity))
}

async fn renew_own(context: &Context, client: &Client, out: &Path) -> Result<(), Failure> {
    let file = match &context.profile {
        Some(in_use) if would_overwrite(in_use, out) => NewFile::replacing(out)?,
        _ => NewFile::create(out)?,
    };
    let renewal = client.renew_own_identity().await?;
    let identity = save(file, (renewal.identity, renewal.profile))?;
    if !renewal.rules_without_vote.is_empty() {
        context.output.warn(&format!(
            "this profile has no vote on {}, where another key of \"{}\" votes; if that is not \
             yours, tell the other approvers, and see `picnic approval rules`",
            renewal.rules_without_vote.join(", "),
            identity.name
        ));
    }
    let [expires, limit] = [renewal.expire_time, renewal.renewable_until].map(time);
    let text = format!(
        "Wrote {}, for \"{}\" until {expires}. It can renew itself until {limit}.\nIts key is {}.",
        out.display(),
        identity.name,
        renewal.key_sha256
    );
    let mut json = describe(&identity);
    json["expire_time"] = expires.into();
    json["renewable_until"] = limit.into();
    json["key_sha256"] = renewal.key_sha256.into();
    context.output.result(&text, &json)
}

fn lifetime(life: LifeArguments) -> Lifetime {
    let lifetime = life
        .valid_for
        .map_or(Lifetime::days(life.days), Lifetime::valid_for);
    life.renewable_for
        .map_or(lifetime, |period| lifetime.renewable_for(period))
}

fn grant(role: String, keys: Option<String>, limits: IssuerLimits) -> Grant {
    let grant = Grant::new(role, keys.unwrap_or_default());
    let grant = limits.profile_name.into_iter().fold(grant, Grant::profile);
    limits.permit.into_iter().fold(grant, Grant::permit)
}

fn grant_text(grant: &Grant) -> String {
    let keys = Vec::from_iter(Some(grant.keys.clone()).filter(|keys| !keys.is_empty()));
    let parts = [
        ("on", &keys),
        ("under", &grant.profiles),
        ("for", &grant.permitted_names),
    ];
    let parts = parts.into_iter().filter(|(_, list)| !list.is_empty());
    parts.fold(grant.role.clone(), |text, (word, list)| {
        format!("{text} {word} {}", list.join(" or "))
    })
}

fn grant_json(grant: &Grant) -> Value {
    json!({ "role": grant.role, "keys": grant.keys, "profiles": grant.profiles, "permit": grant.permitted_names })
}

fn save(mut file: NewFile, (identity, profile): (Identity, Profile)) -> Result<Identity, Failure> {
    file.write(Zeroizing::new(profile.to_toml()).as_bytes())?;
    file.finish().map(|()| identity)
}

fn rows(identities: &[Identity]) -> String {
    let heading = ["NAME", "STATE", "LIMIT", "GRANTS", "EXPIRES"].map(str::to_owned);
    let rows = identities.iter().map(|identity| {
        let grants = identity.grants.iter().map(grant_text);
        [
            identity.name.clone(),
            identity
                .revoke_time
                .map_or("active".to_owned(), |at| format!("revoked {}", time(at))),
            identity.rate_limit.map_or("default".to_owned(), |limit| {
                format!("{}/s, burst {}", limit.per_second, limit.burst)
            }),
            grants.collect::<Vec<_>>().join(", "),
            identity.expire_time.map_or("unknown".to_owned(), time)
                + &identity.renewable_until.map_or(String::new(), |limit| {
                    format!(", renewable until {}", time(limit))
                }),
        ]
    });
    table(std::iter::once(heading).chain(rows))
}

fn describe(identity: &Identity) -> Value {
    json!({
        "name": identity.name,
        "grants": identity.grants.iter().map(grant_json).collect::<Vec<_>>(),
        "rate_limit": identity.rate_limit.map(|limit| json!({ "per_second": limit.per_second, "burst": limit.burst })),
        "create_time": time(identity.create_time),
        "revoke_time": identity.revoke_time.map(time),
        "expire_time": identity.expire_time.map(time),
        "renewable_until": identity.renewable_until.map(time),
    })
}
