//! The digest through which a proof binds its whole circuit.

use picnic_simd::{Cpu, Shake, Stream};

use super::Builder;
use crate::hash::Use;

/// Long enough for every level.
pub(super) type Digest = [u8; 64];

/// The gates are hashed in runs of this many, so that the runs can share the lanes.
const RUN: usize = 1024;
const GATE_BYTES: usize = 8;

pub(super) fn of(builder: &Builder) -> Digest {
    let cpu = Cpu::best();
    let mut outline = Use::Circuit.domain(None).to_vec();
    let mut append = |number: usize| outline.extend((number as u32).to_le_bytes());
    for widths in [&builder.input_widths, &builder.output_widths] {
        append(widths.len());
        widths.iter().for_each(|&width| append(width));
    }
    builder
        .outputs
        .iter()
        .for_each(|wire| append(wire.number()));
    append(builder.gates.len());

    let mut runs = vec![[0; size_of::<Digest>()]; builder.gates.len().div_ceil(RUN)];
    // A few runs at a time, so that no second copy of the circuit is made.
    for (gates, digests) in builder.gates.chunks(64 * RUN).zip(runs.chunks_mut(64)) {
        let encoded: Vec<_> = gates
            .chunks(RUN)
            .map(|run| {
                let mut bytes = Use::Gates.domain(None).to_vec();
                bytes.reserve(GATE_BYTES * run.len());
                for gate in run {
                    bytes.extend((gate.left.0 | u32::from(gate.is_and) << 31).to_le_bytes());
                    bytes.extend(gate.right.0.to_le_bytes());
                }
                bytes
            })
            .collect();
        let pairs = encoded.iter().zip(digests);
        cpu.shake(pairs.map(|(bytes, digest)| Stream::new(Shake::Bits256, bytes, digest)));
    }

    let mut digest = [0; _];
    let parts = [&outline, runs.as_flattened()];
    cpu.shake([Stream::of_parts(Shake::Bits256, &parts, &mut digest)]);
    digest
}
