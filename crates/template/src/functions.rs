//! Go's built-in template functions. `and` and `or` are in `run`, since they stop early.

use super::escape;
use super::value::Value;
use std::cmp::Ordering;

const NAMES: [&str; 18] = [
    "and", "or", "not", "len", "index", "slice", "eq", "ne", "lt", "le", "gt", "ge", "print", "println", "printf",
    "html", "js", "urlquery",
];

pub(super) fn named(word: &str) -> Option<&'static str> {
    NAMES.into_iter().find(|name| *name == word)
}

/// `None` if the arguments do not suit the function.
pub(super) fn call(name: &str, arguments: &[Value]) -> Option<Value> {
    let text = |text: String| text.as_str().into();
    Some(match (name, arguments) {
        ("not", [value]) => Value::Flag(!value.is_true()),
        ("len", [Value::Text(text)]) => Value::count(text.len()),
        ("len", [Value::List(items)]) => Value::count(items.len()),
        ("len", [Value::Map(entries)]) => Value::count(entries.len()),
        ("index", [whole, keys @ ..]) => keys.iter().try_fold(whole.clone(), |whole, key| index(&whole, key))?,
        ("slice", [whole, bounds @ ..]) if bounds.len() <= 2 => slice(whole, bounds)?,
        ("eq", [first, others @ ..]) if !others.is_empty() => {
            Value::Flag(others.iter().try_fold(false, |found, other| Some(found || equal(first, other)?))?)
        }
        ("ne", [left, right]) => Value::Flag(!equal(left, right)?),
        ("lt", [left, right]) => Value::Flag(compare(left, right)?.is_lt()),
        ("le", [left, right]) => Value::Flag(compare(left, right)?.is_le()),
        ("gt", [left, right]) => Value::Flag(compare(left, right)?.is_gt()),
        ("ge", [left, right]) => Value::Flag(compare(left, right)?.is_ge()),
        ("print", _) => text(print(arguments)),
        ("println", _) => text(arguments.iter().map(Value::to_string).collect::<Vec<_>>().join(" ") + "\n"),
        ("printf", [Value::Text(format), values @ ..]) => text(printf(format, values)?),
        ("html", _) => text(escape::html(&print(arguments))),
        ("js", _) => text(escape::script_text(&print(arguments))),
        ("urlquery", _) => text(escape::query_part(&print(arguments)).replace("%20", "+")),
        _ => return None,
    })
}

fn position(value: &Value) -> Option<usize> {
    let &Value::Number(number) = value else { return None };
    number.try_into().ok()
}

fn index(whole: &Value, key: &Value) -> Option<Value> {
    match (whole, key) {
        (Value::List(items), _) => items.get(position(key)?).cloned(),
        (Value::Text(text), _) => text.as_bytes().get(position(key)?).map(|&byte| Value::Number(byte.into())),
        (Value::Map(_), Value::Text(key)) => whole.field(key).ok(),
        _ => None,
    }
}

fn slice(whole: &Value, bounds: &[Value]) -> Option<Value> {
    let range = |length| Some(bounds.first().map_or(Some(0), position)?..bounds.get(1).map_or(Some(length), position)?);
    match whole {
        Value::List(items) => Some(Value::List(items.get(range(items.len())?)?.into())),
        Value::Text(text) => Some(String::from_utf8_lossy(text.as_bytes().get(range(text.len())?)?).as_ref().into()),
        _ => None,
    }
}

fn equal(left: &Value, right: &Value) -> Option<bool> {
    let are_comparable =
        std::mem::discriminant(left) == std::mem::discriminant(right) || [left, right].contains(&&Value::Nil);
    are_comparable.then(|| left == right)
}

fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => Some(left.cmp(right)),
        (Value::Text(left), Value::Text(right)) => Some(left.cmp(right)),
        _ => None,
    }
}

/// With a space between two values of which neither is text.
fn print(values: &[Value]) -> String {
    let mut was_text = true;
    let spaced = |value: &Value| {
        let is_text = matches!(value, Value::Text(_));
        let space = if std::mem::replace(&mut was_text, is_text) || is_text { "" } else { " " };
        format!("{space}{value}")
    };
    values.iter().map(spaced).collect()
}

fn printf(format: &str, values: &[Value]) -> Option<String> {
    let (mut text, mut characters, mut values) = (String::new(), format.chars(), values.iter());
    while let Some(next) = characters.next() {
        match (next == '%').then(|| characters.next()) {
            None | Some(Some('%')) => text.push(next),
            Some(Some('s' | 'd' | 't' | 'v')) => text += &values.next()?.to_string(),
            Some(Some('q')) => text += &format!("{:?}", values.next()?.to_string()),
            Some(_) => return None,
        }
    }
    Some(text)
}
