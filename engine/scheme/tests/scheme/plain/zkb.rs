//! The ZKB++ prover of the specification, section 6.

use picnic_lowmc::Bits;

use super::{Key, Padded, Seeding, Signed, bools, le16, pack, unpack};

#[derive(Clone)]
pub struct View {
    pub seed: Vec<u8>,
    #[allow(dead_code, reason = "only the tests that look for secrets read it")]
    pub tape: Vec<u8>,
    pub share: Vec<u8>,
    pub transcript: Vec<u8>,
    pub output: Vec<u8>,
    pub commitment: Vec<u8>,
    pub unruh: Vec<u8>,
}

/// All that a signer knows before the challenge.
#[derive(Clone)]
pub struct Committed {
    pub salt: Vec<u8>,
    pub views: Vec<[View; 3]>,
}

impl Committed {
    /// Section 6.2, steps 2 and 3.
    pub fn new(key: &Key, message: &[u8], seeding: Seeding, cheat: Option<Padded>) -> Self {
        let count = [219, 329, 438][key.level];
        let (seeds, salt) = seeds_and_salt(key, message, seeding, 3 * count * key.seed_bytes());
        let views = (seeds.chunks(3 * key.seed_bytes()).enumerate())
            .map(|(t, seeds)| repetition(key, seeds, &salt, t, cheat))
            .collect();
        Self { salt, views }
    }

    /// Step 4.
    pub fn challenge(&self, key: &Key, message: &[u8]) -> Vec<usize> {
        let all = |field: fn(&View) -> &[u8]| {
            let fields: Vec<_> = self.views.iter().flatten().map(field).collect();
            fields.concat()
        };
        let committed = [
            all(|view| &view.output),
            all(|view| &view.commitment),
            all(|view| &view.unruh),
        ];
        let mut digest = key.hash(&[&[1], &committed.concat(), &key.pk(), &self.salt, message]);
        let mut trits = Vec::new();
        while trits.len() < self.views.len() {
            let pairs = unpack(&digest);
            trits.extend(
                pairs
                    .chunks(2)
                    .map(|pair| 2 * usize::from(pair[0]) + usize::from(pair[1]))
                    .filter(|&e| e < 3),
            );
            digest = key.hash(&[&[1], &digest]);
        }
        trits.truncate(self.views.len());
        trits
    }
}

/// Section 6.2.
pub fn sign(key: &Key, message: &[u8], seeding: Seeding, cheat: Option<Padded>) -> Signed {
    let committed = Committed::new(key, message, seeding, cheat);
    let trits = committed.challenge(key, message);
    let Committed { salt, views } = committed;

    // Section 6.5.1.
    let trit_bits: Vec<_> = trits.iter().flat_map(|&e| [e == 1, e == 2]).collect();
    let mut bytes = pack(&trit_bits, cheat == Some(Padded::Challenge));
    let mut padding = vec![(Padded::Challenge, bytes.len() - 1)];
    bytes.extend(salt);
    for (views, e) in views.iter().zip(trits) {
        let [first, second, hidden] = [0, 1, 2].map(|step| &views[(e + step) % 3]);
        bytes.extend([&hidden.commitment[..], &hidden.unruh, &second.transcript].concat());
        if !key.gates().is_multiple_of(8) {
            padding.push((Padded::Transcript, bytes.len() - 1));
        }
        bytes.extend([&first.seed[..], &second.seed].concat());
        if e != 0 {
            bytes.extend(&views[2].share);
            if !key.secret.len().is_multiple_of(8) {
                padding.push((Padded::KeyShare, bytes.len() - 1));
            }
        }
    }
    Signed {
        bytes,
        padding,
        ..Signed::default()
    }
}

fn seeds_and_salt(key: &Key, message: &[u8], seeding: Seeding, len: usize) -> (Vec<u8>, Vec<u8>) {
    if let Seeding::Deterministic = seeding {
        let mut seeds = key.derive(message, seeding, len + 32);
        let salt = seeds.split_off(len);
        return (seeds, salt);
    }
    let mut salt = key.derive(message, seeding, 32 + key.seed_bytes());
    let root = salt.split_off(32);
    let block = |number| {
        key.kdf(
            &[b"picnicd seed block v1", &root, &salt, &le16(number)],
            [168, 136, 136][key.level],
        )
    };
    ((0..).flat_map(block).take(len).collect(), salt)
}

/// Step 3.
fn repetition(key: &Key, seeds: &[u8], salt: &[u8], t: usize, cheat: Option<Padded>) -> [View; 3] {
    let n = key.secret.len();
    let seeds: Vec<_> = seeds.chunks(key.seed_bytes()).collect();
    let share_bytes = [n.div_ceil(8), n.div_ceil(8), 0];
    let tapes = [0, 1, 2].map(|j| {
        let len = share_bytes[j] + key.gates().div_ceil(8);
        unpack(&key.kdf(
            &[
                &key.hash(&[&[2], seeds[j]]),
                salt,
                &le16(t),
                &le16(j),
                &le16(len),
            ],
            len,
        ))
    });
    let [x0, x1] = [0, 1].map(|j| Bits::from_fn(n, |bit| tapes[j][bit]));
    let shares = [x0.clone(), x1.clone(), x0 ^ &x1 ^ &key.secret];

    let mut transcripts = [const { Vec::new() }; 3];
    let mut states = shares
        .each_ref()
        .map(|share| key.cipher.whitening().apply(share));
    states[0] ^= &key.plaintext;
    for round in key.cipher.rounds() {
        let mut x = states.each_ref().map(bools);
        for i in (0..3 * key.cipher.sboxes()).step_by(3) {
            let [a, b, c] = [i + 2, i + 1, i].map(|bit| x.each_ref().map(|state| state[bit]));
            let [ab, bc, ca] = [(a, b), (b, c), (c, a)].map(|(a, b)| {
                let r = [0, 1, 2].map(|j| tapes[j][8 * share_bytes[j] + transcripts[j].len()]);
                [(0, 1), (1, 2), (2, 0)].map(|(j, k)| {
                    let share = (a[j] & b[k]) ^ (a[k] & b[j]) ^ (a[j] & b[j]) ^ r[j] ^ r[k];
                    transcripts[j].push(share);
                    share
                })
            });
            for (j, state) in x.iter_mut().enumerate() {
                state[i..i + 3].copy_from_slice(&[
                    a[j] ^ b[j] ^ c[j] ^ ab[j],
                    a[j] ^ b[j] ^ ca[j],
                    a[j] ^ bc[j],
                ]);
            }
        }
        states = [0, 1, 2].map(|j| {
            round.linear.apply(&Bits::from_fn(n, |bit| x[j][bit]))
                ^ &round.key_matrix.apply(&shares[j])
        });
        states[0] ^= &round.constant;
    }

    [0, 1, 2].map(|j| {
        let share = pack(
            &bools(&shares[j]),
            j == 2 && cheat == Some(Padded::KeyShare),
        );
        let transcript = pack(&transcripts[j], cheat == Some(Padded::Transcript));
        let output = states[j].to_bytes();
        let commitment = key.hash(&[
            &[0],
            &key.hash(&[&[4], seeds[j]]),
            &share,
            &transcript,
            &output,
        ]);
        let view = [if j == 2 { &share[..] } else { &[] }, &transcript].concat();
        let len = if key.set.name().ends_with("-ur") {
            key.seed_bytes() + view.len()
        } else {
            0
        };
        let unruh = key.kdf(&[&key.hash(&[&[5], seeds[j]]), &view, &le16(len)], len);
        View {
            seed: seeds[j].to_vec(),
            tape: pack(&tapes[j], false),
            share,
            transcript,
            output,
            commitment,
            unruh,
        }
    })
}
