//! `numeric` in binary: four 16-bit fields (count, weight, sign, scale), then digits in base 10,000.

const NEGATIVE: u16 = 0x4000;
const SPECIAL: [(u16, &str); 3] = [(0xC000, "NaN"), (0xD000, "Infinity"), (0xF000, "-Infinity")];

pub fn decode(bytes: &[u8]) -> Option<String> {
    let ([_, weight, sign, scale, groups @ ..], []) = bytes.as_chunks::<2>() else { return None };
    let (weight, sign) = (isize::from(i16::from_be_bytes(*weight)), u16::from_be_bytes(*sign));
    let scale = usize::from(u16::from_be_bytes(*scale));
    if let Some((_, name)) = SPECIAL.iter().find(|(special, _)| *special == sign) {
        return Some((*name).into());
    }
    let digits = |at: isize| {
        let group = usize::try_from(at).ok().and_then(|at| groups.get(at)).map_or(0, |two| u16::from_be_bytes(*two));
        [group / 1000, group / 100, group / 10, group].map(|part| char::from(b'0' + (part % 10) as u8))
    };
    let mut text = String::with_capacity(4 * weight.max(0).unsigned_abs() + scale + 6);
    if sign == NEGATIVE {
        text.push('-');
    }
    let start = text.len();
    for at in 0..=weight {
        for digit in digits(at) {
            if digit != '0' || text.len() > start {
                text.push(digit);
            }
        }
    }
    if text.len() == start {
        text.push('0');
    }
    if scale > 0 {
        text.push('.');
        let end = text.len() + scale;
        (weight + 1..).take(scale.div_ceil(4)).for_each(|at| digits(at).into_iter().for_each(|digit| text.push(digit)));
        text.truncate(end);
    }
    Some(text)
}

/// Appends plain digits after their length. The server strips zero groups by itself.
pub fn encode(text: &str, out: &mut Vec<u8>) -> Option<()> {
    let (sign, digits) = match SPECIAL.iter().find(|(_, name)| *name == text) {
        Some((sign, _)) => (*sign, ""),
        None if !text.bytes().any(|byte| byte.is_ascii_digit()) => return None,
        None => text.strip_prefix('-').map_or((0, text), |digits| (NEGATIVE, digits)),
    };
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let (before, after) = (whole.as_bytes().rchunks(4).rev(), fraction.as_bytes().chunks(4));
    let count = u16::try_from(before.len() + after.len()).ok()?;
    out.extend((8 + 2 * i32::from(count)).to_be_bytes());
    out.extend(count.to_be_bytes());
    out.extend((i16::try_from(before.len()).ok()? - 1).to_be_bytes());
    out.extend(sign.to_be_bytes());
    out.extend(u16::try_from(fraction.len()).ok()?.to_be_bytes());
    let number = |digits: &[u8]| digits.iter().fold(0u16, |sum, digit| sum * 10 + u16::from(digit - b'0'));
    let padded = after.map(|digits| number(digits) * [1000, 100, 10, 1][digits.len() - 1]);
    before.map(number).chain(padded).for_each(|group| out.extend(group.to_be_bytes()));
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_keeps_its_digits_and_scale() {
        for text in ["0", "0.00", "-1.50", "10000", "0.00001", "-12345678901234567890.0123456789", "NaN", "-Infinity"] {
            let mut bytes = Vec::new();
            encode(text, &mut bytes).unwrap();
            assert_eq!(decode(&bytes[4..]).as_deref(), Some(text));
        }
    }

    #[test]
    fn anything_else_is_left_to_the_server() {
        for text in ["", "-", ".", "1e5", "1.2.3", "--1", "१"] {
            assert_eq!(encode(text, &mut Vec::new()), None, "{text}");
        }
    }
}
