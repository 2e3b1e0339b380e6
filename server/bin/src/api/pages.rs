//! Lists, a page at a time.

use prost::Message;

use crate::error::ApiError;

const MAX_ITEMS: usize = 1000;
/// A filter that matches little must not hold the records for long.
const MAX_CANDIDATES: usize = 2000;
/// Well under the 4 MiB that clients take by default.
const MAX_BYTES: usize = 1 << 20;

/// The name after which a page starts. It is in hex, so that nobody comes to rely on that.
pub fn after(token: &str) -> Result<String, ApiError> {
    let name = hex::decode(token).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    // PostgreSQL's text cannot hold a zero byte.
    name.filter(|name| !name.contains('\0')).ok_or_else(|| {
        ApiError::invalid("the page token is not one that the server gave; start again without one")
    })
}

pub fn token(last: &str) -> String {
    hex::encode(last)
}

/// The items that `describe` gives for the first of `candidates`, and the next page's token. A
/// candidate is, or has, the name that sorts it.
pub fn fill<Candidate: AsRef<str> + Copy, Item: Message>(
    size: u32,
    candidates: impl Iterator<Item = Candidate>,
    describe: impl Fn(Candidate) -> Result<Option<Item>, ApiError>,
) -> Result<(Vec<Item>, String), ApiError> {
    let size = if size == 0 { MAX_ITEMS } else { MAX_ITEMS.min(size as usize) };
    let (mut items, mut bytes, mut last) = (Vec::new(), 0, None::<Candidate>);
    for (seen, candidate) in candidates.enumerate() {
        let is_full = items.len() == size || bytes > MAX_BYTES || seen == MAX_CANDIDATES;
        if let Some(last) = last.replace(candidate).filter(|_| is_full) {
            return Ok((items, token(last.as_ref())));
        }
        if let Some(item) = describe(candidate)? {
            bytes += item.encoded_len();
            items.push(item);
        }
    }
    Ok((items, String::new()))
}
