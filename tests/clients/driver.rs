//! The Rust side of `test_conformance.py`.

use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::*;
use picnic_client::{
    Client, Error, Issue, Key, KeyOptions, KeyRef, KeyState, Profile, Revoke, Signatory,
};
use serde_json::{Value, json};
use tokio::task::JoinSet;

#[tokio::main]
async fn main() {
    let mut client = None;
    for line in std::io::stdin().lines() {
        let command = Command(serde_json::from_str(&line.unwrap()).unwrap());
        let answer = match command.text("do") {
            "connect" => connect(&command)
                .map(|new| client = Some(new))
                .map(|()| json!({})),
            _ => run(client.as_ref().unwrap(), &command).await,
        };
        println!("{}", answer.unwrap_or_else(describe));
    }
}

struct Command(Value);

impl Command {
    fn text(&self, name: &str) -> &str {
        self.0[name].as_str().unwrap_or_default()
    }

    fn data(&self, name: &str) -> Vec<u8> {
        BASE64_STANDARD.decode(self.text(name)).unwrap()
    }

    fn number(&self, name: &str) -> u64 {
        self.0[name].as_u64().unwrap_or_default()
    }

    fn key(&self) -> KeyRef {
        let key = KeyRef::version(self.text("key"), self.number("version") as u32);
        if self.0["prehashed"] == true {
            key.prehashed()
        } else {
            key
        }
    }

    fn items(&self) -> impl Iterator<Item = Self> {
        self.0["items"]
            .as_array()
            .unwrap()
            .iter()
            .cloned()
            .map(Self)
    }
}

fn connect(command: &Command) -> Result<Client, Error> {
    let client = match (command.text("profile"), command.text("server")) {
        ("", server) => Client::new(server),
        (profile, "") => Client::from_profile(&Profile::load(profile)?),
        (profile, server) => Client::from_profile(&Profile::load(profile)?.with_server(server)),
    };
    let [timeout, retry] =
        ["timeout_ms", "retry_ms"].map(|name| Duration::from_millis(command.number(name)));
    Ok(client?.with_timeout(timeout).with_retry_limit(retry))
}

async fn run(client: &Client, command: &Command) -> Result<Value, Error> {
    let name = command.text("key");
    let key = command.key();
    let message = command.data("message");
    let signature = command.data("signature");
    let text = |bytes: Vec<u8>| BASE64_STANDARD.encode(bytes);
    let state = |key: Key| json!({ "version": key.primary_version, "enabled": key.state == KeyState::Enabled });
    Ok(match command.text("do") {
        "sign" => {
            let signed = client.sign(key, message).await?;
            json!({ "signature": text(signed.signature), "version": signed.key_version })
        }
        "keep_signing" => {
            let mut callers = JoinSet::new();
            for _ in 0..command.number("callers") {
                let stop = PathBuf::from(command.text("stop"));
                callers.spawn(keep_signing(client.clone(), name.to_owned(), stop));
            }
            for result in callers.join_all().await {
                result?;
            }
            json!({})
        }
        "verify" => client
            .verify(key, message, signature)
            .await
            .map(|_| json!({}))?,
        "verify_with" => {
            let signer = Signatory::public_key(command.data("public"));
            let signer = if command.0["prehashed"] == true {
                signer.prehashed()
            } else {
                signer
            };
            client
                .verify(signer, message, signature)
                .await
                .map(|_| json!({}))?
        }
        "sign_batch" => {
            let items = command
                .items()
                .map(|item| (item.key(), item.data("message")));
            batch(
                client.sign_batch(items).await?,
                |signed| json!({ "signature": text(signed.signature) }),
            )
        }
        "verify_batch" => {
            let items = command
                .items()
                .map(|item| (item.key(), item.data("message"), item.data("signature")));
            batch(client.verify_each(items).await?, |_| json!({}))
        }
        "public_key" => json!({ "der": text(client.public_key(key).await?.der) }),
        "create_key" => {
            let algorithm = command.text("algorithm");
            let prehash = command.0["prehash"].as_str();
            state(
                client
                    .create_key_with(name, algorithm, prehash, KeyOptions::default())
                    .await?,
            )
        }
        "get_key" => state(client.get_key(name).await?),
        "rotate_key" => state(client.rotate_key(name).await?),
        "enable_key" => state(client.enable_key(key).await?),
        "disable_key" => state(client.disable_key(key).await?),
        "list_keys" => json!({ "count": client.find_keys(name, &[]).await?.len() }),
        "issue" => {
            let issued = client
                .issue(Issue::new(name, command.data("csr"), "server"))
                .await?;
            json!({ "der": text(issued.der), "serial": issued.certificate.serial })
        }
        "revoke" => {
            let serial = Revoke::Serial(command.text("serial").into());
            client.revoke(name, serial, None).await.map(|_| json!({}))?
        }
        "crl" => json!({ "der": text(client.crl(name).await?) }),
        "status" => {
            let status = client.status().await?;
            json!({ "identity": status.identity, "sealed": status.seal.sealed })
        }
        unknown => panic!("{unknown}"),
    })
}

/// Signs until the file `stop` exists, and then once more.
async fn keep_signing(client: Client, key: String, stop: PathBuf) -> Result<(), Error> {
    while !stop.exists() {
        client.sign(key.as_str(), "").await?;
    }
    client.sign(key.as_str(), "").await.map(drop)
}

fn batch<T>(results: Vec<Result<T, Error>>, success: impl Fn(T) -> Value) -> Value {
    json!({ "items": Vec::from_iter(results.into_iter().map(|result| result.map_or_else(describe, &success))) })
}

fn describe(error: Error) -> Value {
    json!({
        "error": format!("{:?}", error.kind()),
        "reason": error.reason().unwrap_or_default(),
        "text": error.to_string(),
        "delay": error.retry_delay().unwrap_or_default().as_secs_f64(),
    })
}
