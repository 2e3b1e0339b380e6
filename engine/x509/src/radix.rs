//! Whole numbers of any size, as digits with the most significant first. Callers bound the length,
//! since the work grows with its square.

/// Writes a number in another base, of up to 256. The result has at least one digit, and no zero
/// before others.
pub(crate) fn convert(digits: &[u8], from: u32, to: u32) -> Vec<u8> {
    let mut reversed = vec![0];
    for &digit in digits {
        let mut carry = u32::from(digit);
        for place in &mut reversed {
            carry += u32::from(*place) * from;
            *place = (carry % to) as u8;
            carry /= to;
        }
        while carry > 0 {
            reversed.push((carry % to) as u8);
            carry /= to;
        }
    }
    reversed.reverse();
    reversed
}

/// Returns the digits in `base` of a decimal number, or `None` if the text is not one.
pub(crate) fn from_decimal(text: &str, base: u32) -> Option<Vec<u8>> {
    let digits = text.chars().map(|c| Some(c.to_digit(10)? as u8));
    let digits: Vec<_> = digits.collect::<Option<_>>()?;
    (!digits.is_empty()).then(|| convert(&digits, 10, base))
}

pub(crate) fn to_decimal(digits: &[u8], base: u32) -> String {
    let decimal = convert(digits, base, 10).into_iter();
    decimal.map(|digit| char::from(b'0' + digit)).collect()
}
