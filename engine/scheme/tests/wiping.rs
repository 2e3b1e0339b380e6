//! No seed outlives its signature. Alone in its binary, because it searches the whole process.

#![cfg(target_os = "linux")]

use std::collections::HashSet;
use std::fs::File;
use std::os::unix::fs::FileExt;

use picnic_scheme::signature::rand_core::{Rng, SeedableRng};
use picnic_scheme::{Engine, Inline, ParameterSet, SigningKey, Tier};
use rand_chacha::ChaCha8Rng;
use shake::{ExtendableOutput, Shake128};

const SET: ParameterSet = ParameterSet::Picnic3L1Ds;

/// Every aligned word of writable memory, inverted so that a later search does not find this one.
fn inverted_memory() -> Vec<u64> {
    let memory = File::open("/proc/self/mem").unwrap();
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let mut words = Vec::new();
    for line in maps.lines().filter(|line| line.contains(" rw-p ")) {
        let (start, end) = line.split(' ').next().unwrap().split_once('-').unwrap();
        let [start, end] = [start, end].map(|hex| u64::from_str_radix(hex, 16).unwrap());
        let mut page = [0; 4096];
        for address in (start..end).step_by(page.len()) {
            if memory.read_exact_at(&mut page, address).is_ok() {
                let nonzero = page.as_chunks().0.iter().filter(|word| **word != [0; 8]);
                words.extend(nonzero.map(|word| !u64::from_le_bytes(*word)));
            }
        }
    }
    words
}

fn hash(parts: &[&[u8]], len: usize) -> Vec<u8> {
    let mut output = vec![0; len];
    Shake128::digest_xof(parts.concat(), &mut output);
    output
}

fn seed_tree(root: &[u8], salt: &[u8], t: u16, leaves: u16) -> Vec<Vec<u8>> {
    let mut nodes = vec![root.to_vec()];
    for node in 0..leaves - 1 {
        let parts = [
            &[1],
            &nodes[usize::from(node)][..],
            salt,
            &t.to_le_bytes(),
            &node.to_le_bytes(),
        ];
        nodes.extend(hash(&parts, 32).chunks(16).map(<[u8]>::to_vec));
    }
    nodes
}

/// The words of every seed and tape that the signature does not publish.
fn secret_words(key: &SigningKey, seed: u64, signature: &[u8]) -> HashSet<u64> {
    let mut random = [0; 32];
    ChaCha8Rng::seed_from_u64(seed).fill_bytes(&mut random);
    let raw = key.to_bytes();
    let derived = hash(
        &[b"picnicd hedged seeds v1", &raw[..18], &random, &raw[18..]],
        48,
    );
    let (salt, root) = derived.split_at(32);
    assert_eq!(salt, &signature[32..64]);

    let mut secrets = seed_tree(root, salt, 0, 256);
    for t in 0..250u16 {
        let seeds = seed_tree(&secrets[255 + usize::from(t)], salt, t, 16);
        for (party, seed) in (0u16..).zip(&seeds[15..]) {
            secrets.push(hash(
                &[seed, salt, &t.to_le_bytes(), &party.to_le_bytes()],
                128,
            ));
        }
        secrets.extend(seeds);
    }
    let published: HashSet<_> = signature.windows(8).collect();
    let words = secrets.iter().flat_map(|secret| secret.as_chunks::<8>().0);
    (words.filter(|word| !published.contains(&word[..])))
        .flat_map(|word| [u64::from_le_bytes(*word), u64::from_be_bytes(*word)])
        .collect()
}

#[test]
fn no_unrevealed_seed_or_tape_stays_in_memory() {
    let key = SigningKey::generate(SET).unwrap();
    let engines = Tier::ALL.iter().filter_map(|&tier| Engine::new(tier).ok());
    let signatures: Vec<Vec<u8>> = (engines.zip(0..))
        .map(|(engine, seed)| {
            // A thread for each, kept alive, so that no later call overwrites its stack.
            let key = key.clone();
            let (sender, receiver) = std::sync::mpsc::channel();
            std::thread::spawn(move || {
                let mut rng = ChaCha8Rng::seed_from_u64(seed);
                sender
                    .send(engine.sign_batch_with_rng(&[(&key, b"")], &Inline, &mut rng))
                    .unwrap();
                loop {
                    std::thread::park();
                }
            });
            receiver.recv().unwrap().remove(0).unwrap().into()
        })
        .collect();

    let memory = inverted_memory();
    let found = |memory: &[u64], secrets: &HashSet<u64>| {
        memory
            .iter()
            .filter(|word| secrets.contains(&!**word))
            .count()
    };
    for (signature, seed) in signatures.iter().zip(0..) {
        let secrets = secret_words(&key, seed, signature);
        assert_eq!(found(&memory, &secrets), 0, "engine {seed}");
        if seed == 0 {
            assert!(
                found(&inverted_memory(), &secrets) > 0,
                "the search misses secrets that are there"
            );
        }
    }
}
