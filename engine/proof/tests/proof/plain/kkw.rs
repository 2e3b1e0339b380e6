//! KKW with its two phases apart: the preprocessing, which never sees the secret, and then the
//! parties' online protocol.

use std::array::from_fn;
use std::collections::BTreeSet;

use super::trees::Tree;
use super::{Bits, Cheat, Made, Session, Step, by_party, bytes, sum, words, xor, xor_shares};

const N: usize = 8;
type Shares = [bool; N];

struct Preprocessed {
    tapes: [Bits; N],
    secret_masks: Vec<Shares>,
    /// For each AND gate.
    output_masks: Vec<Shares>,
    products: Vec<Shares>,
    aux: Bits,
    party_commitments: [Vec<u8>; N],
    commitment: Vec<u8>,
}

struct Online {
    masked_secret: Bits,
    messages: [Bits; N],
    commitment: Vec<u8>,
}

pub fn prove(session: &Session, cheat: &Cheat) -> Made {
    let count = session.params.repetitions();
    let seeds = Tree::of_seeds(session, N * count);
    let blinders = session.seeds(7, count);
    let offline: Vec<_> = (0..count)
        .map(|t| preprocess(session, &seeds, t, cheat))
        .collect();
    let online: Vec<_> = (0..count)
        .map(|t| simulate(session, &offline[t], &blinders[t], t, cheat))
        .collect();
    let merkle = Tree::of_digests(
        session,
        online.iter().map(|one| one.commitment.clone()).collect(),
    );
    let mut commitments: Vec<_> = offline
        .iter()
        .flat_map(|one| one.commitment.clone())
        .collect();
    commitments.extend(&merkle.nodes[&0]);

    let (mut proof, mut draw) = session.challenge(&commitments);
    let mut opened = BTreeSet::new();
    while opened.len() < session.params.opened() {
        opened.insert(draw(count));
    }
    let hidden: Vec<_> = (0..count)
        .map(|t| opened.contains(&t).then(|| draw(N)))
        .collect();

    let [mut secrets, revealed] = seeds.split(opened.iter().map(|&t| N * t + hidden[t].unwrap()));
    proof.extend(revealed.concat());
    proof.extend(merkle.split(opened.iter().copied())[1].concat());
    for t in 0..count {
        let Some(party) = hidden[t] else {
            secrets.extend([blinders[t].clone(), bytes(&online[t].masked_secret)]);
            secrets.extend(online[t].messages.iter().map(bytes));
            continue;
        };
        proof.extend(&blinders[t]);
        proof.extend(&offline[t].party_commitments[party]);
        proof.extend(bytes(&online[t].masked_secret));
        if party != N - 1 {
            proof.extend(bytes(&offline[t].aux));
        }
        proof.extend(bytes(&online[t].messages[party]));
        secrets.push(bytes(&offline[t].tapes[party]));
    }
    Made {
        proof,
        hidden,
        secrets,
        revealed,
        hash_inputs: session.hash_inputs.take(),
    }
}

fn preprocess(session: &Session, seeds: &Tree, t: usize, cheat: &Cheat) -> Preprocessed {
    let claim = session.claim;
    let tapes = from_fn::<_, N, _>(|i| session.tape(t, i, seeds.leaf(N * t + i), 2));
    let start = tapes[0].1;
    let tapes = tapes.map(|(tape, _)| tape);
    let shares_at = |bit: usize| -> Shares { from_fn(|i| tapes[i][bit]) };

    let secret_masks: Vec<_> = (0..claim.secret().len()).map(shares_at).collect();
    let mut output_masks = Vec::new();
    let mut products = Vec::new();
    let wires = claim.first_wires(|_| [false; N], |bit| secret_masks[bit]);
    claim.netlist.run(wires, xor_shares, |gate, a, b| {
        let bit = start + 128 * (gate / 64) + gate % 64;
        let mut product = shares_at(bit + 64);
        product[N - 1] =
            sum(&a) & sum(&b) ^ sum(&product[..N - 1]) ^ cheat.is_at(t, Step::Aux(gate));
        products.push(product);
        output_masks.push(shares_at(bit));
        shares_at(bit)
    });

    let [.., aux] = by_party(&products);
    let party_commitments = from_fn(|i| {
        let aux = if i == N - 1 { words(&aux) } else { Vec::new() };
        session.digest(9, &[&session.label(t, i), seeds.leaf(N * t + i), &aux])
    });
    let commitment = session.digest(10, &[&session.label(t, 0), &party_commitments.concat()]);
    Preprocessed {
        tapes,
        secret_masks,
        output_masks,
        products,
        aux,
        party_commitments,
        commitment,
    }
}

fn simulate(
    session: &Session,
    offline: &Preprocessed,
    blinder: &[u8],
    t: usize,
    cheat: &Cheat,
) -> Online {
    let claim = session.claim;
    let masks = offline
        .secret_masks
        .iter()
        .map(|shares| sum(shares))
        .collect();
    let masked_secret = xor(&claim.secret(), &masks);
    let wires = claim.first_wires(
        |bit| (bit, [false; N]),
        |bit| (masked_secret[bit], offline.secret_masks[bit]),
    );
    let mut broadcast = Vec::new();
    let outputs = claim.netlist.run(
        wires,
        |a, b| (a.0 ^ b.0, xor_shares(a.1, b.1)),
        |gate, (a, a_mask), (b, b_mask)| {
            let mask = offline.output_masks[gate];
            let mut s: Shares =
                from_fn(|i| a & b_mask[i] ^ b & a_mask[i] ^ offline.products[gate][i] ^ mask[i]);
            s[cheat.party] ^= cheat.is_at(t, Step::Gate(gate));
            broadcast.push(s);
            (a & b ^ sum(&s), mask)
        },
    );
    let (masked_output, output_masks): (Bits, Vec<_>) = outputs.into_iter().unzip();
    let mut output_masks = by_party(&output_masks);
    cheat.fix_output(
        t,
        &mut output_masks,
        &xor(&masked_output, &claim.outputs.concat()),
    );

    let messages = by_party(&broadcast);
    let mut input = [&session.label(t, 0), blinder, &words(&masked_secret)].concat();
    for strings in [&messages, &output_masks] {
        let strings = strings.each_ref().map(words);
        for start in (0..strings[0].len()).step_by(8) {
            input.extend(strings.iter().flat_map(|string| &string[start..start + 8]));
        }
    }
    Online {
        masked_secret,
        messages,
        commitment: session.digest(11, &[&input]),
    }
}
