//! Clearing secrets at the speed of `memset`, where `zeroize` writes an element at a time.

use std::ops::{Deref, DerefMut};

/// Deeper than any kernel's stack. A prover of circuits goes deepest, with about 40 KiB in the
/// widest lanes. Arrays that grow with the job are on the heap.
const STACK_BYTES: usize = 64 * 1024;

/// A heap array of fixed length that is overwritten when dropped.
pub struct Wiped<T: Copy> {
    items: Box<[T]>,
    blank: T,
}

impl<T: Copy> Wiped<T> {
    /// `len` copies of `blank`, which is also what dropping writes.
    pub fn new(blank: T, len: usize) -> Self {
        Self {
            items: vec![blank; len].into_boxed_slice(),
            blank,
        }
    }
}

impl Wiped<u8> {
    /// A copy of `bytes`.
    pub fn copy_of(bytes: &[u8]) -> Self {
        Self {
            items: bytes.into(),
            blank: 0,
        }
    }
}

impl<T: Copy> Deref for Wiped<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T: Copy> DerefMut for Wiped<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}

impl<T: Copy> Drop for Wiped<T> {
    fn drop(&mut self) {
        self.items.fill(self.blank);
        zeroize::optimization_barrier(&*self.items);
    }
}

/// Overwrites the stack below the caller, where the compiler spilled what a kernel worked on.
pub(crate) fn stack() {
    zeroize::zeroize_stack::<STACK_BYTES>();
}
