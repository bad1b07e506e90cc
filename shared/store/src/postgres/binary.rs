//! Values in PostgreSQL's binary form: single, as arrays, and as the data of a `COPY`.

use branchline_model::{Kind, MICROS_PER_DAY, Value};
use chrono::NaiveDateTime;

use super::fault::{Fault, Outcome};
use super::numeric;

/// From 1970-01-01 to 2000-01-01, where PostgreSQL starts to count.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * MICROS_PER_DAY;
/// The calendar repeats every 400 years.
const CYCLE: i64 = 146_097 * MICROS_PER_DAY;
pub const INFINITY: &str = "infinity";
pub const MINUS_INFINITY: &str = "-infinity";

/// The built-in type that a column's values travel as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    Bool,
    Int2,
    Int4,
    Int8,
    Float4,
    Float8,
    Numeric,
    Text,
    Bytea,
    Date,
    Time,
    Timestamp,
    Timestamptz,
    Uuid,
}

impl Wire {
    pub fn of(kind: &Kind) -> Self {
        match kind {
            Kind::Bool => Self::Bool,
            Kind::Int { max, .. } if i16::try_from(*max).is_ok() => Self::Int2,
            Kind::Int { max, .. } if i32::try_from(*max).is_ok() => Self::Int4,
            Kind::Int { .. } => Self::Int8,
            Kind::Float { single: true } => Self::Float4,
            Kind::Float { single: false } => Self::Float8,
            Kind::Decimal { .. } => Self::Numeric,
            Kind::Bytes { .. } | Kind::Geometry => Self::Bytea,
            Kind::Date => Self::Date,
            Kind::Time { .. } => Self::Time,
            Kind::DateTime { .. } => Self::Timestamp,
            Kind::Instant { .. } => Self::Timestamptz,
            Kind::Uuid => Self::Uuid,
            Kind::Text(_) | Kind::Json { .. } | Kind::Enum(_) | Kind::Set(_) | Kind::Other | Kind::Any => Self::Text,
        }
    }

    /// The numbers of the type and of its array, which are the same on every server.
    pub fn oids(self) -> (u32, u32) {
        match self {
            Self::Bool => (16, 1000),
            Self::Int2 => (21, 1005),
            Self::Int4 => (23, 1007),
            Self::Int8 => (20, 1016),
            Self::Float4 => (700, 1021),
            Self::Float8 => (701, 1022),
            Self::Numeric => (1700, 1231),
            Self::Text => (25, 1009),
            Self::Bytea => (17, 1001),
            Self::Date => (1082, 1182),
            Self::Time => (1083, 1183),
            Self::Timestamp => (1114, 1115),
            Self::Timestamptz => (1184, 1185),
            Self::Uuid => (2950, 2951),
        }
    }

    #[inline]
    pub fn decode(self, bytes: &[u8]) -> Option<Value> {
        let int4 = || bytes.try_into().ok().map(i32::from_be_bytes);
        let int8 = || bytes.try_into().ok().map(i64::from_be_bytes);
        Some(match self {
            Self::Bool => Value::Bool(bytes != [0]),
            Self::Int2 => Value::Int(i16::from_be_bytes(bytes.try_into().ok()?).into()),
            Self::Int4 => Value::Int(int4()?.into()),
            Self::Int8 => Value::Int(int8()?),
            Self::Float4 => Value::Float(f32::from_be_bytes(bytes.try_into().ok()?).into()),
            Self::Float8 => Value::Float(f64::from_be_bytes(bytes.try_into().ok()?)),
            Self::Numeric => Value::Decimal(numeric::decode(bytes)?),
            Self::Text => Value::Text(std::str::from_utf8(bytes).ok()?.into()),
            Self::Bytea => Value::Bytes(bytes.into()),
            Self::Uuid => Value::Uuid(bytes.try_into().ok()?),
            Self::Time => Value::Time(int8()?),
            Self::Date => match int4()? {
                i32::MAX => Value::Text(INFINITY.into()),
                i32::MIN => Value::Text(MINUS_INFINITY.into()),
                days => Value::Date(days.checked_add(EPOCH_DAYS)?),
            },
            Self::Timestamp | Self::Timestamptz => match (int8()?, self == Self::Timestamptz) {
                (i64::MAX, _) => Value::Text(INFINITY.into()),
                (i64::MIN, _) => Value::Text(MINUS_INFINITY.into()),
                (micros, zoned) => match micros.checked_add(EPOCH_MICROS) {
                    Some(micros) if zoned => Value::Instant(micros),
                    Some(micros) => Value::DateTime(micros),
                    None => Value::Text(far_future(micros)? + if zoned { "+00" } else { "" }),
                },
            },
        })
    }

    /// Appends a value after its length, or gives `None` if only the server could make it one of this type.
    fn encode(self, value: &Value, out: &mut Vec<u8>) -> Option<()> {
        match (self, value) {
            (_, Value::Null) => {
                out.extend((-1i32).to_be_bytes());
                Some(())
            }
            (Self::Bool, Value::Bool(value)) => field(out, &[u8::from(*value)]),
            (Self::Int2, Value::Int(value)) => field(out, &i16::try_from(*value).ok()?.to_be_bytes()),
            (Self::Int4, Value::Int(value)) => field(out, &i32::try_from(*value).ok()?.to_be_bytes()),
            (Self::Int8, Value::Int(value)) | (Self::Time, Value::Time(value)) => field(out, &value.to_be_bytes()),
            (Self::Float4, Value::Float(wide)) if Value::Float(f64::from(*wide as f32)) == *value => {
                field(out, &(*wide as f32).to_be_bytes())
            }
            (Self::Float8, Value::Float(value)) => field(out, &value.to_be_bytes()),
            (Self::Numeric, Value::Decimal(text)) => numeric::encode(text, out),
            (Self::Text, Value::Text(text)) => field(out, text.as_bytes()),
            (Self::Text | Self::Bytea, Value::RawText(bytes)) | (Self::Bytea, Value::Bytes(bytes)) => field(out, bytes),
            (Self::Text, other) => field(out, other.to_string().as_bytes()),
            (Self::Uuid, Value::Uuid(bytes)) => field(out, bytes),
            (Self::Date, Value::Date(days)) => field(out, &days.checked_sub(EPOCH_DAYS)?.to_be_bytes()),
            (Self::Date, Value::Text(text)) => field(out, &endless(text, i32::MIN, i32::MAX)?.to_be_bytes()),
            (Self::Timestamp, Value::DateTime(micros)) | (Self::Timestamptz, Value::Instant(micros)) => {
                field(out, &micros.checked_sub(EPOCH_MICROS)?.to_be_bytes())
            }
            (Self::Timestamp | Self::Timestamptz, Value::Text(text)) => {
                field(out, &endless(text, i64::MIN, i64::MAX).or_else(|| from_far_future(text))?.to_be_bytes())
            }
            _ => None,
        }
    }
}

#[inline]
fn field(out: &mut Vec<u8>, bytes: &[u8]) -> Option<()> {
    out.extend(i32::try_from(bytes.len()).ok()?.to_be_bytes());
    out.extend_from_slice(bytes);
    Some(())
}

fn endless<T>(text: &str, least: T, most: T) -> Option<T> {
    match text {
        INFINITY => Some(most),
        MINUS_INFINITY => Some(least),
        _ => None,
    }
}

/// Spells one of PostgreSQL's last thirty years, which a count from 1970 cannot reach.
fn far_future(micros: i64) -> Option<String> {
    let near = Value::DateTime(micros % CYCLE + EPOCH_MICROS).to_string();
    let (year, rest) = near.split_once('-')?;
    let rest = if rest.contains('.') { rest.trim_end_matches('0') } else { rest };
    Some(format!("{}-{rest}", year.parse::<i64>().ok()? + micros / CYCLE * 400))
}

fn from_far_future(text: &str) -> Option<i64> {
    let (year, rest) = text.strip_suffix("+00").unwrap_or(text).split_once('-')?;
    let years = year.parse::<i64>().ok()?.checked_sub(2000)?;
    let near = NaiveDateTime::parse_from_str(&format!("{}-{rest}", 2000 + years % 400), "%F %T%.f").ok()?;
    (years / 400).checked_mul(CYCLE)?.checked_add(near.and_utc().timestamp_micros() - EPOCH_MICROS)
}

/// A parameter that holds one column of many rows.
#[derive(Clone)]
pub struct Array {
    pub wire: Wire,
    pub bytes: Vec<u8>,
}

impl Array {
    /// The values as `wire`, or all as text if one of them is not of that type.
    pub fn of<'a>(wire: Wire, values: impl ExactSizeIterator<Item = &'a Value> + Clone) -> Outcome<Self> {
        let typed = |wire: Wire| Self::build(wire, values.clone(), |value, out| wire.encode(value, out));
        typed(wire).or_else(|_| typed(Wire::Text))
    }

    pub fn of_bytes<'a>(values: impl ExactSizeIterator<Item = &'a [u8]>) -> Outcome<Self> {
        Self::build(Wire::Bytea, values, |value, out| field(out, value))
    }

    fn build<T>(
        wire: Wire,
        mut values: impl ExactSizeIterator<Item = T>,
        encode: impl Fn(T, &mut Vec<u8>) -> Option<()>,
    ) -> Outcome<Self> {
        // One dimension that may have NULLs, its type, its length and its first index.
        let header = [1, 1, wire.oids().0, u32::try_from(values.len()).unwrap_or(u32::MAX), 1];
        let mut bytes: Vec<u8> = header.into_iter().flat_map(u32::to_be_bytes).collect();
        match values.try_for_each(|value| encode(value, &mut bytes)) {
            Some(()) => Ok(Self { wire, bytes }),
            None => Err(Fault::refused("a value is too large for PostgreSQL")),
        }
    }
}

pub const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub const COPY_TRAILER: [u8; 2] = (-1i16).to_be_bytes();

/// Rows as the data of a binary `COPY` into columns of these kinds, or `None` unless every value has a binary form.
pub fn copy_rows(kinds: &[&Kind], values: &[&Value]) -> Option<Vec<u8>> {
    if kinds.contains(&&Kind::Other) {
        return None;
    }
    let columns: Vec<(Wire, bool)> =
        kinds.iter().map(|kind| (Wire::of(kind), **kind == Kind::Json { normalised: true })).collect();
    let width = i16::try_from(kinds.len()).ok().filter(|width| *width > 0)?.to_be_bytes();
    let mut out = Vec::with_capacity(values.len() * 24);
    for row in values.chunks_exact(kinds.len()) {
        out.extend_from_slice(&width);
        for (value, (wire, jsonb)) in row.iter().zip(&columns) {
            if *jsonb && !value.is_null() {
                // Its text, after the number of the format.
                field(&mut out, format!("\x01{value}").as_bytes())?;
            } else {
                wire.encode(value, &mut out)?;
            }
        }
    }
    Some(out)
}
