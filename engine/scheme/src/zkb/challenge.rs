//! From the challenge digest to one trit for each repetition (section 6.4.5).
//!
//! Trit `e` opens parties `e` and `e + 1`.

use picnic_simd::{Cpu, fault};

use super::Params;
use crate::proof::rehashed;

pub(super) fn expand(cpu: Cpu, params: Params, digest: &[u8]) -> Vec<u8> {
    let mut trits = vec![0; params.repetitions + 4 * digest.len()];
    let mut count = 0;
    for digest in rehashed(cpu, params.instance.level, digest) {
        for byte in digest {
            // A pair of ones is overwritten by the next pair. A branch would be mispredicted.
            for shift in [6, 4, 2, 0] {
                let pair = byte >> shift & 3;
                trits[count] = pair;
                count += usize::from(pair < 3);
            }
        }
        if count >= params.repetitions {
            break;
        }
    }
    trits.truncate(params.repetitions);
    fault::bytes("challenge", &mut trits);
    trits
}
