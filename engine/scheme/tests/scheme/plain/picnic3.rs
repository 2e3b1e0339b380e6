//! The two-phase prover of the specification, section 7.

use picnic_lowmc::{Bits, Matrix};

use super::trees::Tree;
use super::{Key, Padded, Seeding, Signed, bools, le16, pack, unpack};

const N: usize = 16;

struct Repetition {
    seeds: Tree,
    tapes: Vec<Vec<u8>>,
    aux: Vec<u8>,
    commitments: Vec<Vec<u8>>,
    masked_key: Vec<u8>,
    messages: Vec<Vec<u8>>,
}

/// Section 7.1.
pub fn sign(key: &Key, message: &[u8], seeding: Seeding, cheat: Option<Padded>) -> Signed {
    let (count, opened) = [(250, 36), (419, 52), (601, 68)][key.level];
    let derived = key.derive(message, seeding, 32 + key.seed_bytes());
    let (salt, root) = derived.split_at(32);
    let initial_seeds = Tree::of_seeds(key, root, salt, 0, count);

    let invert = |matrix: &Matrix| matrix.inverse().unwrap();
    let mut inverses = vec![invert(key.cipher.whitening())];
    inverses.extend(key.cipher.rounds().iter().map(|round| invert(&round.linear)));
    let repetitions: Vec<_> = (initial_seeds.leaves().iter().enumerate())
        .map(|(t, seed)| repetition(key, &inverses, seed, salt, t, cheat))
        .collect();

    let ch: Vec<_> =
        repetitions.iter().flat_map(|r| key.hash(&[&r.commitments.concat()])).collect();
    let cv: Vec<_> =
        repetitions.iter().map(|r| key.hash(&[&r.masked_key, &r.messages.concat()])).collect();
    let merkle = Tree::merkle(key, &cv, salt);
    let digest = key.hash(&[&ch, &merkle.nodes[0], salt, &key.pk(), message]);
    let (lc, lp) = expand_challenge(key, &digest, count, opened);

    let mut bytes =
        [&digest, salt, &initial_seeds.reveal_seeds(&lc), &merkle.open_merkle(&lc)].concat();
    let mut padding = Vec::new();
    for (t, r) in repetitions.iter().enumerate() {
        let Some(position) = lc.iter().position(|&opened| opened == t) else { continue };
        let hidden = lp[position];
        bytes.extend(r.seeds.reveal_seeds(&[hidden]));
        let fields = [
            (Padded::Aux, &r.aux),
            (Padded::MaskedKey, &r.masked_key),
            (Padded::Messages, &r.messages[hidden]),
        ];
        for (name, field) in fields.into_iter().skip(usize::from(hidden == N - 1)) {
            bytes.extend(field);
            if !key.secret.len().is_multiple_of(8) {
                padding.push((name, bytes.len() - 1));
            }
        }
        bytes.extend(&r.commitments[hidden]);
    }
    let tapes = repetitions.iter().flat_map(|r| r.tapes.clone()).collect();
    let commitments = repetitions.iter().flat_map(|r| r.commitments.clone()).collect();
    Signed { bytes, padding, tapes, commitments }
}

/// Step 4.
fn repetition(
    key: &Key,
    inverses: &[Matrix],
    seed: &[u8],
    salt: &[u8],
    t: usize,
    cheat: Option<Padded>,
) -> Repetition {
    let seeds = Tree::of_seeds(key, seed, salt, t, N);
    let tape_bytes: Vec<_> = (0..N)
        .map(|i| key.kdf(&[&seeds.leaves()[i], salt, &le16(t), &le16(i)], key.secret.len()))
        .collect();
    let mut tapes: Vec<_> = tape_bytes.iter().map(|tape| unpack(tape)).collect();
    let (key_mask, aux) = compute_aux(key, inverses, &mut tapes);
    let aux = pack(&aux, cheat == Some(Padded::Aux));

    let prefix: &[u8] = if key.set.name().ends_with("-ds") { &[0] } else { &[] };
    let commitments = (0..N).map(|i| {
        let aux = if i == N - 1 { &aux[..] } else { &[] };
        key.hash(&[prefix, &seeds.leaves()[i], aux, salt, &le16(t), &le16(i)])
    });
    let commitments = commitments.collect();

    let masked_key = key_mask ^ &key.secret;
    let messages = simulate(key, &masked_key, &tapes);
    Repetition {
        seeds,
        tapes: tape_bytes,
        aux,
        commitments,
        masked_key: pack(&bools(&masked_key), cheat == Some(Padded::MaskedKey)),
        messages: messages.iter().map(|bits| pack(bits, cheat == Some(Padded::Messages))).collect(),
    }
}

/// Section 7.4. `inverses` are those of `K[0]` and then of each `L[i]`.
fn compute_aux(key: &Key, inverses: &[Matrix], tapes: &mut [Vec<bool>]) -> (Bits, Vec<bool>) {
    let n = key.secret.len();
    let parity =
        |tapes: &[Vec<bool>], at: usize| tapes.iter().fold(false, |sum, tape| sum ^ tape[at]);
    let key_mask = inverses[0].apply(&Bits::from_fn(n, |bit| parity(tapes, bit)));
    let mut aux = vec![false; 4 * n];
    let mut x = Bits::zero(n);
    for (round, constants) in key.cipher.rounds().iter().enumerate().rev() {
        let y = inverses[round + 1].apply(&(x ^ &constants.key_matrix.apply(&key_mask)));
        x = Bits::from_fn(n, |bit| parity(tapes, 2 * n * round + bit));
        for i in (0..n).step_by(3) {
            let [a, b, c] = [i + 2, i + 1, i].map(|bit| x.get(bit));
            let [d, e, f] = [i + 2, i + 1, i].map(|bit| y.get(bit));
            let gates = [(a, b, f ^ a ^ b ^ c), (b, c, d ^ a), (c, a, e ^ a ^ b)];
            for (gate, (left, right, fresh_mask)) in (i..).zip(gates) {
                let at = 2 * n * round + n + gate;
                tapes[N - 1][at] = (left & right) ^ parity(&tapes[..N - 1], at) ^ fresh_mask;
                aux[n * round + gate] = tapes[N - 1][at];
            }
        }
    }
    (key_mask, aux)
}

/// Section 7.5, without the comparison with the ciphertext.
fn simulate(key: &Key, masked_key: &Bits, tapes: &[Vec<bool>]) -> Vec<Vec<bool>> {
    let n = masked_key.len();
    let mut messages = vec![Vec::new(); N];
    let mut state = key.cipher.whitening().apply(masked_key) ^ &key.plaintext;
    for (round, constants) in key.cipher.rounds().iter().enumerate() {
        let (x, masks) = (bools(&state), 2 * n * round);
        let mut and = |left: usize, right: usize, gate: usize| {
            let mut product = x[left] & x[right];
            for (tape, messages) in tapes.iter().zip(&mut messages) {
                let share = (x[left] & tape[masks + right])
                    ^ (x[right] & tape[masks + left])
                    ^ tape[masks + n + gate];
                messages.push(share);
                product ^= share;
            }
            product
        };
        let mut y = Vec::new();
        for i in (0..n).step_by(3) {
            let (a, b, c) = (i + 2, i + 1, i);
            let (ab, bc, ca) = (and(a, b, i), and(b, c, i + 1), and(c, a, i + 2));
            y.extend([x[a] ^ x[b] ^ x[c] ^ ab, x[a] ^ x[b] ^ ca, x[a] ^ bc]);
        }
        state = constants.linear.apply(&Bits::from_fn(n, |bit| y[bit]))
            ^ &constants.constant
            ^ &constants.key_matrix.apply(masked_key);
    }
    messages
}

/// Section 7.6.
fn expand_challenge(
    key: &Key,
    digest: &[u8],
    count: usize,
    opened: usize,
) -> (Vec<usize>, Vec<usize>) {
    let mut digest = digest.to_vec();
    let mut draw = |bound: usize, distinct: bool| {
        let mut list = Vec::new();
        while list.len() < opened {
            for chunk in unpack(&digest).chunks_exact(bound.next_power_of_two().ilog2() as usize) {
                let value = chunk.iter().rev().fold(0, |value, &bit| 2 * value + usize::from(bit));
                if list.len() < opened && value < bound && !(distinct && list.contains(&value)) {
                    list.push(value);
                }
            }
            digest = key.hash(&[&[1], &digest]);
        }
        list
    };
    (draw(count, true), draw(N, false))
}
