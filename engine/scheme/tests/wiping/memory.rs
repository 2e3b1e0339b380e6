//! Searches the memory of the whole process for secrets.

use std::collections::HashSet;
use std::fs::File;
use std::os::unix::fs::FileExt;

/// Every aligned word of writable memory, inverted so that a later search does not find this one.
pub struct Snapshot(Vec<u64>);

impl Snapshot {
    pub fn take() -> Self {
        let memory = File::open("/proc/self/mem").unwrap();
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        // Too large for the allocator to reuse freed memory, which may be what holds a secret.
        let mut words = Vec::with_capacity(64 << 20);
        for line in maps.lines().filter(|line| line.contains(" rw-p ")) {
            let (start, end) = line.split(' ').next().unwrap().split_once('-').unwrap();
            let [start, end] = [start, end].map(|hex| u64::from_str_radix(hex, 16).unwrap());
            let mut page = [0; 4096];
            for address in (start..end).step_by(page.len()) {
                if memory.read_exact_at(&mut page, address).is_ok() {
                    let nonzero = page.as_chunks().0.iter().filter(|word| **word != [0; 8]);
                    words.extend(nonzero.map(|word| !u64::from_le_bytes(*word)));
                }
            }
        }
        Self(words)
    }

    /// Counts the words that are eight bytes in a row of one of `secrets`, in either byte order,
    /// and are not part of what was `published`.
    pub fn count(&self, secrets: &[&[u8]], published: &[u8]) -> usize {
        let published: HashSet<_> = published.windows(8).collect();
        let words: HashSet<_> = (secrets.iter().flat_map(|secret| secret.windows(8)))
            .filter(|word| !published.contains(word))
            .map(|word| u64::from_le_bytes(word.try_into().unwrap()))
            .collect();
        let is_secret = |word: u64| words.contains(&word) || words.contains(&word.swap_bytes());
        self.0.iter().filter(|&&word| is_secret(!word)).count()
    }
}

/// Runs `work` on a thread that then sleeps for good, so that no later call overwrites its stack.
pub fn on_parked_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        sender.send(work()).unwrap();
        drop(sender);
        loop {
            std::thread::park();
        }
    });
    receiver.recv().unwrap()
}
