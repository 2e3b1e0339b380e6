//! Random bytes almost never have the length that their challenge asks for, so an input can also
//! be a list of edits to a valid signature or proof.

/// By `mode`, returns `input` itself, `valid` with `input` added to its start, or `valid` with an
/// edit for each four bytes of `input`.
pub fn apply(valid: &[u8], mode: u8, input: &[u8]) -> Vec<u8> {
    let mut bytes = valid.to_vec();
    match mode % 4 {
        0 => return input.to_vec(),
        1 => bytes
            .iter_mut()
            .zip(input)
            .for_each(|(byte, change)| *byte ^= change),
        _ => {
            for &[a, b, c, change] in input.as_chunks().0 {
                let place = usize::from_le_bytes([a, b, c, 0, 0, 0, 0, 0]) % (bytes.len() + 1);
                match (bytes.get_mut(place), mode % 4 == 3, change) {
                    (Some(_), true, 0) => bytes.truncate(place),
                    (Some(_), true, 1) => _ = bytes.remove(place),
                    (None, ..) | (_, true, 2..=9) => bytes.insert(place, change),
                    (Some(byte), ..) => *byte ^= change,
                }
            }
        }
    }
    bytes
}
