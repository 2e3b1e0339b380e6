//! OpenSSL and keytool.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use picnic_algorithms::Algorithm;

use super::*;
use crate::harness::{Process, tool};

impl Node {
    fn outside(&self, name: &str, line: &str) -> Command {
        let mut command = tool(name);
        command
            .args(line.split_whitespace())
            .current_dir(self.path(""))
            .stdin(Stdio::null());
        // Everything is on loopback.
        command.env_remove("http_proxy").env_remove("HTTP_PROXY");
        command
    }

    #[track_caller]
    fn run_outside(&self, name: &str, line: &str, succeeds: bool) -> String {
        let output = self.outside(name, line).output().unwrap();
        let both = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert_eq!(output.status.success(), succeeds, "{name} {line}: {both}");
        both
    }

    #[track_caller]
    fn openssl(&self, line: &str) -> String {
        self.run_outside("openssl-3.5", line, true)
    }
}

#[tokio::test]
#[ignore = "needs OpenSSL 3.5; `make test` runs it"]
async fn openssl_verifies_each_standard_algorithm_and_trades_its_keys() {
    let node = with_root("").await;
    node.write("message", "hello");
    node.picnic("identity grant admin --role exporter --keys *", 0);
    // `rsa.rs` has RSA, whose keys take long to generate.
    let is_quick = |one: &Algorithm| !matches!(one, Algorithm::Picnic(_) | Algorithm::Rsa(..));
    for algorithm in Algorithm::all().filter(is_quick) {
        let (theirs, digest) = match algorithm {
            Algorithm::EcdsaP256 => ("EC -pkeyopt group:P-256", "-digest sha256"),
            Algorithm::EcdsaP384 => ("EC -pkeyopt group:P-384", "-digest sha384"),
            _ => (algorithm.name(), ""),
        };
        node.openssl(&format!("genpkey -algorithm {theirs} -out key.pem"));
        node.picnic(&format!("key import {algorithm} key.pem --exportable"), 0);
        node.picnic(&format!("key public {algorithm} --out public.pem"), 0);
        assert_eq!(
            node.text("public.pem"),
            node.openssl("pkey -in key.pem -pubout")
        );
        node.picnic(&format!("sign --key {algorithm} message --out ours"), 0);
        node.openssl(&format!(
            "pkeyutl -verify -rawin {digest} -pubin -inkey public.pem -in message -sigfile ours"
        ));
        node.picnic(
            &format!("key export {algorithm} --unencrypted --out {algorithm}.key"),
            0,
        );
        node.openssl(&format!(
            "pkeyutl -sign -rawin {digest} -inkey {algorithm}.key -in message -out theirs"
        ));
        node.picnic(
            "verify --public-key public.pem message --signature theirs",
            0,
        );

        node.picnic(
            &format!(
                "ca init {algorithm}-ca --parent root --algorithm {algorithm} --subject \
                 CN={algorithm}"
            ),
            0,
        );
        node.openssl("req -new -key key.pem -subj /CN=Leaf -out leaf.csr");
        node.picnic(
            &format!(
                "ca issue {algorithm}-ca --csr leaf.csr --profile-name client --chain --out \
                 leaf.pem"
            ),
            0,
        );
        node.crl(&format!("{algorithm}-ca"));
        node.openssl(&format!(
            "verify -x509_strict -purpose sslclient -CAfile root.pem -untrusted leaf.pem \
             -crl_check -CRLfile {algorithm}-ca.crl leaf.pem"
        ));
    }

    for (algorithm, prehash, hash) in [
        ("ecdsa-p256", "", "sha256"),
        ("ecdsa-p256", "=sha512", "sha512"),
        ("ecdsa-p384", "", "sha384"),
    ] {
        node.picnic(
            &format!("key create {hash} --algorithm {algorithm} --prehash{prehash}"),
            0,
        );
        node.picnic(&format!("key public {hash} --out public.pem"), 0);
        node.picnic(&format!("sign --key {hash} message --out ours"), 0);
        node.openssl(&format!(
            "dgst -{hash} -verify public.pem -signature ours message"
        ));
        node.picnic("verify --public-key public.pem message --signature ours", 0);
        node.picnic(&format!("verify --key {hash} message --signature ours"), 0);
        node.picnic(&format!("key csr {hash} --san a.org --out ours.csr"), 0);
        assert!(
            node.openssl("req -in ours.csr -verify -noout")
                .contains("verify OK")
        );
    }
    node.openssl(
        "genpkey -algorithm ml-dsa-44 -provparam ml-dsa.output_formats=priv-only -out expanded.pem",
    );
    node.picnic("key import expanded expanded.pem", 0);
    node.picnic("sign --key expanded message --out ours", 0);
    node.openssl("pkeyutl -verify -rawin -inkey expanded.pem -in message -sigfile ours");
}

#[tokio::test]
#[ignore = "needs OpenSSL 3.5; `make test` runs it"]
async fn openssl_shakes_hands_with_our_certificate_and_downloads_its_revocation() {
    let node = Node::serving("--crl-listen 127.0.0.1:0").await;
    let base = format!("--base-url http://{}", node.server().crl_address);
    node.picnic(
        &format!("ca init root --algorithm ml-dsa-87 --subject CN=Root {base} --out root.pem"),
        0,
    );
    node.picnic(
        &format!("ca init web --parent root --algorithm ml-dsa-65 --subject CN=Web {base}"),
        0,
    );
    node.openssl(
        "req -new -newkey ml-dsa-44 -noenc -keyout leaf.key -subj / -addext \
         subjectAltName=DNS:localhost -out leaf.csr",
    );
    node.picnic(
        "ca issue web --csr leaf.csr --profile-name server --chain --out leaf.pem",
        0,
    );

    let mut server = node.outside(
        "openssl-3.5",
        "s_server -www -naccept 1 -accept 127.0.0.1:0 -cert leaf.pem -cert_chain leaf.pem -key \
         leaf.key",
    );
    let mut server = Process(server.stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(server.0.stdout.as_mut().unwrap()).lines();
    let address = lines
        .find_map(|line| Some(line.unwrap().strip_prefix("ACCEPT ")?.to_owned()))
        .unwrap();
    let shaken = node.openssl(&format!(
        "s_client -connect {address} -CAfile root.pem -verify_hostname localhost \
         -verify_return_error"
    ));
    assert!(
        shaken.contains("Verification: OK") && shaken.contains("TLSv1.3"),
        "{shaken}"
    );

    let verify = "verify -x509_strict -CAfile root.pem -untrusted leaf.pem -crl_download \
                  -crl_check leaf.pem";
    node.openssl(verify);
    node.picnic("ca revoke web --cert leaf.pem --reason key-compromise", 0);
    assert!(
        node.run_outside("openssl-3.5", verify, false)
            .contains("certificate revoked")
    );
}

#[tokio::test]
#[ignore = "needs OpenSSL 3.5 and keytool; `make test` runs it"]
async fn requests_of_openssl_and_keytool_are_issued() {
    let node = with_root("").await;
    let issue = "ca issue root --csr leaf.csr --profile-name server --san a.org --out leaf.pem";
    node.openssl("genpkey -algorithm rsa -out rsa.key");
    node.write(
        "old.cnf",
        "[req]\ndistinguished_name=dn\nstring_mask=default\n[dn]\n",
    );
    for flags in [
        "-key rsa.key -addext keyUsage=nonRepudiation,digitalSignature,keyEncipherment -addext \
         basicConstraints=CA:FALSE",
        "-key rsa.key -sha512 -newhdr -text -addext subjectAltName=DNS:bücher.example,IP:::1",
        "-key rsa.key -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:max -outform der",
        "-key rsa.key -sha384 -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:20 -config \
         old.cnf",
        "-newkey rsa-pss -noenc -keyout pss.key",
        "-newkey ec -pkeyopt group:P-384 -sha256 -noenc -keyout ec.key",
    ] {
        node.openssl(&format!(
            "req -new -utf8 -subj /O=Zoë/CN=日本 {flags} -out leaf.csr"
        ));
        node.picnic(issue, 0);
        assert_eq!(
            node.certificate("leaf.pem").subject.to_string(),
            "CN=日本,O=Zoë"
        );
        node.openssl("verify -x509_strict -purpose sslserver -CAfile root.pem leaf.pem");
    }
    for (flags, status, cause) in [
        ("-key rsa.key -sha1", 2, "SHA-256 or better"),
        ("-newkey rsa:1024", 2, "1024 bits"),
        ("-newkey ed448", 2, "not supported"),
        (
            "-key rsa.key -addext basicConstraints=CA:TRUE",
            3,
            "asks to be a CA",
        ),
        (
            "-key rsa.key -addext extendedKeyUsage=codeSigning",
            3,
            "code-signing",
        ),
        (
            "-key rsa.key -addext 1.2.3.4=critical,DER:0500",
            3,
            "critical extension",
        ),
        (
            "-key rsa.key -addext subjectAltName=RID:1.2.3",
            3,
            "does not allow the name",
        ),
    ] {
        node.openssl(&format!(
            "req -new -subj /CN=a -noenc -keyout other.key {flags} -out leaf.csr"
        ));
        node.picnic_fails(issue, status, cause);
    }

    let keytool = |line: &str| {
        node.run_outside(
            "keytool",
            &format!("{line} -keystore store -storepass secret -noprompt"),
            true,
        )
    };
    keytool("-importcert -alias root -file root.pem");
    for (alias, flags) in [
        ("RSA", "-keysize 4096"),
        ("RSASSA-PSS", "-keysize 2048"),
        ("EC", ""),
    ] {
        keytool(&format!(
            "-genkeypair -alias {alias} -keyalg {alias} {flags} -dname CN=a.org,C=Unknown"
        ));
        keytool(&format!(
            "-certreq -alias {alias} -ext san=dns:b.org -file leaf.csr"
        ));
        // It writes this country when it is given none.
        node.picnic_fails(issue, 2, "C has 7 characters");
        node.picnic(&format!("{issue} --subject CN=a.org"), 0);
        keytool(&format!("-importcert -alias {alias} -file leaf.pem"));
    }
}

#[tokio::test]
#[ignore = "needs OpenSSL 3.5; `make test` runs it"]
async fn a_ca_that_openssl_ran_under_an_rsa_root_is_taken_over() {
    let node = Node::serving("").await;
    node.write(
        "ca.cnf",
        "[ca]\ndefault_ca=own\n[own]\ndatabase=index\ncrlnumber=number\ndefault_md=sha256\n",
    );
    node.write("index", "");
    node.write("number", "0fff");
    node.openssl("req -x509 -newkey rsa:2048 -noenc -keyout root.key -subj /CN=Root -out root.pem");
    node.openssl("ecparam -genkey -name prime256v1 -out old.key");
    node.openssl(
        "req -x509 -key old.key -CA root.pem -CAkey root.key -sigopt rsa_padding_mode:pss -subj \
         /CN=Old -out old.pem",
    );
    for leaf in ["revoked", "kept"] {
        node.openssl(&format!(
            "req -x509 -newkey ed25519 -noenc -keyout leaf.key -CA old.pem -CAkey old.key -subj \
             /CN={leaf} -out {leaf}.pem"
        ));
    }
    node.openssl(
        "ca -config ca.cnf -cert old.pem -keyfile old.key -revoke revoked.pem -crl_compromise \
         20200101000000Z",
    );
    node.openssl(
        "ca -config ca.cnf -cert old.pem -keyfile old.key -gencrl -crldays 1 -out theirs.crl",
    );

    node.picnic_fails(
        "ca import old --private-key leaf.key --cert old.pem --no-crl",
        2,
        "no certificate is for",
    );
    node.picnic_fails(
        "ca import old --private-key leaf.key --cert kept.pem --crl theirs.crl",
        2,
        "another CA",
    );
    node.picnic(
        "ca import old --private-key old.key --cert root.pem --cert old.pem --crl theirs.crl",
        0,
    );
    let theirs = Crl::read(&node.read("theirs.crl")).unwrap().remove(0);
    let ours = node.crl("old");
    assert!(ours.entries == theirs.entries && ours.entries[0].invalid_since.is_some());
    assert_eq!(ours.number, Some(0x1000));
    node.picnic_fails("key import copy old.key", 3, "holds this secret");

    node.write("leaf.csr", request("CN=New", &[]));
    node.picnic(
        "ca issue old --csr leaf.csr --profile-name client --out new.pem",
        0,
    );
    node.picnic("ca revoke old --cert kept.pem", 0);
    node.crl("old");
    for (leaf, is_valid) in [("new", true), ("kept", false), ("revoked", false)] {
        node.run_outside(
            "openssl-3.5",
            &format!(
                "verify -CAfile root.pem -untrusted old.pem -crl_check -CRLfile old.crl {leaf}.pem"
            ),
            is_valid,
        );
        node.picnic(
            &format!("cert verify {leaf}.pem --ca root.pem --chain old.pem --crl old.crl"),
            (!is_valid).into(),
        );
    }
}
