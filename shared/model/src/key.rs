//! A row's key as bytes that sort the same way on every engine, whatever its collation.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::bytes::{Damaged, Decoded, Reader, put_bytes, put_uint};
use crate::{Row, Value};

const NULL: u8 = 1;
const FALSE: u8 = 2;
const TRUE: u8 = 3;
/// An integer's tag is this plus its length in bytes, or less one and its length if it is negative.
const ZERO: u8 = 0x20;
const FLOAT: u8 = 0x30;
const DECIMAL: u8 = 0x31;
const TEXT: u8 = 0x32;
const BYTES: u8 = 0x33;
const RAW_TEXT: u8 = 0x34;
const DATE: u8 = 0x35;
const TIME: u8 = 0x36;
const DATE_TIME: u8 = 0x37;
const INSTANT: u8 = 0x38;
const UUID: u8 = 0x39;

/// Equal exactly when the values are, and decodes back to them. The default sorts before every key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key(SmallVec<[u8; 24]>);

impl Key {
    pub fn of<'a>(values: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut key = Self::default();
        values.into_iter().for_each(|value| key.push(value));
        key
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        Self(SmallVec::from_slice(bytes))
    }

    fn push(&mut self, value: &Value) {
        match value {
            Value::Null => self.0.push(NULL),
            Value::Bool(value) => self.0.push(if *value { TRUE } else { FALSE }),
            Value::Int(value) => self.push_int(*value),
            Value::Float(value) => {
                self.0.push(FLOAT);
                self.0.extend_from_slice(&if value.is_nan() { f64::NAN } else { *value }.to_be_bytes());
            }
            Value::Decimal(text) => self.push_string(DECIMAL, text.as_bytes()),
            Value::Text(text) => self.push_string(TEXT, text.as_bytes()),
            Value::Bytes(bytes) => self.push_string(BYTES, bytes),
            Value::RawText(bytes) => self.push_string(RAW_TEXT, bytes),
            Value::Date(days) => self.push_tagged(DATE, i64::from(*days)),
            Value::Time(micros) => self.push_tagged(TIME, *micros),
            Value::DateTime(micros) => self.push_tagged(DATE_TIME, *micros),
            Value::Instant(micros) => self.push_tagged(INSTANT, *micros),
            Value::Uuid(bytes) => {
                self.0.push(UUID);
                self.0.extend_from_slice(bytes);
            }
        }
    }

    fn push_tagged(&mut self, tag: u8, value: i64) {
        self.0.push(tag);
        self.push_int(value);
    }

    fn push_int(&mut self, value: i64) {
        let length = 8 - (if value < 0 { !value } else { value }).leading_zeros() as u8 / 8;
        self.0.push(if value < 0 { ZERO - 1 - length } else { ZERO + length });
        self.0.extend_from_slice(&value.to_be_bytes()[usize::from(8 - length)..]);
    }

    /// A zero byte is followed by 0xff inside the string and by 0 at its end, so a prefix sorts first.
    fn push_string(&mut self, tag: u8, bytes: &[u8]) {
        self.0.push(tag);
        for (at, piece) in bytes.split(|byte| *byte == 0).enumerate() {
            if at > 0 {
                self.0.extend_from_slice(&[0, 0xff]);
            }
            self.0.extend_from_slice(piece);
        }
        self.0.extend_from_slice(&[0, 0]);
    }

    pub fn values(&self) -> Result<Row, Damaged> {
        let mut from = Reader(&self.0);
        let mut values = Vec::with_capacity(1);
        while !from.0.is_empty() {
            values.push(read_value(&mut from)?);
        }
        Ok(values)
    }

    /// Appends this key less the start that it shares with the one before it, so a sorted list is short.
    pub fn encode_after(&self, previous: &[u8], out: &mut Vec<u8>) {
        let shared = self.0.iter().zip(previous).take_while(|(a, b)| a == b).count();
        put_uint(out, shared as u64);
        put_bytes(out, &self.0[shared..]);
    }

    pub(crate) fn decode_after(previous: &[u8], from: &mut Reader<'_>) -> Decoded<Self> {
        let mut key = Self::from_bytes(previous.get(..from.small()?).ok_or(Damaged("a key shares too much"))?);
        key.0.extend_from_slice(from.bytes()?);
        Ok(key)
    }

    pub fn decode_list(bytes: &[u8]) -> Result<Vec<Self>, Damaged> {
        let (mut from, mut keys) = (Reader(bytes), Vec::<Self>::new());
        while !from.0.is_empty() {
            keys.push(Self::decode_after(keys.last().map_or(&[], Self::bytes), &mut from)?);
        }
        Ok(keys)
    }
}

fn read_value(from: &mut Reader<'_>) -> Decoded<Value> {
    let text = |bytes| String::from_utf8(bytes).map_err(|_| Damaged("a key's text is not UTF-8"));
    let tagged = |from: &mut Reader<'_>| read_int(from.byte()?, from);
    Ok(match from.byte()? {
        NULL => Value::Null,
        FALSE => Value::Bool(false),
        TRUE => Value::Bool(true),
        FLOAT => Value::Float(f64::from_be_bytes(from.array()?)),
        DECIMAL => Value::Decimal(text(read_string(from)?)?),
        TEXT => Value::Text(text(read_string(from)?)?),
        BYTES => Value::Bytes(read_string(from)?),
        RAW_TEXT => Value::RawText(read_string(from)?),
        DATE => Value::Date(tagged(from)? as i32),
        TIME => Value::Time(tagged(from)?),
        DATE_TIME => Value::DateTime(tagged(from)?),
        INSTANT => Value::Instant(tagged(from)?),
        UUID => Value::Uuid(from.array()?),
        tag => Value::Int(read_int(tag, from)?),
    })
}

fn read_int(tag: u8, from: &mut Reader<'_>) -> Decoded<i64> {
    let (length, fill) = if tag >= ZERO { (tag - ZERO, 0) } else { (ZERO - 1 - tag, 0xff) };
    let start = 8usize.checked_sub(length.into()).ok_or(Damaged("a key has an unknown tag"))?;
    let mut bytes = [fill; 8];
    bytes[start..].copy_from_slice(from.take(length.into())?);
    Ok(i64::from_be_bytes(bytes))
}

fn read_string(from: &mut Reader<'_>) -> Decoded<Vec<u8>> {
    let mut bytes = Vec::new();
    loop {
        match from.byte()? {
            0 if from.byte()? == 0 => return Ok(bytes),
            byte => bytes.push(byte),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_and_text_sort_in_their_own_order() {
        let numbers = [i64::MIN, -70_000, -257, -256, -2, -1, 0, 1, 255, 256, 70_000, i64::MAX].map(Value::Int);
        let texts = ["", "\0", "\0a", "a", "a\0", "a ", "ab"].map(|text| Value::Text(text.into()));
        for values in [&numbers[..], &texts[..]] {
            let keys: Vec<Key> = values.iter().map(|value| Key::of([value, &Value::Int(7)])).collect();
            assert!(keys.is_sorted_by(|a, b| a < b), "{values:?}");
            for (key, value) in keys.iter().zip(values) {
                assert_eq!(key.values().unwrap(), [value.clone(), Value::Int(7)]);
            }
        }
    }
}
