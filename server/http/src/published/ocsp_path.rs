//! The paths `BASE/NAME.ocsp` and `BASE/NAME.ocsp/REQUEST` (RFC 6960, appendix A.1).

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use percent_encoding::percent_decode_str;
use picnic_core::KeyName;

/// A path that leads to a CA's responder.
pub struct OcspPath<'a> {
    pub ca: KeyName,
    encoded_request: &'a str,
}

impl<'a> OcspPath<'a> {
    pub fn parse(path: &'a str) -> Option<Self> {
        // Both the base and the request may have slashes, but base64 has no dot.
        let (before, after) = path.rsplit_once('.')?;
        let rest = after.strip_prefix("ocsp")?;
        if !(rest.is_empty() || rest.starts_with('/')) {
            return None;
        }
        Some(Self {
            ca: KeyName::new(before.rsplit('/').next()?).ok()?,
            // Some clients double the slash. A request's own first letter is always `M`.
            encoded_request: rest.trim_start_matches('/'),
        })
    }

    /// Returns the DER of the request, or `None` if the path does not end in base64.
    pub fn request(&self) -> Option<Vec<u8>> {
        let text: Vec<u8> = percent_decode_str(self.encoded_request)
            .map(|letter| match letter {
                // A proxy may have taken a plus for a space, and some clients use base64url.
                b' ' | b'-' => b'+',
                b'_' => b'/',
                other => other,
            })
            .collect();
        let unpadded = text.strip_suffix(b"==").or(text.strip_suffix(b"="));
        let unpadded = unpadded.unwrap_or(&text);
        BASE64_STANDARD_NO_PAD.decode(unpadded).ok()
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn other_paths_are_not_taken_for_a_responder() {
        for path in ["/", "/.ocsp", "/a.ocspx", "/a.ocsp.crl", "/a.ocsp/b.crl"] {
            assert!(OcspPath::parse(path).is_none(), "{path}");
        }
        for path in ["/a.ocsp/M", "/a.ocsp/MA%", "/a.ocsp/MA=A", "/a.ocsp/%ff"] {
            assert_eq!(OcspPath::parse(path).unwrap().request(), None, "{path}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(6960),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_request_is_found_however_it_is_written(
            base in prop::sample::select(vec!["", "/pki/v1.2", "/other.ocsp"]),
            name in prop::sample::select(vec!["root", "a.b", "a.ocsp"]),
            content in prop::collection::vec(prop_oneof![Just(0xff), any::<u8>()], 0..90),
        ) {
            let request = [vec![0x30], content].concat();
            let plain = BASE64_STANDARD.encode(&request);
            for text in [
                utf8_percent_encode(&plain, NON_ALPHANUMERIC).to_string(),
                BASE64_URL_SAFE_NO_PAD.encode(&request),
                plain.replace('+', "%20"),
                format!("/{plain}"),
                plain,
            ] {
                let path = format!("{base}/{name}.ocsp/{text}");
                let path = OcspPath::parse(&path).unwrap();
                prop_assert_eq!(path.ca.as_str(), name);
                prop_assert_eq!(path.request(), Some(request.clone()));
            }
        }
    }
}
