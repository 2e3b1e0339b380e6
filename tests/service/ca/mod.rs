//! Certificate authorities.

mod bouncy_castle;
mod durability;
mod hierarchy;
mod inputs;
mod issuing;
mod ocsp;
mod openssl;
mod paths;
mod publishing;
mod rsa;

use jiff::Timestamp;
use picnic_algorithms::{Engine, PrivateKey};
use picnic_x509::{
    Certificate, Constraints, Crl, CrlEntry, CrlTemplate, Extensions, Fields, Request, Serial,
    SignatureAlgorithm, Template, Unsigned,
};

use crate::node::Node;

/// A server with the CA `root`, whose certificate is `root.pem`, and the request `leaf.csr`.
async fn with_root(flags: &str) -> Node {
    add_root(Node::serving(flags).await)
}

pub fn add_root(node: Node) -> Node {
    node.picnic(
        "ca init root --algorithm ecdsa-p256 --subject CN=Root --out root.pem",
        0,
    );
    node.write("leaf.csr", request("CN=Leaf", &["www.example.com"]));
    node
}

/// Writes `old.key`, `old.pem` and `old.crl`, of a CA elsewhere with so many revocations.
pub fn write_old_ca(node: &Node, revocations: usize) -> Fields {
    let key = new_key();
    let now = Timestamp::now();
    let public = key.public_key();
    let template = Template::of_ca(
        "CN=Old".parse().unwrap(),
        (&public).into(),
        None,
        Constraints::default(),
        10,
    );
    let (unsigned, fields) = template
        .self_signed(&public, Serial::generate().unwrap(), now)
        .unwrap();
    let entries = (0..revocations).map(|_| {
        Ok::<_, picnic_x509::Error>(CrlEntry {
            serial: Serial::generate().unwrap(),
            time: now,
            reason: "superseded".parse()?,
            invalid_since: None,
        })
    });
    let crl = CrlTemplate {
        number: 1 << 100,
        this_update: now,
        next_update: now,
    };
    node.write(
        "old.crl",
        sign(
            &key,
            &crl.build(
                &fields,
                SignatureAlgorithm::of(&public, None).unwrap(),
                entries,
            )
            .unwrap(),
        ),
    );
    node.write("old.pem", sign(&key, &unsigned));
    node.write("old.key", &*key.to_pem());
    fields
}

fn new_key() -> PrivateKey {
    PrivateKey::generate("ed25519".parse().unwrap()).unwrap()
}

fn sign(key: &PrivateKey, unsigned: &Unsigned) -> Vec<u8> {
    unsigned
        .signed(&Engine::best().sign(key, &unsigned.body).unwrap())
        .unwrap()
}

fn request(subject: &str, names: &[&str]) -> Vec<u8> {
    let key = new_key();
    let names = names.iter().map(|name| name.parse().unwrap()).collect();
    let public = key.public_key();
    let extensions = Extensions {
        names,
        ..Extensions::default()
    };
    let algorithm = SignatureAlgorithm::of(&public, None).unwrap();
    sign(
        &key,
        &Request::build(
            &subject.parse().unwrap(),
            &(&public).into(),
            &extensions,
            algorithm,
        )
        .unwrap(),
    )
}

impl Node {
    fn certificate(&self, file: &str) -> Certificate {
        Certificate::read(&self.read(file)).unwrap().remove(0)
    }

    /// Leaves it in `CA.crl`.
    fn crl(&self, ca: &str) -> Crl {
        self.picnic(&format!("ca crl {ca} --out {ca}.crl"), 0);
        Crl::read(&self.read(&format!("{ca}.crl")))
            .unwrap()
            .remove(0)
    }

    #[track_caller]
    fn picnic_fails(&self, line: &str, status: i32, cause: &str) {
        let output = self.picnic(line, status);
        assert!(output.contains(cause), "{line}: {output}");
    }

    fn issued_count(&self, line: &str) -> usize {
        self.picnic(&format!("ca certs {line}"), 0).lines().count() - 1
    }
}
