//! What a template computes with.

use super::quoted;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

type Entries = Arc<BTreeMap<&'static str, Value>>;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value {
    Nil,
    Flag(bool),
    Number(i64),
    Text(Arc<str>),
    List(Arc<[Value]>),
    /// A field that it lacks is a fault.
    Struct(Entries),
    /// A key that it lacks is empty text.
    Map(Entries),
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl Value {
    pub fn of<const N: usize>(fields: [(&'static str, Self); N]) -> Self {
        Self::Struct(Arc::new(fields.into()))
    }

    pub fn count(count: usize) -> Self {
        Self::Number(i64::try_from(count).unwrap_or(i64::MAX))
    }

    pub fn is_true(&self) -> bool {
        match self {
            Self::Nil => false,
            Self::Flag(flag) => *flag,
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

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spaced = |parts: &mut dyn Iterator<Item = String>| parts.collect::<Vec<_>>().join(" ");
        match self {
            Self::Nil => Ok(()),
            Self::Flag(flag) => flag.fmt(formatter),
            Self::Number(number) => number.fmt(formatter),
            Self::Text(text) => text.fmt(formatter),
            Self::List(items) => write!(formatter, "[{}]", spaced(&mut items.iter().map(Self::to_string))),
            Self::Struct(fields) => write!(formatter, "{{{}}}", spaced(&mut fields.values().map(Self::to_string))),
            Self::Map(entries) => {
                write!(formatter, "map[{}]", spaced(&mut entries.iter().map(|(key, value)| format!("{key}:{value}"))))
            }
        }
    }
}
