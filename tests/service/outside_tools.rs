//! Other people's programs against the server.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::harness::{Server, tool};

#[tokio::test]
#[ignore = "needs grpcurl; `make test` runs it"]
async fn grpcurl_signs_through_reflection_alone() {
    let server = Server::start(&[]);
    let call = |request: &str, method: &str| {
        let output = tool("grpcurl")
            .args(["-plaintext", "-d", request, &server.address, method])
            .output()
            .unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let reply = call(
        r#"{"key": "demo", "message": "aGVsbG8="}"#,
        "picnic.v1.SignerService/Sign",
    );
    let reply: Value = serde_json::from_str(&reply).expect(&reply);
    let signature = BASE64_STANDARD
        .decode(reply["signature"].as_str().unwrap())
        .unwrap();
    server
        .client()
        .verify("demo", "hello", signature)
        .await
        .unwrap();

    assert!(
        call(r#"{"key": "absent"}"#, "picnic.v1.SignerService/Sign")
            .contains(r#""reason": "KEY_NOT_FOUND""#)
    );
    assert!(call("{}", "grpc.health.v1.Health/Check").contains("\"SERVING\""));
}
