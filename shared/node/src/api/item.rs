//! One line of the review, the log or the bin.

use std::fmt;

use branchline_model::Value;
use branchline_tables as tables;
use chrono::{DateTime, Utc};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use specta::Type;

#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct Item {
    pub id: u64,
    pub kind: String,
    /// `None` for a run or an error.
    pub table: Option<String>,
    pub key: Fields,
    pub at: DateTime<Utc>,
    /// In the bin and the log: the run that it belongs to.
    pub run: Option<u64>,
    /// The column at fault, or the one whose edit lost.
    pub column: Option<String>,
    pub cause: String,
    /// This node's row, or the edit that won.
    pub kept: Option<Version>,
    /// What waits, lost or was replaced.
    pub other: Option<Version>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct Version {
    pub node: String,
    pub at: DateTime<Utc>,
    /// Empty for a deletion.
    pub values: Fields,
}

/// Columns with their values. In JSON it is an object, in the table's order.
#[derive(Clone, Debug, Default, Type)]
pub struct Fields(#[specta(type = std::collections::BTreeMap<String, Cell>)] pub Vec<(String, Cell)>);

/// Whatever a JSON reader might round is text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, Type)]
#[serde(untagged)]
pub enum Cell {
    Null,
    Bool(bool),
    Integer(i64),
    Text(String),
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Bool(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl Item {
    /// `text` is in lower case.
    pub(crate) fn mentions(&self, text: &str) -> bool {
        let (has, versions) = (|it: &str| it.to_lowercase().contains(text), || self.kept.iter().chain(&self.other));
        let mut words = [&self.kind, &self.cause].into_iter().chain(&self.table).chain(&self.column);
        let mut fields = self.key.0.iter().chain(versions().flat_map(|version| &version.values.0));
        words.any(|it| has(it)) || versions().any(|it| has(&it.node)) || fields.any(|(_, cell)| has(&cell.to_string()))
    }
}

impl From<tables::Item> for Item {
    fn from(item: tables::Item) -> Self {
        let moment = |micros| DateTime::from_timestamp_micros(micros).unwrap_or_default();
        let version = |version: tables::Version| Version {
            node: version.node,
            at: moment(version.stamp.time),
            values: version.values.into(),
        };
        Self {
            id: item.id,
            kind: item.kind.name().to_owned(),
            table: Some(item.table),
            key: item.key.into(),
            at: moment(item.at),
            run: item.run,
            column: item.column,
            cause: item.cause,
            kept: item.kept.map(version),
            other: item.other.map(version),
        }
    }
}

impl From<Vec<(String, Value)>> for Fields {
    fn from(values: Vec<(String, Value)>) -> Self {
        let cell = |value| match value {
            Value::Null => Cell::Null,
            Value::Bool(value) => Cell::Bool(value),
            Value::Int(value) if value.unsigned_abs() < 1 << 53 => Cell::Integer(value),
            Value::Text(text) => Cell::Text(text),
            other => Cell::Text(other.to_string()),
        };
        Self(values.into_iter().map(|(column, value)| (column, cell(value))).collect())
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(column, cell)| (column, cell)))
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Fields {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("columns with their values")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}
