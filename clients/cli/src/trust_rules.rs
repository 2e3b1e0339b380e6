//! `picnic identity trust`

use std::collections::HashSet;
use std::iter::once;

use picnic_client::{Client, NewTrustRule, TrustRule};
use picnic_x509::Kind;
use serde_json::{Value, json};

use crate::arguments::{TrustArguments, TrustCommand};
use crate::failure::Failure;
use crate::files::Input;
use crate::output::{period, table, time};
use crate::{Context, x509};

/// What a request that manages the server has room for.
const MAX_JWKS_BYTES: usize = 200 << 10;

pub async fn run(context: &Context, client: &Client, command: TrustCommand) -> Result<(), Failure> {
    let rule = match command {
        TrustCommand::List => {
            let all = client.list_trust_rules().await?;
            let json = json!({ "rules": all.iter().map(describe).collect::<Vec<_>>() });
            return context.output.result(&rows(&all), &json);
        }
        TrustCommand::Add(arguments) => {
            let (rule, is_listening) = client.add_trust_rule(new_rule(*arguments)?).await?;
            let grants = client.get_identity(&rule.identity).await?.grants;
            if grants.iter().any(|grant| grant.role == "admin") {
                context
                    .output
                    .warn("the identity is an administrator; give jobs one with fewer grants");
            }
            if !is_listening {
                let warning =
                    "this server does not listen for logins; start it with --https-listen ADDR";
                context.output.warn(warning);
            }
            rule
        }
        TrustCommand::Remove { name } => {
            let rule = client.remove_trust_rule(&name).await?;
            let text = format!("Removed the trust rule \"{name}\". Its credentials have ended.");
            return context.output.result(&text, &describe(&rule));
        }
    };
    context
        .output
        .result(&rows(std::slice::from_ref(&rule)), &describe(&rule))
}

fn new_rule(arguments: TrustArguments) -> Result<NewTrustRule, Failure> {
    let TrustArguments {
        name,
        issuer,
        audience,
        identity,
        ..
    } = &arguments;
    let mut rule = NewTrustRule::new(name, issuer, audience, identity);
    let mut seen = HashSet::new();
    for (claim, pattern) in arguments.claim {
        if !seen.insert(claim.clone()) {
            return Err(Failure::bad_input(format!(
                "the claim {claim:?} has two patterns; to allow either, add a rule for each"
            )));
        }
        rule = rule.claim(claim, pattern);
    }
    if let Some(path) = &arguments.jwks {
        let keys = Input::open(path)?.into_text(MAX_JWKS_BYTES, "a JWK set")?;
        rule = rule.jwks(keys.as_bytes().to_vec());
    }
    if let Some(path) = arguments.issuer_ca {
        rule = rule.issuer_ca(x509::read_pem(path, Kind::Certificate)?);
    }
    rule = arguments
        .jwks_url
        .into_iter()
        .fold(rule, NewTrustRule::jwks_url);
    Ok(arguments
        .valid_for
        .into_iter()
        .fold(rule, NewTrustRule::valid_for))
}

fn rows(rules: &[TrustRule]) -> String {
    let heading = [
        "NAME", "IDENTITY", "LASTS", "ISSUER", "KEYS", "AUDIENCE", "CLAIMS",
    ]
    .map(str::to_owned);
    let rows = rules.iter().map(|rule| {
        let claims = rule
            .claims
            .iter()
            .map(|(name, pattern)| format!("{name}={pattern}"));
        let keys = match (&rule.jwks, &rule.jwks_url) {
            (Some(_), _) => "given",
            (None, url) => url.as_deref().unwrap_or("discovered"),
        };
        [
            rule.name.clone(),
            rule.identity.clone(),
            period(rule.valid_for),
            rule.issuer.clone(),
            keys.to_owned(),
            rule.audience.clone(),
            Vec::from_iter(claims).join(" "),
        ]
    });
    table(once(heading).chain(rows))
}

fn describe(rule: &TrustRule) -> Value {
    json!({
        "name": rule.name,
        "issuer": rule.issuer,
        "audience": rule.audience,
        "claims": rule.claims,
        "identity": rule.identity,
        "jwks": rule.jwks,
        "jwks_url": rule.jwks_url,
        "issuer_ca": rule.issuer_ca,
        "valid_for_seconds": rule.valid_for.as_secs(),
        "create_time": time(rule.create_time),
    })
}
