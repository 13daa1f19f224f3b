//! The values that a template is given and computes with.

use crate::fault::quoted;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

type Entries = Arc<BTreeMap<&'static str, Value>>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Nil,
    Bool(bool),
    Number(i64),
    Text(Arc<str>),
    List(Arc<[Value]>),
    /// Reading a field that a struct lacks is an error.
    Struct(Entries),
    /// Reading a key that a map lacks gives empty text.
    Map(Entries),
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl Value {
    pub fn from_fields<const N: usize>(fields: [(&'static str, Self); N]) -> Self {
        Self::Struct(Arc::new(fields.into()))
    }

    pub fn from_length(length: usize) -> Self {
        Self::Number(i64::try_from(length).unwrap_or(i64::MAX))
    }

    /// As in Go, a value is true unless it is nil, false, zero or empty.
    pub fn is_true(&self) -> bool {
        match self {
            Self::Nil => false,
            Self::Bool(value) => *value,
            Self::Number(number) => *number != 0,
            Self::Text(text) => !text.is_empty(),
            Self::List(items) => !items.is_empty(),
            Self::Struct(entries) | Self::Map(entries) => !entries.is_empty(),
        }
    }

    pub fn field(&self, name: &str) -> Result<Self, String> {
        match self {
            Self::Nil => Ok(Self::Nil),
            Self::Map(entries) => Ok(entries.get(name).cloned().unwrap_or_else(|| "".into())),
            Self::Struct(fields) => fields.get(name).cloned().ok_or_else(|| {
                let known: Vec<&str> = fields.keys().copied().collect();
                format!("there is no field {}; there are {}", quoted(name), known.join(", "))
            }),
            _ => Err(format!("there is no field {} in text, a number or a list", quoted(name))),
        }
    }
}

/// Formats a value as Go's `%v` does.
impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nil => Ok(()),
            Self::Bool(value) => value.fmt(formatter),
            Self::Number(number) => number.fmt(formatter),
            Self::Text(text) => text.fmt(formatter),
            Self::List(items) => write!(formatter, "[{}]", join_with_spaces(items.iter().map(Self::to_string))),
            Self::Struct(fields) => write!(formatter, "{{{}}}", join_with_spaces(fields.values().map(Self::to_string))),
            Self::Map(entries) => {
                write!(
                    formatter,
                    "map[{}]",
                    join_with_spaces(entries.iter().map(|(key, value)| format!("{key}:{value}")))
                )
            }
        }
    }
}

pub(crate) fn join_with_spaces(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(" ")
}
