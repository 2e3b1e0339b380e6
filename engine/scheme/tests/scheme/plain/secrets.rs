//! Lists a signature's secrets, for the tests that search for them.

use crate::plain::{kkw, zkb};

/// Every seed, tape, masked key and broadcast message, whether or not the challenge opens it.
pub fn of_kkw(committed: &kkw::Committed) -> Vec<&[u8]> {
    let mut secrets: Vec<&Vec<u8>> = committed.initial_seeds.nodes.iter().collect();
    for repetition in &committed.repetitions {
        secrets.extend(&repetition.seeds.nodes);
        secrets.extend(&repetition.tapes);
        secrets.extend(&repetition.messages);
        secrets.push(&repetition.masked_key);
    }
    secrets.into_iter().map(Vec::as_slice).collect()
}

/// Every party's seed, tape, key share and transcript, whether or not the challenge opens it.
pub fn of_zkb(committed: &zkb::Committed) -> Vec<&[u8]> {
    let views = committed.views.iter().flatten();
    views
        .flat_map(|view| [&view.seed, &view.tape, &view.share, &view.transcript])
        .map(Vec::as_slice)
        .collect()
}
