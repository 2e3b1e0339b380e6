//! Text without the differences that comparing ignores (RFC 4518, section 2).

use icu_normalizer::ComposingNormalizerBorrowed;

/// Returns it in NFKC and one letter case, with single spaces and no invisible characters.
pub(crate) fn fold(text: &str) -> String {
    let visible: String = text.chars().filter(|&c| !is_ignored(c)).collect();
    let folded = if visible.is_ascii() {
        visible.to_ascii_lowercase()
    } else {
        // Each step can undo the other: NFKC makes capitals of `™`, and `ǰ` folds to two characters.
        let nfkc = ComposingNormalizerBorrowed::new_nfkc();
        let caseless = fold_case(&nfkc.normalize(&visible));
        nfkc.normalize(&caseless).into_owned()
    };
    folded.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Going through the capitals joins `ß` with `ss`, and `ς` with `σ`.
fn fold_case(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    for c in text.chars().flat_map(char::to_lowercase) {
        match c {
            // It shares a capital with `i`, but is another letter.
            'ı' => folded.push(c),
            _ => folded.extend(c.to_uppercase().flat_map(char::to_lowercase)),
        }
    }
    folded
}

/// What section 2.2 maps to nothing.
fn is_ignored(c: char) -> bool {
    c.is_control() && !c.is_whitespace()
        || matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{6dd}' | '\u{70f}' | '\u{1806}' | '\u{180b}'..='\u{180e}'
            | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2063}'
            | '\u{206a}'..='\u{206f}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}'
            | '\u{fff9}'..='\u{fffc}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0001}'
            | '\u{e0020}'..='\u{e007f}')
}
