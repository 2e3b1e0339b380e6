//! Certificate authorities.

mod bouncy_castle;
mod durability;
mod hierarchy;
mod issuing;
mod openssl;
mod publishing;

use picnic_algorithms::{Engine, PrivateKey};
use picnic_x509::{Certificate, Crl, Extensions, Request, SignatureAlgorithm, Unsigned};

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
