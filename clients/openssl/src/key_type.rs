//! OpenSSL ties a signature's OID to one type of key. Our twelve sets share two OIDs, so they are
//! two types, and the name of each set is an alias of its type.

use picnic_algorithms::Algorithm;
use picnic_x509::PicnicFamily;

/// The name of the OID in a reference file. OpenSSL picks a file's decoder by such a name.
pub const REFERENCE_NAME: &str = "picnic-key-reference";

pub struct KeyType {
    pub family: PicnicFamily,
    pub name: &'static str,
    /// Its `SignatureScheme` in TLS. These are near the top of the private range, since
    /// oqs-provider counts upward through it.
    pub code_point: u16,
}

pub static KEY_TYPES: [KeyType; 2] = [
    KeyType {
        family: PicnicFamily::Specified,
        name: "picnic",
        code_point: 0xffa0,
    },
    KeyType {
        family: PicnicFamily::Repaired,
        name: "picnic-ds",
        code_point: 0xffa1,
    },
];

impl KeyType {
    /// Returns `None` for an algorithm that is not Picnic, or that leaks its key.
    pub fn of(algorithm: Algorithm) -> Option<&'static Self> {
        let holds = |kind: &&Self| kind.sets().any(|set| set == algorithm);
        KEY_TYPES.iter().find(holds)
    }

    pub fn sets(&self) -> impl Iterator<Item = Algorithm> {
        Algorithm::all()
            .filter(|&set| PicnicFamily::of(set) == Some(self.family) && !set.is_insecure())
    }

    /// Its names, as OpenSSL lists them. No OID is among them, since OpenSSL compares only the first 63
    /// characters of a name, in which ours do not differ.
    pub fn names(&self) -> String {
        let mut names = vec![self.name];
        names.extend(self.sets().map(Algorithm::name));
        // A name has one type. The decoder goes on to say which type the key has.
        names.extend((self.family == PicnicFamily::Repaired).then_some(REFERENCE_NAME));
        names.join(":")
    }
}
