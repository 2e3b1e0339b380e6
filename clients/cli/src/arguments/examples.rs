//! The examples at the end of `--help`.

use clap::Command;

const EXIT_STATUS: &str = "Exit status: 0 success, 1 invalid signature, certificate or proof, 2 bad \
                           usage or input, 3 denied or refused, 4 server unavailable.";

/// By the command whose help shows them.
const EXAMPLES: &[(&str, &[&str])] = &[
    (
        "",
        &[
            "key create release --algorithm picnic3-l1-ds",
            "sign --key release app.tar --out app.tar.sig",
            "verify --key release app.tar --signature app.tar.sig",
        ],
    ),
    (
        "sign",
        &[
            "sign --key release app.tar --out app.tar.sig",
            "sign --key release dist/*.tar --out-dir signatures",
            "sign --key release app.tar --format cms --cert release.crt --out app.tar.p7s",
        ],
    ),
    (
        "verify",
        &[
            "verify --key release app.tar --signature app.tar.sig",
            "verify --public-key release.pem app.tar --signature app.tar.sig",
            "verify --ca root.pem --crl root.crl app.tar --signature app.tar.p7s",
        ],
    ),
    (
        "acme",
        &[
            "acme enable web --profile-name server --permit example.com",
            "acme key create web --comment web-servers",
            "acme accounts web",
        ],
    ),
    (
        "key",
        &[
            "key list",
            "key rotate release",
            "key public release --out release.pem",
        ],
    ),
    (
        "key create",
        &[
            "key create release --algorithm picnic3-l3-ds",
            "key create images --algorithm ml-dsa-65 --prehash",
        ],
    ),
    (
        "key public",
        &[
            "key public release --out release.pem",
            "key public tokens --format jwks",
        ],
    ),
    ("key import", &["key import legacy private.pem"]),
    (
        "key destroy",
        &["key destroy release --key-version 1 --after 7d"],
    ),
    (
        "key csr",
        &["key csr web --subject CN=Web --san www.example.com --out web.csr"],
    ),
    (
        "ca",
        &[
            "ca init root --algorithm picnic-l3-fs --subject CN=Root --out root.pem",
            "ca issue root --csr web.csr --profile-name server --out web.pem",
            "ca crl root --out root.crl",
        ],
    ),
    (
        "ca init",
        &[
            "ca init root --algorithm ml-dsa-65 --subject CN=Root --out root.pem",
            "ca init issuing --parent root --algorithm ml-dsa-44 --subject CN=Issuing",
        ],
    ),
    (
        "ca issue",
        &["ca issue root --csr web.csr --profile-name server --days 30 --out web.pem"],
    ),
    (
        "ca revoke",
        &["ca revoke root --cert web.pem --reason key-compromise"],
    ),
    (
        "cert",
        &[
            "cert show web.pem",
            "cert verify web.pem --ca root.pem --crl root.crl",
        ],
    ),
    (
        "identity",
        &[
            "identity create builder --role signer --keys release --out builder.toml",
            "identity limit builder --per-second 100",
            "identity revoke builder",
        ],
    ),
    (
        "identity renew",
        &[
            "identity renew builder --valid-for 1h --renewable-for 90d --out builder.toml",
            "identity renew --self --profile builder.toml --out builder.toml",
        ],
    ),
    (
        "identity trust",
        &[
            "identity trust add app --issuer https://gitlab.com --audience picnicd --claim project_path=acme/app --identity builder",
        ],
    ),
    (
        "login",
        &[
            "login --server https://signer:50051 --url https://signer:8443 --ca ca.pem --token-file token --out job.toml",
        ],
    ),
    (
        "approval",
        &[
            "approval require release --approvals 2",
            "approval approve 5f1c0a9be2d47c36 --file app.tar",
        ],
    ),
    (
        "proof create",
        &[
            "proof create --circuit aes_128.txt --secret 0=key.hex --public 1=00112233445566778899aabbccddeeff --out aes.proof",
        ],
    ),
    (
        "proof verify",
        &[
            "proof verify --circuit aes_128.txt --public 1=00112233445566778899aabbccddeeff --output 0=69c4e0d86a7b0430d8cdb78070b4c55a aes.proof",
        ],
    ),
    (
        "audit",
        &[
            "audit find --signature app.tar.sig",
            "audit export --key release --since 2026-01-01",
        ],
    ),
    ("status", &["status --profile admin.toml"]),
    ("unseal", &["unseal --shares -"]),
    ("backup", &["backup --out monday.backup"]),
    (
        "completions",
        &[
            "completions bash > ~/.local/share/bash-completion/completions/picnic",
            "completions fish > ~/.config/fish/completions/picnic.fish",
        ],
    ),
];

pub fn add(picnic: Command) -> Command {
    EXAMPLES.iter().fold(picnic, |picnic, (path, lines)| {
        let lines: String = lines
            .iter()
            .map(|line| format!("\n  picnic {line}"))
            .collect();
        let status = if path.is_empty() {
            format!("\n\n{EXIT_STATUS}")
        } else {
            String::new()
        };
        attach(picnic, path, format!("Examples:{lines}{status}"))
    })
}

/// Keeps the order of the subcommands, which `mut_subcommand` would not.
fn attach(command: Command, path: &str, help: String) -> Command {
    if path.is_empty() {
        return command.after_help(help);
    }
    let (name, rest) = path.split_once(' ').unwrap_or((path, ""));
    command.mut_subcommands(|inner| {
        if inner.get_name() == name {
            attach(inner, rest, help.clone())
        } else {
            inner
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arguments::Arguments;

    #[test]
    fn every_example_is_shown_and_is_a_valid_command() {
        for (path, line) in EXAMPLES
            .iter()
            .flat_map(|(path, lines)| lines.iter().map(move |line| (path, line)))
        {
            let run = |line: &str| {
                Arguments::described()
                    .try_get_matches_from(format!("picnic {line}").split_whitespace())
            };
            assert!(
                run(&format!("{path} --help"))
                    .unwrap_err()
                    .to_string()
                    .contains(line)
            );
            run(line.split('>').next().unwrap()).expect(line);
        }
    }
}
