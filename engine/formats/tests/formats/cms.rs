//! CMS messages, and what others may do to them.

use ::cms::cert::CertificateChoices;
use ::cms::content_info::ContentInfo;
use ::cms::signed_data::{CertificateSet, SignedData, SignerInfo};
use const_oid::db::rfc5911::*;
use const_oid::db::rfc5912::*;
use der::asn1::OctetString;
use der::{Any, Decode, Encode};
use picnic_algorithms::{Algorithm, pem_encode};
use picnic_x509::{Digest, Profile};

use super::*;

/// Changes a message through the library's own structures.
fn edit(message: &[u8], change: impl FnOnce(&mut SignedData, &mut SignerInfo)) -> Vec<u8> {
    let mut outer = ContentInfo::from_der(message).unwrap();
    let mut data: SignedData = outer.content.decode_as().unwrap();
    let mut signer = std::mem::take(&mut data.signer_infos.0)
        .into_vec()
        .remove(0);
    change(&mut data, &mut signer);
    data.signer_infos.0.insert(signer).unwrap();
    outer.content = Any::encode_from(&data).unwrap();
    outer.to_der().unwrap()
}

/// Changes the attributes, and signs them again.
fn with_attributes(
    party: &Party,
    change: impl FnOnce(&mut Vec<x509_cert::attr::Attribute>),
) -> Vec<u8> {
    edit(&party.cms(), |_, signer| {
        let mut all = signer.signed_attrs.take().unwrap().into_vec();
        change(&mut all);
        let all = signer.signed_attrs.insert(all.try_into().unwrap());
        signer.signature = OctetString::new(party.sign(&all.to_der().unwrap())).unwrap();
    })
}

#[test]
fn every_algorithm_signs_a_file_and_no_other() {
    for algorithm in Algorithm::all().filter(|algorithm| !algorithm.is_insecure()) {
        let party = Party::signer(algorithm.name());
        let message = party.cms();
        assert_eq!(party.verify(&message, FILE).unwrap(), "CN=Signer");
        assert_refused(
            party.verify(&message, b"version 1.1\n"),
            "not the one that was signed",
        );
    }
}

#[test]
fn no_bit_of_a_message_can_be_changed() {
    let party = Party::signer("ed25519");
    let message = party.cms();
    let still_verifies = |bit: &usize| {
        let mut changed = message.clone();
        changed[bit / 8] ^= 1 << (bit % 8);
        party.verify(&changed, FILE).is_ok()
    };
    let unnoticed = (0..8 * message.len()).filter(still_verifies);
    let shown =
        unnoticed.map(|bit| format!("bit {} of {:02x?}", bit % 8, &message[bit / 8..][..4]));
    assert_eq!(shown.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn an_identifier_must_be_the_signed_one_and_that_of_the_key() {
    let party = Party::signer("ecdsa-p256");
    let named =
        |message: &[u8], oid| edit(message, |_, signer| signer.signature_algorithm.oid = oid);
    assert_refused(
        party.verify(&named(&party.cms(), ID_EC_PUBLIC_KEY), FILE),
        "other algorithms",
    );

    // As other signers write it.
    let unprotected = with_attributes(&party, |all| {
        all.retain(|one| [ID_CONTENT_TYPE, ID_MESSAGE_DIGEST].contains(&one.oid))
    });
    party
        .verify(&named(&unprotected, ID_EC_PUBLIC_KEY), FILE)
        .unwrap();
    assert_refused(
        party.verify(&named(&unprotected, ECDSA_WITH_SHA_384), FILE),
        "does not go with",
    );
    for oid in [
        RSA_ENCRYPTION,
        ID_ALG_NO_SIGNATURE,
        Algorithm::Ed25519.key_oid(),
        Digest::Sha256.oid(),
    ] {
        assert_refused(
            party.verify(&named(&unprotected, oid), FILE),
            "is not one of this ecdsa-p256 key",
        );
    }
}

#[test]
fn the_attributes_must_say_once_what_was_signed() {
    let party = Party::signer("ed25519");
    let without = |oid| with_attributes(&party, |all| all.retain(|one| one.oid != oid));
    assert_refused(
        party.verify(&without(ID_MESSAGE_DIGEST), FILE),
        "lack the file's digest",
    );
    assert_refused(
        party.verify(&without(ID_CONTENT_TYPE), FILE),
        "do not say that a file",
    );
    let twice = with_attributes(&party, |all| {
        let other = Any::encode_from(&OctetString::new([0; 64]).unwrap()).unwrap();
        let digest = all
            .iter_mut()
            .find(|one| one.oid == ID_MESSAGE_DIGEST)
            .unwrap();
        digest.values.insert(other).unwrap();
    });
    assert_refused(party.verify(&twice, FILE), "just one message digest");
}

#[test]
fn stripped_attributes_do_not_pass_for_a_signed_file() {
    let party = Party::signer("ml-dsa-44");
    let mut attributes = Vec::new();
    let stripped = edit(&party.cms(), |_, signer| {
        attributes = signer.signed_attrs.take().unwrap().to_der().unwrap()
    });
    assert_refused(
        party.verify(&stripped, &attributes),
        "attributes of another message",
    );
    assert_refused(
        party.verify_with_key(&stripped, &attributes),
        "attributes of another message",
    );
}

#[test]
fn a_signature_that_was_made_for_something_else_signs_no_file() {
    let bare = |party: &Party| {
        edit(&party.cms(), |_, signer| {
            signer.signed_attrs = None;
            signer.signature = OctetString::new(party.sign(FILE)).unwrap();
        })
    };
    let (leaf, ca, picnic) = (
        Party::signer("ed25519"),
        Party::root(),
        Party::signer("picnic3-l1-ds"),
    );
    leaf.verify(&bare(&leaf), FILE).unwrap();
    ca.verify(&ca.cms(), FILE).unwrap();
    assert_refused(ca.verify(&bare(&ca), FILE), "the signer is a CA");
    assert_refused(
        picnic.verify_with_key(&bare(&picnic), FILE),
        "must have signed attributes",
    );
}

#[test]
fn nested_mail_is_not_followed() {
    let nested = "Content-Type: message/rfc822\n\n".repeat(80_000);
    assert!(Message::read(nested.as_bytes()).unwrap().is_none());
}

#[test]
fn a_copy_in_the_message_must_be_the_file() {
    let party = Party::signer("ed25519");
    let holding = |copy: &[u8]| {
        let copy = Any::encode_from(&OctetString::new(copy).unwrap()).unwrap();
        edit(&party.cms(), |data, _| {
            data.encap_content_info.econtent = Some(copy)
        })
    };
    party.verify(&holding(FILE), FILE).unwrap();
    assert_refused(party.verify(&holding(b"other"), FILE), "holds another file");
}

#[test]
fn another_certificate_of_the_same_key_cannot_take_the_credit() {
    let root = Party::root();
    let key = new_key("ed25519");
    let [own, other] = ["CN=Own", "CN=Other"].map(|name| root.issues(name, key.clone(), |_| ()));
    let mut stolen = None;
    edit(&other.cms(), |data, signer| {
        stolen = Some((data.certificates.clone(), signer.sid.clone()))
    });
    let swapped = edit(&own.cms(), |data, signer| {
        (data.certificates, signer.sid) = stolen.unwrap()
    });
    assert_refused(own.verify(&swapped, FILE), "has been changed");
}

#[test]
fn every_signer_must_pass() {
    let (party, stranger) = (Party::signer("ed25519"), Party::signer("ed25519"));
    let both = edit(&party.cms(), |ours, _| {
        edit(&stranger.cms(), |theirs, signer| {
            ours.signer_infos.0.insert(signer.clone()).unwrap();
            let certificates = theirs.certificates.clone().unwrap().0.into_vec();
            ours.certificates
                .as_mut()
                .unwrap()
                .0
                .extend(certificates)
                .unwrap();
        });
    });
    assert_refused(party.verify(&both, FILE), "not among the trusted");
    party.verify_with_key(&both, FILE).unwrap();
}

#[test]
fn one_purpose_for_files_must_hold_along_the_path() {
    let purposes = |names: &str| Some(names.split(' ').map(|name| name.parse().unwrap()).collect());
    let signer = |above: &str, own: &str| {
        let issuing = Party::root().issues("CN=Issuing", new_key("ed25519"), |ca| {
            ca.purposes = purposes(above)
        });
        issuing.issues("CN=Signer", new_key("ed25519"), |leaf| {
            *leaf = Extensions {
                purposes: purposes(own),
                ..Extensions::default()
            }
        })
    };
    for (above, own, passes) in [
        ("any", "code-signing", true),
        ("email-protection", "code-signing email-protection", true),
        ("any", "server-auth client-auth", false),
        ("server-auth", "code-signing", false),
        ("email-protection", "code-signing", false),
    ] {
        let party = signer(above, own);
        match party.verify(&party.cms(), FILE) {
            result if passes => drop(result.unwrap()),
            result => assert_refused(result, "extended key usage"),
        }
    }

    let profile: Profile = "days = 1\nkey_usage = [\"key-agreement\"]".parse().unwrap();
    let party = Party::root().issues("CN=Signer", new_key("ecdsa-p256"), |leaf| {
        let request = picnic_x509::IssuanceRequest {
            subject: "CN=Signer".parse().unwrap(),
            key: (&new_key("ecdsa-p256").public_key()).into(),
            extensions: Extensions::default(),
            days: None,
        };
        *leaf = profile.apply(request).unwrap().extensions;
    });
    assert_refused(
        party.verify(&party.cms(), FILE),
        "does not let it sign files",
    );
}

#[test]
fn pem_as_people_save_it_is_the_same_message() {
    let party = Party::signer("ed25519");
    let der = party.cms();
    let pem = pem_encode("CMS", &der);
    let utf16 = format!("\u{feff}{pem}");
    for file in [
        [&der[..], b"\r\n"].concat(),
        pem.replace("CMS", "pkcs7").into(),
        format!(
            "\u{feff}Signature:\r\n{}\r\nRegards",
            pem.replace('\n', "\r\n")
        )
        .into(),
        format!("{}{pem}", pem_encode("CERTIFICATE", party.chain[0].der())).into(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        party.verify(&file, FILE).unwrap();
    }
    assert_refused(
        party.verify(&[&der[..], b"x"].concat(), FILE),
        "other bytes follow",
    );
    let two = pem + &pem_encode("CMS", &Party::signer("ed25519").cms());
    assert_refused(party.verify(two.as_bytes(), FILE), "several");
}

/// The same values, in one of the ways that only BER allows.
fn as_ber(mut der: &[u8], is_indefinite: bool) -> Vec<u8> {
    let wrap = |tag: u8, contents: &[u8]| match is_indefinite && tag & 0x20 != 0 {
        true => [&[tag, 0x80], contents, &[0, 0]].concat(),
        false => [
            &[tag, 0x84],
            &(contents.len() as u32).to_be_bytes()[..],
            contents,
        ]
        .concat(),
    };
    let mut ber = Vec::new();
    while let [tag, ..] = *der {
        let value;
        (value, der) = der::AnyRef::from_der_partial(der).unwrap();
        ber.extend(match tag {
            0x04 => {
                let pieces: Vec<_> = value
                    .value()
                    .chunks(7)
                    .map(|piece| wrap(4, piece))
                    .collect();
                wrap(0x24, &wrap(0x24, &pieces.concat()))
            }
            _ if tag & 0x20 != 0 => wrap(tag, &as_ber(value.value(), is_indefinite)),
            _ => wrap(tag, value.value()),
        });
    }
    ber
}

#[test]
fn ber_is_the_same_message() {
    let party = Party::signer("ecdsa-p256");
    for is_indefinite in [false, true] {
        let ber = as_ber(&party.cms(), is_indefinite);
        party.verify(&ber, FILE).unwrap();
        assert_refused(party.verify(&ber, b"other"), "not the one that was signed");
    }
}

#[test]
fn a_message_past_a_limit_is_refused() {
    let party = Party::signer("ed25519");
    let crowded = edit(&party.cms(), |data, signer| {
        for number in 0..8 {
            let signature = OctetString::new([number]).unwrap();
            data.signer_infos
                .0
                .insert(SignerInfo {
                    signature,
                    ..signer.clone()
                })
                .unwrap();
        }
    });
    assert_refused(party.verify(&crowded, FILE), "over 8 signers");

    let certificate = |_| CertificateChoices::from_der(Party::root().chain[0].der()).unwrap();
    let many = CertificateSet::try_from((0..65).map(certificate).collect::<Vec<_>>()).unwrap();
    let long = edit(&party.cms(), |data, _| data.certificates = Some(many));
    assert_refused(party.verify(&long, FILE), "over 64 certificates");

    let start = [&[0x30, 0x80][..], &ID_SIGNED_DATA.to_der().unwrap()].concat();
    for (levels, cause) in [(41, "40 levels"), (1_000_000, "damaged")] {
        let deep = [
            &start[..],
            &[0xa0, 0x80].repeat(levels),
            &[0; 2].repeat(levels + 1),
        ]
        .concat();
        assert_refused(party.verify(&deep, FILE), cause);
    }
    assert_refused(Message::read(&vec![0; MAX_MESSAGE_BYTES + 1]), "is over");
}

#[test]
fn a_signer_needs_its_own_certificate_and_sends_no_root() {
    let party = Party::signer("ed25519");
    let public = party.key.public_key();
    assert_refused(
        CmsSigner::new(&public, None, party.chain[1..].to_vec()),
        "no certificate",
    );
    let prehash = Some("sha512".parse().unwrap());
    assert_refused(
        CmsSigner::new(&public, prehash, party.chain.clone()),
        "with this prehash",
    );

    let mut reversed = party.clone();
    reversed.chain.reverse();
    assert_eq!(reversed.cms(), party.cms());
    assert_eq!(open(&party.cms(), FILE).unwrap().0.certificates().len(), 2);
}
