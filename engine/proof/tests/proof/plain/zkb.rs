//! ZKBoo and ZKB++.

use std::array::from_fn;

use picnic_proof::System;

use super::{Bits, Cheat, Made, Session, Step, by_party, bytes, words, xor, xor_shares};

struct View {
    seed: Vec<u8>,
    /// Empty in ZKB++.
    blinder: Vec<u8>,
    tape: Bits,
    input: Bits,
    transcript: Bits,
    output: Bits,
    commitment: Vec<u8>,
}

pub fn prove(session: &Session, cheat: &Cheat) -> Made {
    let count = session.params.repetitions();
    let is_zkboo = session.params.system == System::ZkBoo;
    let seeds = session.seeds(6, 3 * count);
    let blinders = if is_zkboo {
        session.seeds(7, 3 * count)
    } else {
        vec![Vec::new(); 3 * count]
    };
    let repetitions: Vec<_> = (0..count)
        .map(|t| simulate(session, t, &seeds[3 * t..], &blinders[3 * t..], cheat))
        .collect();
    let mut commitments = Vec::new();
    for (t, views) in repetitions.iter().enumerate() {
        let parties = views
            .each_ref()
            .map(|view| [view.commitment.clone(), words(&view.output)].concat());
        commitments.extend(session.digest(10, &[&session.label(t, 0), &parties.concat()]));
    }

    let (mut proof, mut draw) = session.challenge(&commitments);
    let mut hidden_parties = Vec::new();
    let mut secrets = vec![session.root.clone()];
    let mut revealed = Vec::new();
    for views in &repetitions {
        let e = draw(3);
        let [first, second, hidden] = from_fn(|steps| &views[(e + steps) % 3]);
        if is_zkboo {
            for view in views {
                proof.extend([view.commitment.clone(), bytes(&view.output)].concat());
            }
            for view in [first, second] {
                proof.extend(
                    [
                        &view.seed[..],
                        &view.blinder,
                        &bytes(&view.input),
                        &bytes(&view.transcript),
                    ]
                    .concat(),
                );
            }
        } else {
            proof.extend([&hidden.commitment[..], &first.seed, &second.seed].concat());
            if e != 0 {
                proof.extend(bytes(&views[2].input));
            }
            proof.extend(bytes(&second.transcript));
        }
        hidden_parties.push(Some((e + 2) % 3));
        secrets.extend([hidden.seed.clone(), hidden.blinder.clone()]);
        secrets.extend([&hidden.tape, &hidden.input, &hidden.transcript].map(bytes));
        revealed.extend([first.seed.clone(), second.seed.clone()]);
    }
    Made {
        proof,
        hidden: hidden_parties,
        secrets,
        revealed,
        hash_inputs: session.hash_inputs.take(),
    }
}

fn simulate(
    session: &Session,
    t: usize,
    seeds: &[Vec<u8>],
    blinders: &[Vec<u8>],
    cheat: &Cheat,
) -> [View; 3] {
    let claim = session.claim;
    let secret = claim.secret();
    let tapes = from_fn::<_, 3, _>(|i| session.tape(t, i, &seeds[i], 1));
    let mut inputs = tapes
        .each_ref()
        .map(|(tape, _)| tape[..secret.len()].to_vec());
    if cheat.is_at(t, Step::InputShare) {
        inputs[cheat.party][0] ^= true;
    }
    inputs[2] = xor(&secret, &xor(&inputs[0], &inputs[1]));

    let wires = claim.first_wires(|bit| [bit; 3], |bit| from_fn(|i| inputs[i][bit]));
    let mut products = Vec::new();
    let outputs = claim.netlist.run(wires, xor_shares, |gate, a, b| {
        let r = tapes.each_ref().map(|(tape, start)| tape[start + gate]);
        let mut product = from_fn(|i| {
            let next = (i + 1) % 3;
            a[i] & b[i] ^ a[next] & b[i] ^ a[i] & b[next] ^ r[i] ^ r[next]
        });
        product[cheat.party] ^= cheat.is_at(t, Step::Gate(gate));
        products.push(product);
        product
    });
    let transcripts = by_party(&products);
    let mut outputs = by_party(&outputs);
    cheat.fix_output(t, &mut outputs, &claim.outputs.concat());

    from_fn(|i| View {
        commitment: session.digest(
            9,
            &[
                &session.label(t, i),
                &seeds[i],
                &blinders[i],
                &words(&inputs[i]),
                &words(&transcripts[i]),
            ],
        ),
        seed: seeds[i].clone(),
        blinder: blinders[i].clone(),
        tape: tapes[i].0.clone(),
        input: inputs[i].clone(),
        transcript: transcripts[i].clone(),
        output: outputs[i].clone(),
    })
}
