//! The parsers of login, for the fuzz target and the property tests.

use jiff::Timestamp;

use super::claims::{check_pattern, matches};
use super::key_set::KeySet;
use super::token::Token;

/// Reads the first line of `bytes` as a token and as a pattern, and the rest as a key set and as a
/// claim. None may panic.
pub fn parse_all(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
    let keys = KeySet::read(rest.as_bytes());
    if let Ok(keys) = &keys {
        assert!(KeySet::read(keys.to_json().as_bytes()).is_ok());
    }
    if let Ok(token) = Token::read(first) {
        drop((
            token.check_time(Timestamp::UNIX_EPOCH),
            token.claims.telling(),
            token.claims.texts(rest),
        ));
        drop(keys.map(|keys| keys.verifies(&token)));
    }
    drop((check_pattern("sub", first), matches(first, rest)));
    assert!(matches(first, &first.replace('*', rest)));
}
