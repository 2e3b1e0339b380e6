//! A bound on how many of one thing are in progress at once.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, PoisonError};

/// How many places are taken under each name. It holds only the names that have any.
#[derive(Clone, Default)]
pub(super) struct Places(Arc<Mutex<HashMap<String, usize>>>);

/// One place, until this is dropped.
pub struct Place {
    places: Places,
    name: String,
}

impl Places {
    /// Takes a place, unless `name` has `most` already.
    pub fn take(&self, name: String, most: usize) -> Option<Place> {
        let mut taken = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if taken.get(&name).is_some_and(|&count| count >= most) {
            return None;
        }
        *taken.entry(name.clone()).or_default() += 1;
        let places = self.clone();
        Some(Place { places, name })
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut taken = self.places.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Entry::Occupied(mut count) = taken.entry(std::mem::take(&mut self.name)) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}
