//! Shamir shares of a seal, as people keep them.

const SHARE_PREFIX: &str = "picnic-share-";

/// Finds the shares in a text, whatever is written around them.
pub fn find_shares(text: &str) -> Vec<&str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"-:".contains(c));
    let start = |word: &str| {
        word.as_bytes()
            .windows(SHARE_PREFIX.len())
            .position(|window| window.eq_ignore_ascii_case(SHARE_PREFIX.as_bytes()))
    };
    words
        .filter_map(|word| Some(&word[start(word)?..]))
        .collect()
}
