//! The engine against libpicnic, with fresh keys.

use picnic_bindings::signature::Signer;
use picnic_bindings::{DynamicSigningKey, DynamicVerificationKey, RawVerifier};
use picnic_scheme::{Engine, ParameterSet, SigningKey, Tier, VerifyingKey, hazmat};

const LENGTHS: [usize; 5] = [0, 1, 32, 168, 5000];

fn engines() -> Vec<Engine> {
    Tier::ALL
        .iter()
        .filter_map(|&tier| Engine::new(tier).ok())
        .collect()
}

fn sets(prefix: &str) -> Vec<ParameterSet> {
    ParameterSet::all()
        .filter(|set| set.name().starts_with(prefix))
        .collect()
}

#[test]
fn each_side_verifies_the_others_zkb_signatures() {
    assert_eq!(sets("picnic-").len(), 9);
    for set in sets("picnic-") {
        for (engine, len) in engines()
            .iter()
            .flat_map(|engine| LENGTHS.map(|len| (engine, len)))
        {
            let message = vec![0x5a; len];
            let ours = SigningKey::generate(set).unwrap();
            let signature = engine.sign(&ours, &message).unwrap();
            let public = DynamicVerificationKey::try_from(ours.verifying_key().as_bytes()).unwrap();
            assert!(
                public.verify_raw(&message, signature.as_ref()).is_ok(),
                "{set}"
            );
            assert!(
                public.verify_raw(b"other", signature.as_ref()).is_err(),
                "{set}"
            );

            let (theirs, public) = picnic_bench::peer_keys(set).unwrap();
            let signature = theirs.sign(&message);
            let public = VerifyingKey::from_bytes(public.as_ref()).unwrap();
            assert_eq!(
                engine.verify(&public, &message, signature.as_ref()),
                Ok(()),
                "{set}"
            );
            let same = hazmat::sign_deterministic(engine, set, theirs.as_ref(), &message).unwrap();
            assert!(same.as_ref() == signature.as_ref(), "{set}");
        }
    }
}

#[test]
fn unrepaired_picnic3_matches_byte_for_byte_and_the_repair_does_not() {
    let sets = sets("picnic3");
    assert_eq!(sets.len(), 6);
    for (&repaired, &set) in sets[..3].iter().zip(&sets[3..]) {
        for (engine, len) in engines()
            .iter()
            .flat_map(|engine| LENGTHS.map(|len| (engine, len)))
        {
            let message = vec![0x5a; len];
            let key = SigningKey::generate(repaired).unwrap();
            let mut raw = key.to_bytes();
            raw[0] = set.identifier();
            let theirs = DynamicSigningKey::try_from(&raw[..]).unwrap();
            let ours = hazmat::sign_deterministic(engine, set, &raw, &message).unwrap();
            assert!(
                ours.as_ref() == theirs.sign(&message).as_ref(),
                "{set} on {}",
                engine.tier()
            );

            let public = DynamicVerificationKey::try_from(&theirs).unwrap();
            assert!(
                public
                    .verify_raw(&message, engine.sign(&key, &message).unwrap().as_ref())
                    .is_err()
            );
        }
    }
}
