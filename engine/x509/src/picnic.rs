//! The identifiers of Picnic signatures. None names a parameter set, since the signer's key does.

use const_oid::ObjectIdentifier as Oid;
use picnic_algorithms::Algorithm;

use crate::Digest;

/// Bouncy Castle's.
const ZKB: Oid = Oid::new_unwrap("1.3.6.1.4.1.22554.2.6.2");
/// Ours, beside the arc of the keys.
const DS: Oid =
    Oid::new_unwrap("1.2.840.113556.1.8000.2554.35231.26522.63307.17355.38058.15390597.5002740.2");

/// The parameter sets that share their signature OIDs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PicnicFamily {
    /// The sets of the specification, of which only the ZKB++ ones are ever accepted.
    Specified,
    /// The `-ds` sets.
    Repaired,
}

impl PicnicFamily {
    /// Both.
    pub const ALL: [Self; 2] = [Self::Specified, Self::Repaired];

    /// Returns `None` for an algorithm that is not Picnic.
    pub fn of(algorithm: Algorithm) -> Option<Self> {
        matches!(algorithm, Algorithm::Picnic(_)).then(|| match algorithm.name().ends_with("-ds") {
            true => Self::Repaired,
            false => Self::Specified,
        })
    }

    /// The hashes of a body that can be signed in its place, in the order of their OIDs.
    pub fn prehashes(self) -> &'static [Digest] {
        match self {
            Self::Specified => &[Digest::Sha512, Digest::Shake256, Digest::Sha3_512],
            Self::Repaired => &[Digest::Sha512],
        }
    }

    /// The OID of a signature on a body, or on its `prehash`, if there is one for that.
    pub fn oid(self, prehash: Option<Digest>) -> Option<Oid> {
        let plain = match self {
            Self::Specified => ZKB,
            Self::Repaired => DS,
        };
        let Some(prehash) = prehash else {
            return Some(plain);
        };
        let place = self.prehashes().iter().position(|&one| one == prehash)?;
        plain.push_arc(place as u32 + 1).ok()
    }

    /// The name of such a signature.
    pub fn name(self, prehash: Option<Digest>) -> String {
        let plain = match self {
            Self::Specified => "picnic",
            Self::Repaired => "picnic3-ds",
        };
        match prehash {
            Some(prehash) => format!("{plain}-with-{prehash}").to_ascii_lowercase(),
            None => plain.to_owned(),
        }
    }

    /// The family and the prehash that `oid` names.
    pub(crate) fn identified_by(oid: Oid) -> Option<(Self, Option<Digest>)> {
        let forms = |family: Self| {
            let prehashes = family.prehashes().iter().copied().map(Some);
            [None]
                .into_iter()
                .chain(prehashes)
                .map(move |prehash| (family, prehash))
        };
        let mut all = Self::ALL.into_iter().flat_map(forms);
        all.find(|&(family, prehash)| family.oid(prehash) == Some(oid))
    }
}
