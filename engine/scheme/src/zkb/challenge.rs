//! From the challenge digest to one trit for each repetition (section 6.4.5).
//!
//! Trit `e` opens parties `e` and `e + 1`.

use picnic_simd::Cpu;

use super::Params;
use crate::proof::rehashed;

pub(super) fn expand(cpu: Cpu, params: Params, digest: &[u8]) -> Vec<u8> {
    let bytes = rehashed(cpu, params.instance.level, digest).flatten();
    let pairs = bytes.flat_map(|byte| [6, 4, 2, 0].map(|shift| byte >> shift & 3));
    pairs
        .filter(|&pair| pair < 3)
        .take(params.repetitions)
        .collect()
}
