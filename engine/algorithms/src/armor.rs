//! PEM as people save it.

use zeroize::Zeroizing;

use crate::MAX_KEY_FILE_BYTES;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("it is over {MAX_KEY_FILE_BYTES} bytes")]
    TooLarge,
    #[error("it is text without a complete PEM block")]
    Incomplete,
    #[error("its PEM block is damaged: {0}")]
    Damaged(&'static str),
    #[error("it holds a {0:?} block")]
    WrongLabel(String),
    #[error("it holds more than one key")]
    Several,
}

/// Encodes bytes as a PEM block. Not a stable interface.
pub fn encode(label: &str, contents: &[u8]) -> String {
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    pem::encode_config(&pem::Pem::new(label, contents), config)
}

/// Returns the contents of the file's one block with `label`, or the whole file if it is not text.
/// Not a stable interface.
///
/// # Errors
/// Fails if the text has no such block, more than one, or a damaged one.
pub fn decode(file: &[u8], label: &str) -> Result<Zeroizing<Vec<u8>>, Problem> {
    if file.len() > MAX_KEY_FILE_BYTES {
        return Err(Problem::TooLarge);
    }
    let Some(blocks) = blocks(file)? else {
        return Ok(Zeroizing::new(file.to_vec()));
    };
    let first_label = blocks[0].0.clone();
    let mut wanted = blocks
        .into_iter()
        .filter(|(found, _)| found == label)
        .map(|block| block.1);
    match wanted.next() {
        Some(contents) if wanted.all(|other| other == contents) => Ok(contents),
        Some(_) => Err(Problem::Several),
        None => Err(Problem::WrongLabel(first_label)),
    }
}

/// Does as [`decode`] does, with the one of `labels` that the file has.
pub fn decode_any(file: &[u8], labels: &[&str]) -> Result<Zeroizing<Vec<u8>>, Problem> {
    let mut found = Err(Problem::Incomplete);
    for label in labels {
        found = match (found, decode(file, label)) {
            // A file that is not text is the same under every label.
            (Ok(first), Ok(second)) if first != second => return Err(Problem::Several),
            (Ok(first), Ok(_) | Err(Problem::WrongLabel(_))) => Ok(first),
            (_, Err(problem)) if !matches!(problem, Problem::WrongLabel(_)) => return Err(problem),
            (_, next) => next,
        };
    }
    found
}

/// A label, cut to a length that an error can show, and the contents.
pub type Block = (String, Zeroizing<Vec<u8>>);

/// Returns the file's PEM blocks, or `None` if it is not text. Not a stable interface.
///
/// # Errors
/// Fails if the text has no block, or a damaged one.
pub fn blocks(file: &[u8]) -> Result<Option<Vec<Block>>, Problem> {
    let is_text =
        |c: char| c != char::REPLACEMENT_CHARACTER && (!c.is_control() || c.is_whitespace());
    let text = text(file);
    if text
        .as_bytes()
        .windows(11)
        .any(|window| window.eq_ignore_ascii_case(b"-----BEGIN "))
    {
        unarmor(&text).map(Some)
    } else if !text.is_empty() && text.chars().all(is_text) {
        Err(Problem::Incomplete)
    } else {
        Ok(None)
    }
}

/// Returns the rest of the first line that starts with `name`. RFC 7468 allows any text around a
/// block. Not a stable interface.
pub fn note(file: &[u8], name: &str) -> Option<String> {
    let text = text(file);
    let mut lines = text
        .split(['\r', '\n'])
        .filter_map(|line| line.trim().split_at_checked(name.len()));
    let (_, rest) = lines.find(|(start, _)| start.eq_ignore_ascii_case(name))?;
    Some(rest.trim().to_owned())
}

/// Reads UTF-8, or the UTF-16 that Windows PowerShell's `>` writes. Not a stable interface.
pub fn text(bytes: &[u8]) -> Zeroizing<String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(
            &bytes
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(unit)
                .collect::<Vec<_>>(),
        )
    };
    Zeroizing::new(match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes)).into(),
    })
}

/// The two lines that OpenSSL's traditional encryption puts inside a block (RFC 1421).
fn is_encryption_header(line: &str) -> bool {
    line.split_once(':').is_some_and(|(name, _)| {
        name.eq_ignore_ascii_case("Proc-Type") || name.eq_ignore_ascii_case("DEK-Info")
    })
}

fn unarmor(text: &str) -> Result<Vec<Block>, Problem> {
    // The PEM parser would take the lines above a blank one for headers, and wants capitals.
    let mut tidy = Zeroizing::new(String::with_capacity(text.len() + 1));
    for line in text
        .split(['\r', '\n'])
        .map(str::trim)
        .filter(|line| !line.is_empty() && !is_encryption_header(line))
    {
        let start = tidy.len();
        tidy.extend([line, "\n"]);
        if line.starts_with("-----")
            && line.matches("-----").count() == 2
            && line.ends_with("-----")
        {
            tidy[start..].make_ascii_uppercase();
        }
    }
    let blocks = pem::parse_many(&*tidy).map_err(|error| {
        Problem::Damaged(if let pem::PemError::InvalidData(_) = error {
            "its body is not base64"
        } else {
            "its BEGIN and END lines do not match"
        })
    })?;
    // The parser passes over a last block that was cut short.
    let is_start = |line: &&str| line.starts_with("-----BEGIN ") && line.ends_with("-----");
    if blocks.is_empty() {
        return Err(Problem::Incomplete);
    } else if tidy.lines().filter(is_start).count() > blocks.len() {
        return Err(Problem::Damaged("its END line is missing"));
    }
    let read = |block: pem::Pem| {
        (
            block.tag().chars().take(40).collect(),
            block.into_contents().into(),
        )
    };
    Ok(blocks.into_iter().map(read).collect())
}
