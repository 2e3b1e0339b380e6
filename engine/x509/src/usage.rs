//! What a key may be used for.

use std::fmt;
use std::str::FromStr;

use const_oid::ObjectIdentifier;
use const_oid::db::rfc5280::*;
use der::flagset::FlagSet;
use x509_cert::ext::pkix::KeyUsages::{self, *};

use crate::error::{invalid, quoted};
use crate::{Error, Oid, Result, SubjectKey};

const USAGES: [(&str, KeyUsages); 9] = [
    ("digital-signature", DigitalSignature),
    ("non-repudiation", NonRepudiation),
    ("key-encipherment", KeyEncipherment),
    ("data-encipherment", DataEncipherment),
    ("key-agreement", KeyAgreement),
    ("key-cert-sign", KeyCertSign),
    ("crl-sign", CRLSign),
    ("encipher-only", EncipherOnly),
    ("decipher-only", DecipherOnly),
];

/// RFC 9336.
const ID_KP_DOCUMENT_SIGNING: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.3.36");

const PURPOSES: [(&str, ObjectIdentifier); 7] = [
    ("server-auth", ID_KP_SERVER_AUTH),
    ("client-auth", ID_KP_CLIENT_AUTH),
    ("code-signing", ID_KP_CODE_SIGNING),
    ("email-protection", ID_KP_EMAIL_PROTECTION),
    ("time-stamping", ID_KP_TIME_STAMPING),
    ("ocsp-signing", ID_KP_OCSP_SIGNING),
    ("any", ANY_EXTENDED_KEY_USAGE),
];

/// Takes `serverAuth` for `server-auth`.
pub(crate) fn find<T: Copy>(table: &[(&str, T)], text: &str) -> Option<T> {
    let fold = |name: &str| name.trim().replace(['-', '_'], "").to_ascii_lowercase();
    table
        .iter()
        .find(|row| fold(row.0) == fold(text))
        .map(|row| row.1)
}

/// The bits of `keyUsage`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage(pub(crate) FlagSet<KeyUsages>);

impl Usage {
    /// Returns the usage of a key that only makes signatures.
    pub fn signing_only() -> Self {
        Self(DigitalSignature.into())
    }

    pub(crate) fn of_ca() -> Self {
        Self(DigitalSignature | KeyCertSign | CRLSign)
    }

    pub(crate) fn parse(names: &[String]) -> Result<Self> {
        names
            .iter()
            .try_fold(Self(FlagSet::default()), |all, name| {
                let known = USAGES.map(|row| row.0).join(", ");
                let one = find(&USAGES, name)
                    .ok_or_else(|| invalid!("{} is not a key usage; use {known}", quoted(name)))?;
                Ok(Self(all.0 | one))
            })
    }

    /// The name of each bit that is set.
    pub fn names(self) -> Vec<&'static str> {
        USAGES
            .iter()
            .filter(|row| self.0.contains(row.1))
            .map(|row| row.0)
            .collect()
    }

    /// Whether the key may sign what is not a certificate or a CRL.
    pub fn allows_signing(self) -> bool {
        !self.0.is_disjoint(DigitalSignature | NonRepudiation)
    }

    pub(crate) fn has_ca_bits(self) -> bool {
        !self.0.is_disjoint(KeyCertSign | CRLSign)
    }

    /// Without what the key's algorithm cannot do (RFC 8813, 8410 and 9881).
    pub(crate) fn suited_to(self, key: &SubjectKey) -> Self {
        let mut usage = self.0;
        if !key.is_plain_rsa() {
            usage -= KeyEncipherment | DataEncipherment;
        }
        if key.info().algorithm.oid != const_oid::db::rfc5912::ID_EC_PUBLIC_KEY {
            usage -= KeyAgreement | EncipherOnly | DecipherOnly;
        }
        Self(usage)
    }
}

/// An extended key usage. Shown, and parsed, by a name such as `server-auth`, or as an OID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Purpose(pub(crate) Oid);

impl Purpose {
    /// A TLS server.
    pub const SERVER: Self = Self(Oid::of(ID_KP_SERVER_AUTH));
    /// A TLS client.
    pub const CLIENT: Self = Self(Oid::of(ID_KP_CLIENT_AUTH));
    /// Those for which a file can be signed.
    pub const FILE_SIGNING: [Self; 3] = [
        Self(Oid::of(ID_KP_CODE_SIGNING)),
        Self(Oid::of(ID_KP_EMAIL_PROTECTION)),
        Self(Oid::of(ID_KP_DOCUMENT_SIGNING)),
    ];
    pub(crate) const TIME_STAMPING: Self = Self(Oid::of(ID_KP_TIME_STAMPING));

    /// Whether a certificate with these purposes, or with no such extension, allows it.
    pub fn is_within(self, allowed: Option<&[Self]>) -> bool {
        allowed.is_none_or(|all| {
            all.contains(&self) || all.contains(&Self(Oid::of(ANY_EXTENDED_KEY_USAGE)))
        })
    }
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match PURPOSES.iter().find(|row| self.0.is(row.1)) {
            Some((name, _)) => f.write_str(name),
            None => self.0.fmt(f),
        }
    }
}

impl FromStr for Purpose {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        find(&PURPOSES, text)
            .map(Oid::of)
            .or_else(|| text.trim().parse().ok())
            .map(Self)
            .ok_or_else(|| {
                let known = PURPOSES.map(|row| row.0).join(", ");
                invalid!(
                    "{} is not an extended key usage; use an OID, or {known}",
                    quoted(text)
                )
            })
    }
}
