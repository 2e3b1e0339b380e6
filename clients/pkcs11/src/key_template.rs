//! What the two templates of `C_GenerateKeyPair` ask for. A key's name is taken for good, so all
//! that cannot be honoured is refused before the server is called.

use cryptoki_sys::*;
use picnic_algorithms::{Algorithm, Prehash};
use x509_cert::der::Encode;
use x509_cert::der::asn1::{ObjectIdentifier, PrintableStringRef};

use crate::error::{Result, report};
use crate::objects::{Template, parameter_set, value_in};
use crate::rsa;
use crate::tokens::Token;

/// Each curve's OID, and the name that may stand for it. Ed25519 has GnuPG's OID as well.
const CURVES: [(Algorithm, &str, &str); 4] = [
    (Algorithm::EcdsaP256, "1.2.840.10045.3.1.7", "prime256v1"),
    (Algorithm::EcdsaP384, "1.3.132.0.34", "secp384r1"),
    (Algorithm::Ed25519, "1.3.101.112", "edwards25519"),
    (Algorithm::Ed25519, "1.3.6.1.4.1.11591.15.1", "edwards25519"),
];

pub struct KeyTemplate<'a> {
    pub algorithm: Algorithm,
    /// A key that can sign digests does, since most programs hash for themselves.
    pub prehash: Option<Prehash>,
    pub label: Option<&'a [u8]>,
    pub id: Option<&'a [u8]>,
    /// Whether the private key's template has `CKA_TOKEN`, which can only be true.
    pub asks_to_last: bool,
}

impl<'a> KeyTemplate<'a> {
    pub fn read(token: &Token, public: &'a Template, private: &'a Template) -> Result<Self> {
        for (class, template) in [(CKO_PUBLIC_KEY, public), (CKO_PRIVATE_KEY, private)] {
            for (kind, value) in template {
                check(token, class, *kind, value, private)?;
            }
        }
        // The two objects are one key on the server.
        let shared = |kind, name| {
            let mut values = (public.iter().chain(private))
                .filter(|(found, value)| *found == kind && !value.is_empty())
                .map(|(_, value)| &**value);
            let first = values.next();
            if values.any(|other| Some(other) != first) {
                let cause = format!("the templates give two values for {name}; give one");
                return Err(report(CKR_TEMPLATE_INCONSISTENT, cause));
            }
            Ok(first)
        };
        let required = |kind, name| {
            shared(kind, name)?
                .ok_or_else(|| report(CKR_TEMPLATE_INCOMPLETE, format!("a new key needs {name}")))
        };
        let (algorithm, prehash) = if token.key_type == CKK_RSA {
            let size = rsa::size(required(CKA_MODULUS_BITS, "CKA_MODULUS_BITS")?)?;
            let allowed = shared(CKA_ALLOWED_MECHANISMS, "CKA_ALLOWED_MECHANISMS")?;
            let scheme = rsa::Scheme::allowed_by(allowed)?;
            (Algorithm::Rsa(scheme.padding, size), Some(scheme.hash))
        } else if token.has_curves() {
            let curve = curve(token, required(CKA_EC_PARAMS, "CKA_EC_PARAMS")?)?;
            let prehash = (token.key_type == CKK_EC).then(|| Prehash::usual_for(curve));
            (curve, prehash)
        } else {
            (
                set(token, required(CKA_PARAMETER_SET, "CKA_PARAMETER_SET")?)?,
                None,
            )
        };
        Ok(Self {
            algorithm,
            prehash,
            label: shared(CKA_LABEL, "CKA_LABEL")?,
            id: shared(CKA_ID, "CKA_ID")?,
            asks_to_last: value_in(private, CKA_TOKEN).is_some(),
        })
    }
}

fn check(
    token: &Token,
    class: CK_OBJECT_CLASS,
    kind: CK_ATTRIBUTE_TYPE,
    value: &[u8],
    private: &Template,
) -> Result {
    let unless = |holds: bool, code, cause: &str| {
        if holds {
            Ok(())
        } else {
            Err(report(code, cause))
        }
    };
    let flag = || match value {
        [byte] => Ok(*byte != CK_FALSE),
        _ => Err(report(
            CKR_ATTRIBUTE_VALUE_INVALID,
            format!("attribute {kind:#x} is a CK_BBOOL, of one byte"),
        )),
    };
    let only = |wanted, cause| unless(flag()? == wanted, CKR_ATTRIBUTE_VALUE_INVALID, cause);
    let is_rsa = token.key_type == CKK_RSA;
    match kind {
        CKA_LABEL | CKA_ID => Ok(()),
        CKA_EC_PARAMS if token.has_curves() => Ok(()),
        CKA_MODULUS_BITS | CKA_ALLOWED_MECHANISMS if is_rsa => Ok(()),
        CKA_PUBLIC_EXPONENT if is_rsa => unless(
            rsa::is_usual_exponent(value),
            CKR_ATTRIBUTE_VALUE_INVALID,
            "CKA_PUBLIC_EXPONENT must be 65537",
        ),
        CKA_PARAMETER_SET if !token.has_curves() && !is_rsa => Ok(()),
        CKA_CLASS => unless(
            value == class.to_ne_bytes(),
            CKR_TEMPLATE_INCONSISTENT,
            "CKA_CLASS is not that of its template's key",
        ),
        CKA_KEY_TYPE => unless(
            value == token.key_type.to_ne_bytes(),
            CKR_TEMPLATE_INCONSISTENT,
            "CKA_KEY_TYPE is not that of this token's keys",
        ),
        CKA_TOKEN if class == CKO_PRIVATE_KEY => only(
            true,
            "a key on the server outlasts its session; set CKA_TOKEN to true",
        ),
        CKA_EXTRACTABLE => only(
            false,
            "no key can be extracted through PKCS#11; set CKA_EXTRACTABLE to false, or use \
             `picnic key create --exportable`",
        ),
        CKA_SENSITIVE if class == CKO_PRIVATE_KEY => only(
            true,
            "a private key cannot be read; set CKA_SENSITIVE to true",
        ),
        CKA_SIGN if class == CKO_PRIVATE_KEY => only(true, "every key signs; set CKA_SIGN to true"),
        CKA_ALWAYS_AUTHENTICATE => only(
            false,
            "no PIN is checked; set CKA_ALWAYS_AUTHENTICATE to false",
        ),
        CKA_TRUSTED => only(false, "no key is trusted; set CKA_TRUSTED to false"),
        // pkcs11-tool and python-pkcs11 ask for such uses by default, beside signing.
        CKA_DERIVE | CKA_DECRYPT | CKA_UNWRAP | CKA_DECAPSULATE | CKA_SIGN_RECOVER => unless(
            !flag()? || value_in(private, CKA_SIGN).is_some(),
            CKR_TEMPLATE_INCONSISTENT,
            "the server's keys only sign; ask for a key with CKA_SIGN",
        ),
        // None of these says what can be done with the private key on the server.
        CKA_TOKEN
        | CKA_SENSITIVE
        | CKA_SIGN
        | CKA_PRIVATE
        | CKA_MODIFIABLE
        | CKA_COPYABLE
        | CKA_DESTROYABLE
        | CKA_VERIFY
        | CKA_VERIFY_RECOVER
        | CKA_ENCRYPT
        | CKA_WRAP
        | CKA_ENCAPSULATE
        | CKA_WRAP_WITH_TRUSTED => flag().map(drop),
        CKA_ALLOWED_MECHANISMS => unless(
            token.mechanisms.iter().all(|mechanism| {
                let mut allowed = value.chunks(size_of::<CK_MECHANISM_TYPE>());
                allowed.any(|one| one == mechanism.to_ne_bytes())
            }),
            CKR_ATTRIBUTE_VALUE_INVALID,
            "a key has all of its token's mechanisms; leave out CKA_ALLOWED_MECHANISMS",
        ),
        CKA_SUBJECT | CKA_START_DATE | CKA_END_DATE => unless(
            value.is_empty(),
            CKR_ATTRIBUTE_VALUE_INVALID,
            "a key keeps no subject and no dates; leave them out",
        ),
        _ => Err(report(
            CKR_ATTRIBUTE_TYPE_INVALID,
            format!("a new key cannot be given attribute {kind:#x}; leave it out"),
        )),
    }
}

fn curve(token: &Token, parameters: &[u8]) -> Result<Algorithm> {
    let is_named = |&(algorithm, oid, name): &(Algorithm, &str, &str)| {
        let encodings = [
            ObjectIdentifier::new_unwrap(oid).to_der(),
            PrintableStringRef::new(name).and_then(|name| name.to_der()),
        ];
        token.holds(algorithm) && encodings.iter().flatten().any(|der| der == parameters)
    };
    let found = CURVES.into_iter().find(is_named);
    found.map(|(algorithm, ..)| algorithm).ok_or_else(|| {
        report(
            CKR_CURVE_NOT_SUPPORTED,
            "CKA_EC_PARAMS must name P-256 or P-384 in the token \"ecdsa\", or Ed25519 in the \
             token \"ed25519\"",
        )
    })
}

fn set(token: &Token, value: &[u8]) -> Result<Algorithm> {
    let sets = || {
        Algorithm::all()
            .filter(|&algorithm| token.holds(algorithm))
            .filter_map(|algorithm| Some((algorithm, parameter_set(algorithm)?)))
    };
    let Some((algorithm, _)) = sets().find(|(_, number)| value == number.to_ne_bytes()) else {
        let known: Vec<_> = sets()
            .filter(|(algorithm, _)| !algorithm.is_insecure())
            .map(|(algorithm, number)| format!("{number:#x} ({})", algorithm.name()))
            .collect();
        let cause = format!("CKA_PARAMETER_SET must be one of {}", known.join(", "));
        return Err(report(CKR_PARAMETER_SET_NOT_SUPPORTED, cause));
    };
    algorithm
        .require_secure()
        .map_err(|error| report(CKR_PARAMETER_SET_NOT_SUPPORTED, error))?;
    Ok(algorithm)
}
