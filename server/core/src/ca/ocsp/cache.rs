//! The answers that were asked for most recently, in bounded memory.

use std::sync::Arc;

use hashlink::LruCache;

use super::answer::OcspAnswer;
use super::question::Subject;

/// About what an entry takes beside its response.
const ENTRY_BYTES: usize = 600;

pub(super) struct Cache {
    answers: LruCache<Subject, Arc<OcspAnswer>>,
    bytes: usize,
    max_bytes: usize,
}

impl Cache {
    pub fn new(max_bytes: usize) -> Self {
        Self {
            answers: LruCache::new_unbounded(),
            bytes: 0,
            max_bytes,
        }
    }

    /// The answer may be out of date.
    pub fn get(&mut self, subject: &Subject) -> Option<Arc<OcspAnswer>> {
        self.answers.get(subject).cloned()
    }

    pub fn insert(&mut self, subject: Subject, answer: Arc<OcspAnswer>) {
        self.bytes += size(&answer);
        if let Some(replaced) = self.answers.insert(subject, answer) {
            self.bytes -= size(&replaced);
        }
        while self.bytes > self.max_bytes
            && let Some((_, evicted)) = self.answers.remove_lru()
        {
            self.bytes -= size(&evicted);
        }
    }
}

fn size(answer: &OcspAnswer) -> usize {
    ENTRY_BYTES + answer.der.len()
}
