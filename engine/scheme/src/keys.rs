//! Keys and their raw encodings (specification, section 5).

use std::fmt;
use std::sync::Arc;

use picnic_lowmc::Bits;
use picnic_simd::{Cpu, taint};
use signature::rand_core::TryCryptoRng;
use zeroize::Zeroizing;

use crate::instance::MAX_SEED;
use crate::{Error, KeyError, ParameterSet};

/// A public key: a plaintext, and its encryption under the private key.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct VerifyingKey {
    set: ParameterSet,
    encoded: [u8; 1 + 2 * MAX_SEED],
}

impl VerifyingKey {
    /// Reads `identifier ‖ C ‖ p`.
    ///
    /// Picnic2 and Picnic3 share identifiers, so a key that fits both is read as Picnic3.
    /// [`VerifyingKey::from_bytes_of`] settles which it is.
    ///
    /// # Errors
    /// Fails if the identifier is unknown, the length is wrong, or a padding bit is set.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, KeyError> {
        let set = set_of(bytes, ParameterSet::public_key_bytes)?;
        let mut same_identifier =
            ParameterSet::all().filter(|other| other.identifier() == set.identifier());
        same_identifier
            .find_map(|set| Self::from_bytes_of(set, bytes).ok())
            .map_or_else(|| Self::from_bytes_of(set, bytes), Ok)
    }

    /// Reads `identifier ‖ C ‖ p`, which must be a key of `set`.
    ///
    /// # Errors
    /// Fails if the bytes are not a key, or are a key of another set.
    pub fn from_bytes_of(set: ParameterSet, bytes: &[u8]) -> Result<Self, KeyError> {
        let body = body(set, bytes, set.public_key_bytes())?;
        let (ciphertext, plaintext) = body.split_at(body.len() / 2);
        Ok(Self::new(
            set,
            &block(set, ciphertext)?,
            &block(set, plaintext)?,
        ))
    }

    fn new(set: ParameterSet, ciphertext: &Bits, plaintext: &Bits) -> Self {
        let bytes = [
            vec![set.identifier()],
            ciphertext.to_bytes(),
            plaintext.to_bytes(),
        ]
        .concat();
        let mut encoded = [0; _];
        encoded[..bytes.len()].copy_from_slice(&bytes);
        taint::public(&mut encoded);
        Self { set, encoded }
    }

    /// The encoding `identifier ‖ C ‖ p`.
    pub fn as_bytes(&self) -> &[u8] {
        &self.encoded[..self.set.public_key_bytes()]
    }

    /// The key's set.
    pub fn parameter_set(&self) -> ParameterSet {
        self.set
    }

    /// `C ‖ p`, the `pk` of hash inputs.
    pub(crate) fn body(&self) -> &[u8] {
        &self.as_bytes()[1..]
    }

    pub(crate) fn ciphertext(&self) -> &[u8] {
        &self.body()[..self.set.instance().block_bytes()]
    }

    pub(crate) fn plaintext(&self) -> &[u8] {
        &self.body()[self.set.instance().block_bytes()..]
    }
}

impl fmt::Debug for VerifyingKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "VerifyingKey({}, ", self.set)?;
        self.body()
            .iter()
            .try_for_each(|byte| write!(f, "{byte:02x}"))?;
        write!(f, ")")
    }
}

/// A private key that was checked against its public key.
///
/// Clones share one copy of the secret, which is wiped when the last is dropped.
#[derive(Clone)]
pub struct SigningKey(pub(crate) Arc<KeyPair>);

impl SigningKey {
    /// Makes a key from the operating system's random source.
    ///
    /// # Errors
    /// Fails if the set leaks its key, or the random source fails.
    pub fn generate(set: ParameterSet) -> Result<Self, Error> {
        Self::generate_with_rng(set, &mut getrandom::SysRng)
    }

    /// Makes a key from `rng`.
    ///
    /// # Errors
    /// Fails if the set leaks its key, or `rng` fails.
    pub fn generate_with_rng<R>(set: ParameterSet, rng: &mut R) -> Result<Self, Error>
    where
        R: TryCryptoRng + ?Sized,
    {
        refuse_if_leaky(set)?;
        Cpu::scrubbed(|| {
            let secret = random_block(set, rng)?;
            let plaintext = random_block(set, rng)?;
            Ok(Self(Arc::new(KeyPair::derive(set, &secret, &plaintext))))
        })
    }

    /// Reads `identifier ‖ secret ‖ C ‖ p`, and checks that the secret encrypts `p` to `C`.
    ///
    /// # Errors
    /// Fails if the bytes are malformed, the check fails, or the set leaks its key.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let set = set_of(bytes, ParameterSet::private_key_bytes)?;
        refuse_if_leaky(set)?;
        Ok(Self(Arc::new(KeyPair::from_bytes(set, bytes)?)))
    }

    /// The encoding `identifier ‖ secret ‖ C ‖ p`.
    pub fn to_bytes(&self) -> Zeroizing<Vec<u8>> {
        let KeyPair { public, secret, .. } = &*self.0;
        Cpu::scrubbed(|| Zeroizing::new([&public.as_bytes()[..1], secret, public.body()].concat()))
    }

    /// The public key.
    pub fn verifying_key(&self) -> &VerifyingKey {
        &self.0.public
    }

    /// The key's set.
    pub fn parameter_set(&self) -> ParameterSet {
        self.0.public.set
    }
}

#[cfg(feature = "fault-injection")]
impl SigningKey {
    /// A copy that the fault campaign may have damaged, as if in memory after it was checked.
    #[doc(hidden)]
    #[must_use]
    pub fn exposed_to_faults(&self) -> Self {
        use picnic_simd::fault;

        let mut public = self.0.public.clone();
        let mut secret = self.0.secret.clone();
        let mut cached = self.0.sbox_inputs.to_bytes();
        let end = public.set.public_key_bytes();
        fault::bytes("stored key", &mut public.encoded[1..end]);
        fault::bytes("stored key", &mut secret);
        fault::bytes("stored key", &mut cached);
        let bit = |index: usize| cached[index / 8] >> (7 - index % 8) & 1 == 1;
        Self(Arc::new(KeyPair {
            public,
            secret,
            sbox_inputs: Bits::from_fn(self.0.sbox_inputs.len(), bit),
        }))
    }
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SigningKey")
            .field("public", &self.0.public)
            .finish_non_exhaustive()
    }
}

/// A checked key of any set, with what every signature would otherwise work out again.
pub(crate) struct KeyPair {
    pub(crate) public: VerifyingKey,
    pub(crate) secret: Zeroizing<Vec<u8>>,
    /// What enters the S-boxes while `p` is encrypted, round after round, for Picnic3's merged
    /// prover; empty for other sets. As secret as the key.
    pub(crate) sbox_inputs: Bits,
}

impl KeyPair {
    pub(crate) fn from_bytes(set: ParameterSet, bytes: &[u8]) -> Result<Self, KeyError> {
        let body = body(set, bytes, set.private_key_bytes())?;
        let (secret, public) = body.split_at(body.len() / 3);
        let (ciphertext, plaintext) = public.split_at(secret.len());
        block(set, ciphertext)?;
        let pair = Cpu::scrubbed(|| -> Result<_, KeyError> {
            Ok(Self::derive(
                set,
                &block(set, secret)?,
                &block(set, plaintext)?,
            ))
        })?;
        if pair.public.ciphertext() == ciphertext {
            Ok(pair)
        } else {
            Err(KeyError::Mismatch)
        }
    }

    pub(crate) fn derive(set: ParameterSet, secret: &Bits, plaintext: &Bits) -> Self {
        let instance = set.instance();
        let (ciphertext, sbox_inputs) = if instance.full && !set.family().is_zkb() {
            instance.cipher().encrypt_with_trace(secret, plaintext)
        } else {
            (
                instance.reduced_cipher().encrypt(secret, plaintext),
                Bits::zero(0),
            )
        };
        let public = VerifyingKey::new(set, &ciphertext, plaintext);
        Self {
            public,
            secret: Zeroizing::new(secret.to_bytes()),
            sbox_inputs,
        }
    }
}

fn refuse_if_leaky(set: ParameterSet) -> Result<(), Error> {
    if set.leaks_key() {
        Err(Error::LeaksKey(set))
    } else {
        Ok(())
    }
}

/// The set that a key's first byte names, preferring one whose `length` fits.
fn set_of(bytes: &[u8], length: fn(ParameterSet) -> usize) -> Result<ParameterSet, KeyError> {
    let &identifier = bytes.first().ok_or(KeyError::Empty)?;
    ParameterSet::all()
        .filter(|set| set.identifier() == identifier)
        .min_by_key(|&set| length(set) != bytes.len())
        .ok_or(KeyError::UnknownIdentifier(identifier))
}

/// What follows the identifier.
fn body(set: ParameterSet, bytes: &[u8], expected: usize) -> Result<&[u8], KeyError> {
    let (&identifier, body) = bytes.split_first().ok_or(KeyError::Empty)?;
    if identifier != set.identifier() {
        return Err(KeyError::WrongSet {
            expected: set,
            found: identifier,
        });
    }
    if bytes.len() != expected {
        return Err(KeyError::Length {
            set,
            expected,
            found: bytes.len(),
        });
    }
    Ok(body)
}

/// One field of a key whose length was checked.
fn block(set: ParameterSet, bytes: &[u8]) -> Result<Bits, KeyError> {
    Bits::from_bytes(set.instance().block_bits(), bytes).map_err(|_| KeyError::Padding)
}

fn random_block<R: TryCryptoRng + ?Sized>(set: ParameterSet, rng: &mut R) -> Result<Bits, Error> {
    let instance = set.instance();
    let mut bytes = Zeroizing::new(vec![0; instance.block_bytes()]);
    rng.try_fill_bytes(&mut bytes)
        .map_err(|error| Error::Randomness(error.to_string()))?;
    bytes[instance.block_bytes() - 1] &=
        0xff << (8 * instance.block_bytes() - instance.block_bits());
    Ok(block(set, &bytes)?)
}
