//! One value of one column, in a form that no engine owns.

use std::fmt;

use chrono::{DateTime, Datelike, NaiveDate};
use serde::{Deserialize, Serialize};

/// A row's values, in the order of the columns that were asked for.
pub type Row = Vec<Value>;

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;
/// Days from 0000-12-31, chrono's day zero, to 1970-01-01.
const EPOCH_DAYS: i32 = 719_163;

/// A column is always read as the variant that its [`Kind`](crate::Kind) names, so equal content is an equal
/// `Value`. Content that this variant cannot express (a zero date, PostgreSQL's `infinity`, an unsigned integer
/// above `i64::MAX`) is read as `Text`, or as `Decimal` for numbers, spelled as the engine spells it.
#[derive(Clone, Debug, Serialize, Deserialize)]
// With a tag of one byte, every move of a value is several overlapping copies that stall the processor.
#[repr(u64)]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    /// A single-precision column is widened with `f64::from`, which is exact.
    Float(f64),
    /// Plain digits with the scale that the engine shows (`-1.50`), or `NaN`, `Infinity`, `-Infinity`.
    Decimal(String),
    Text(String),
    Bytes(#[serde(with = "serde_bytes")] Vec<u8>),
    /// SQLite text that is not valid UTF-8.
    RawText(#[serde(with = "serde_bytes")] Vec<u8>),
    /// Days since 1970-01-01.
    Date(i32),
    /// Microseconds since midnight. MySQL's may be negative or pass 24 hours.
    Time(i64),
    /// A wall-clock reading in no zone, as microseconds since 1970-01-01 00:00.
    DateTime(i64),
    /// A moment, as microseconds since 1970-01-01 00:00 UTC.
    Instant(i64),
    Uuid([u8; 16]),
}

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn from_date(date: NaiveDate) -> Self {
        Self::Date(date.num_days_from_ce() - EPOCH_DAYS)
    }

    /// The calendar date of a [`Value::Date`]'s day number, if chrono can express it.
    pub fn date_of(days: i32) -> Option<NaiveDate> {
        NaiveDate::from_num_days_from_ce_opt(days.checked_add(EPOCH_DAYS)?)
    }

    /// Roughly the memory and wire space that the value takes, for bounding work by bytes.
    pub fn size(&self) -> usize {
        match self {
            Self::Decimal(text) | Self::Text(text) => 8 + text.len(),
            Self::Bytes(bytes) | Self::RawText(bytes) => 8 + bytes.len(),
            _ => 8,
        }
    }
}

/// Sameness of content, not SQL's `=`: NULL equals NULL, NaN equals NaN, and `1.5` differs from `1.50`.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()),
            (Self::Decimal(a), Self::Decimal(b)) | (Self::Text(a), Self::Text(b)) => a == b,
            (Self::Bytes(a), Self::Bytes(b)) | (Self::RawText(a), Self::RawText(b)) => a == b,
            (Self::Date(a), Self::Date(b)) => a == b,
            (Self::Int(a), Self::Int(b))
            | (Self::Time(a), Self::Time(b))
            | (Self::DateTime(a), Self::DateTime(b))
            | (Self::Instant(a), Self::Instant(b)) => a == b,
            (Self::Uuid(a), Self::Uuid(b)) => a == b,
            _ => false,
        }
    }
}

impl Eq for Value {}

/// The usual SQL spelling, without quotes. This is also how a typed value is stored in a text column.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) if value.is_infinite() => {
                f.write_str(if *value > 0.0 { "Infinity" } else { "-Infinity" })
            }
            Self::Float(value) => write!(f, "{value}"),
            Self::Decimal(text) | Self::Text(text) => f.write_str(text),
            Self::Bytes(bytes) => write!(f, "\\x{}", data_encoding::HEXLOWER.encode_display(bytes)),
            Self::RawText(bytes) => f.write_str(&String::from_utf8_lossy(bytes)),
            Self::Date(days) => match Self::date_of(*days) {
                Some(date) => write!(f, "{date}"),
                None => write!(f, "day {days}"),
            },
            Self::Time(micros) => write_time(f, *micros),
            Self::DateTime(micros) => write_date_time(f, *micros),
            Self::Instant(micros) => write_date_time(f, *micros).and_then(|()| f.write_str("+00:00")),
            Self::Uuid(bytes) => write!(f, "{}", uuid::Uuid::from_bytes(*bytes)),
        }
    }
}

fn write_date_time(f: &mut fmt::Formatter<'_>, micros: i64) -> fmt::Result {
    let Some(moment) = DateTime::from_timestamp_micros(micros) else { return write!(f, "microsecond {micros}") };
    write!(f, "{} ", moment.date_naive())?;
    write_time(f, micros.rem_euclid(MICROS_PER_DAY))
}

fn write_time(f: &mut fmt::Formatter<'_>, micros: i64) -> fmt::Result {
    let sign = if micros < 0 { "-" } else { "" };
    let (seconds, fraction) = (micros.unsigned_abs() / 1_000_000, micros.unsigned_abs() % 1_000_000);
    write!(f, "{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
    match fraction {
        0 => Ok(()),
        _ if fraction % 1000 == 0 => write!(f, ".{:03}", fraction / 1000),
        _ => write!(f, ".{fraction:06}"),
    }
}
