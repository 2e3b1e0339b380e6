//! Lists, a page at a time.

use crate::error::ApiError;

const MAX_ITEMS: usize = 1000;
/// A filter that matches little must not hold the records for long.
const MAX_CANDIDATES: usize = 2000;
/// Well under the 4 MiB that gRPC clients take by default.
const MAX_BYTES: usize = 1 << 20;

/// Which page of a list a caller wants.
#[derive(Default)]
pub struct PageRequest {
    /// The most items to return. Zero means the server's limit of 1000.
    pub size: u32,
    /// The [`Page::next_token`] of the page before, or empty for the first.
    pub token: String,
}

/// Some items of a list. A page may be short, or empty, and still not be the last.
pub struct Page<Item> {
    /// The items, in order.
    pub items: Vec<Item>,
    /// What asks for the next page. It is empty after the last.
    pub next_token: String,
}

/// An item of a list.
pub(crate) trait Listed {
    /// Returns the length of the parts that callers can make long.
    fn text_bytes(&self) -> usize;
}

impl PageRequest {
    /// Returns the name after which the page starts.
    pub(crate) fn cursor(&self) -> Result<String, ApiError> {
        let name = hex::decode(&self.token)
            .ok()
            .and_then(|bytes| String::from_utf8(bytes).ok());
        // PostgreSQL's text cannot hold a zero byte.
        name.filter(|name| !name.contains('\0')).ok_or_else(|| {
            ApiError::invalid(
                "the page token is not one that the server gave; start again without one",
            )
        })
    }

    /// Fills the page with what `describe` makes of the first candidates, each of which is, or has,
    /// the name that sorts it. `describe` returns `None` to leave one out.
    pub(crate) fn fill<Candidate: AsRef<str>, Item: Listed>(
        &self,
        candidates: impl IntoIterator<Item = Candidate>,
        describe: impl Fn(Candidate) -> Result<Option<Item>, ApiError>,
    ) -> Result<Page<Item>, ApiError> {
        let size = match self.size {
            0 => MAX_ITEMS,
            size => MAX_ITEMS.min(size as usize),
        };
        let mut items = Vec::new();
        let mut bytes = 0;
        let mut cursor = String::new();
        for (seen, candidate) in candidates.into_iter().enumerate() {
            if items.len() == size || bytes > MAX_BYTES || seen == MAX_CANDIDATES {
                return Ok(Page {
                    items,
                    next_token: page_token(&cursor),
                });
            }
            candidate.as_ref().clone_into(&mut cursor);
            if let Some(item) = describe(candidate)? {
                bytes += item.text_bytes();
                items.push(item);
            }
        }
        Ok(Page {
            items,
            next_token: String::new(),
        })
    }
}

/// It is in hex, so that nobody comes to rely on what it holds.
pub(crate) fn page_token(cursor: &str) -> String {
    hex::encode(cursor)
}
