//! What the benchmark and the cross-checks share.

use picnic_bindings::signature::Error;
use picnic_bindings::*;
use picnic_scheme::ParameterSet;

/// A fresh key of the peer's. It has no `-ds` sets, so it gets the unrepaired ones, whose work is
/// the same.
pub fn peer_keys(set: ParameterSet) -> Result<(DynamicSigningKey, DynamicVerificationKey), Error> {
    let by_identifier = [
        PicnicL1FS::PARAM,
        PicnicL1UR::PARAM,
        PicnicL3FS::PARAM,
        PicnicL3UR::PARAM,
        PicnicL5FS::PARAM,
        PicnicL5UR::PARAM,
        Picnic3L1::PARAM,
        Picnic3L3::PARAM,
        Picnic3L5::PARAM,
        PicnicL1Full::PARAM,
        PicnicL3Full::PARAM,
        PicnicL5Full::PARAM,
    ];
    DynamicSigningKey::random(by_identifier[usize::from(set.identifier() & 0x7f) - 1])
}
