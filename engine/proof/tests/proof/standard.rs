//! Real ciphers and hashes, in every system and at every level.

use aes::Aes128;
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use picnic_lowmc::{Bits, LowMc};
use picnic_proof::rand_core::Rng;
use picnic_proof::{Builder, Circuit, Engine, Input, Level, Params, Statement, System, Value};
use sha2::{Digest, Sha256};

use crate::support::{published_circuit, rng};

const SHA_256_START: &str =
    "6a09e667 bb67ae85 3c6ef372 a54ff53a 510e527f 9b05688c 1f83d9ab 5be0cd19";

/// Proves that `secret` and `public` give `output`, and compares the systems' sizes.
fn prove_everywhere(circuit: &Circuit, secret: Value, public: Value, output: Value) {
    let inputs = [Input::Secret(secret), Input::Public(public.clone())];
    let statement = Statement::new(circuit, vec![None, Some(public)], vec![output], b"").unwrap();
    for &level in Level::ALL {
        let [kkw, zkb, zkboo] = [System::Kkw, System::ZkbPlusPlus, System::ZkBoo].map(|system| {
            let params = Params { system, level };
            let proved = Engine::best().prove(params, circuit, &inputs, b"").unwrap();
            assert_eq!(
                proved.statement.outputs()[0].to_hex(),
                statement.outputs()[0].to_hex()
            );
            assert_eq!(
                Engine::best().verify(&statement, level, &proved.proof),
                Ok(params)
            );
            proved.proof.len()
        });
        assert!(kkw < zkb && zkb < zkboo * 6 / 10, "{kkw}, {zkb}, {zkboo}");
    }
}

#[test]
fn an_aes_key() {
    let Some(circuit) = published_circuit("aes_128.txt") else {
        return;
    };
    assert_eq!(circuit.and_gates(), 6400);
    let mut random = [[0; 16]; 2];
    rng(1).fill_bytes(random.as_flattened_mut());
    let [key, plaintext] = random;
    let mut block = plaintext.into();
    Aes128::new(&key.into()).encrypt_block(&mut block);
    let [key, plaintext, block] = [&key[..], &plaintext, &block].map(Value::from_be_bytes);
    prove_everywhere(&circuit, key, plaintext, block);
}

fn padded(message: &[u8]) -> Vec<u8> {
    let mut blocks = [message, &[0x80]].concat();
    blocks.resize((blocks.len() + 8).next_multiple_of(64) - 8, 0);
    blocks.extend((8 * message.len() as u64).to_be_bytes());
    blocks
}

#[test]
fn a_sha_256_preimage() {
    let Some(circuit) = published_circuit("sha256.txt") else {
        return;
    };
    assert_eq!(circuit.and_gates(), 22_573);
    assert!(
        circuit.width() < 2000,
        "{circuit:?} keeps {} wires",
        circuit.width()
    );
    let message = b"a preimage of one block";
    let start = Value::from_hex(256, SHA_256_START).unwrap();
    let digest = Value::from_be_bytes(&Sha256::digest(message));
    prove_everywhere(
        &circuit,
        Value::from_be_bytes(&padded(message)),
        start,
        digest,
    );
}

#[test]
fn a_preimage_of_two_blocks_through_two_calls() {
    let Some(compress) = published_circuit("sha256.txt") else {
        return;
    };
    let mut builder = Builder::new(&[1024, 256]).unwrap();
    let mut state = builder.input(1);
    for block in builder.input(0).rchunks(512) {
        state = builder.call(&compress, &[block, &state]).concat();
    }
    builder.output(&state);
    let message = [7; 100];
    let inputs = [
        Input::Secret(Value::from_be_bytes(&padded(&message))),
        Input::Public(Value::from_hex(256, SHA_256_START).unwrap()),
    ];
    let params = Params {
        system: System::ZkbPlusPlus,
        level: Level::L1,
    };
    let proved = Engine::best()
        .prove(params, &builder.finish().unwrap(), &inputs, b"")
        .unwrap();
    assert_eq!(
        proved.statement.outputs()[0].to_hex(),
        hex::encode(Sha256::digest(message))
    );
}

#[test]
fn a_sum() {
    let Some(circuit) = published_circuit("adder64.txt") else {
        return;
    };
    let [a, b] = [0xfedc_ba98_7654_3210_u64, 0x1111_2222_3333_4444];
    let [a, b, sum] =
        [a, b, a.wrapping_add(b)].map(|number| Value::from_be_bytes(&number.to_be_bytes()));
    prove_everywhere(&circuit, a, b, sum);
}

#[test]
fn a_lowmc_key() {
    for (bits, sboxes, rounds) in [(129, 43, 4), (128, 10, 20), (256, 10, 38), (7, 1, 9)] {
        let cipher = LowMc::generate(bits, sboxes, rounds).unwrap();
        let mut builder = Builder::new(&[bits, bits]).unwrap();
        let ciphertext = builder.lowmc(&cipher, &builder.input(0), &builder.input(1));
        builder.output(&ciphertext);
        let circuit = builder.finish().unwrap();
        assert_eq!(circuit.and_gates(), 3 * sboxes * rounds);

        let mut rng = rng(bits as u64);
        let [key, plaintext] = [(); 2].map(|()| Bits::from_fn(bits, |_| rng.next_u32() % 2 == 1));
        let ciphertext = cipher.encrypt(&key, &plaintext);
        let [key, plaintext, ciphertext] = [key, plaintext, ciphertext]
            .map(|block| Value::from_fn(bits, |wire| block.get(bits - 1 - wire)));
        prove_everywhere(&circuit, key, plaintext, ciphertext);
    }
}
