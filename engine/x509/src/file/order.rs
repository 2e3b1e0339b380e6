//! The order of certificates that came as a set.

use std::collections::{HashMap, HashSet};

use der::asn1::AnyRef;
use der::{Decode, Tagged};

use super::Kind;

/// The contents of a certificate's two names.
#[derive(Clone, Copy, Default)]
struct Names<'a> {
    issuer: &'a [u8],
    subject: &'a [u8],
}

impl Kind {
    /// Puts first a certificate that has issued none of the others, and after each its issuer's.
    ///
    /// The first certificate of a file is taken for the one that it is about, but PKCS#7 and
    /// PKCS#12 have no order. Nothing is checked here, and nothing is dropped.
    pub fn in_chain_order(mut certificates: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        let all = certificates
            .iter()
            .map(|der| names(der).unwrap_or_default());
        let all: Vec<_> = all.collect();
        let issued = all.iter().filter(|one| one.issuer != one.subject);
        let issuers: HashSet<_> = issued.map(|one| one.issuer).collect();
        let places = all.iter().enumerate().rev();
        let by_subject: HashMap<_, _> = places.map(|(place, one)| (one.subject, place)).collect();

        let mut starts: Vec<_> = (0..all.len()).collect();
        starts.sort_by_key(|&place| {
            let Names { issuer, subject } = all[place];
            (issuers.contains(subject), issuer == subject)
        });
        let mut order = Vec::new();
        let mut is_placed = vec![false; all.len()];
        for start in starts {
            let mut next = Some(start);
            while let Some(place) = next.filter(|&place| !is_placed[place]) {
                is_placed[place] = true;
                order.push(place);
                next = by_subject.get(all[place].issuer).copied();
            }
        }
        let take = |place: usize| std::mem::take(&mut certificates[place]);
        order.into_iter().map(take).collect()
    }
}

fn names(certificate: &[u8]) -> Option<Names<'_>> {
    let body = *Vec::<AnyRef>::from_der(certificate).ok()?.first()?;
    let fields: Vec<AnyRef> = body.decode_as().ok()?;
    let version = usize::from(fields.first()?.tag().is_context_specific());
    let [_serial, _algorithm, issuer, _validity, subject, ..] = fields[version..] else {
        return None;
    };
    Some(Names {
        issuer: issuer.value(),
        subject: subject.value(),
    })
}
