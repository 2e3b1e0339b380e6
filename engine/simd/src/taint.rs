//! Marks for the constant-time check, which has Valgrind treat secrets as undefined memory and so
//! report any branch or address that depends on them.
//!
//! The marks are always compiled, so the check runs the code that ships. Outside Valgrind each is
//! a few instructions that do nothing.

/// Memcheck's requests `MAKE_MEM_UNDEFINED` and `MAKE_MEM_DEFINED`.
const UNDEFINED: usize = 0x4d43_0001;
const DEFINED: usize = 0x4d43_0002;

/// Marks bytes as secret.
pub fn secret(bytes: &mut [u8]) {
    request(UNDEFINED, bytes);
}

/// Marks bytes that were computed from secrets as public from here on.
pub fn public(bytes: &mut [u8]) {
    request(DEFINED, bytes);
}

/// Whether `word` is zero. The answer is public, and the word is not.
pub fn reveal_is_zero(word: u64) -> bool {
    let mut is_set = [((word | word.wrapping_neg()) >> 63) as u8];
    public(&mut is_set);
    is_set == [0]
}

fn request(code: usize, bytes: &mut [u8]) {
    let start = bytes.as_mut_ptr().expose_provenance();
    send(&[code, start, bytes.len(), 0, 0, 0]);
}

#[cfg(target_arch = "x86_64")]
fn send(arguments: &[usize; 6]) {
    // SAFETY: the rotations add up to 128 bits and the exchange is of a register with itself, so
    // nothing changes but the flags. Valgrind spots the sequence, reads `arguments` and sets rdx.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") arguments.as_ptr(),
            inout("rdx") 0usize => _,
            options(nostack),
        );
    }
}

#[cfg(target_arch = "aarch64")]
fn send(arguments: &[usize; 6]) {
    // SAFETY: the rotations add up to 128 bits and the OR is of a register with itself, so nothing
    // changes. Valgrind spots the sequence, reads `arguments` and sets x3.
    unsafe {
        std::arch::asm!(
            "ror x12, x12, #3", "ror x12, x12, #13", "ror x12, x12, #51", "ror x12, x12, #61",
            "orr x10, x10, x10",
            in("x4") arguments.as_ptr(),
            inout("x3") 0usize => _,
            options(nostack),
        );
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn send(_: &[usize; 6]) {}
