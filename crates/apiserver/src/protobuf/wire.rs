//! Translates between protobuf and JSON. No message contains itself, so input cannot deepen the recursion.

use super::messages::{Message, Type};
use jiff::Timestamp;
use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};
use serde_json::{Map, Value, json};

#[derive(Clone, Copy)]
enum WireValue<'a> {
    Varint(u64),
    Bytes(&'a [u8]),
    Fixed,
}

/// Calls `visit` with the number and the value of each field. Returns `None` if the bytes are malformed, or `visit`
/// does.
fn for_each_field<'a>(mut bytes: &'a [u8], mut visit: impl FnMut(u32, WireValue<'a>) -> Option<()>) -> Option<()> {
    while !bytes.is_empty() {
        let (number, wire_type) = decode_key(&mut bytes).ok()?;
        let raw = match wire_type {
            WireType::Varint => WireValue::Varint(decode_varint(&mut bytes).ok()?),
            WireType::LengthDelimited => {
                let length = usize::try_from(decode_varint(&mut bytes).ok()?).ok()?;
                WireValue::Bytes(bytes.split_off(..length)?)
            }
            WireType::ThirtyTwoBit => bytes.split_off(..4).map(|_| WireValue::Fixed)?,
            WireType::SixtyFourBit => bytes.split_off(..8).map(|_| WireValue::Fixed)?,
            WireType::StartGroup | WireType::EndGroup => return None,
        };
        visit(number, raw)?;
    }
    Some(())
}

/// The content of one field, which is empty if the field is absent.
pub(super) fn bytes_of(message: &[u8], field_number: u32) -> Option<&[u8]> {
    let mut found: &[u8] = &[];
    for_each_field(message, |number, raw| {
        match raw {
            _ if number != field_number => {}
            WireValue::Bytes(bytes) => found = bytes,
            _ => return None,
        }
        Some(())
    })?;
    Some(found)
}

/// Unknown fields are skipped, as protobuf requires. Empty strings are left out, because Go writes them for unset
/// fields.
pub(super) fn read(message: Message, bytes: &[u8]) -> Option<Map<String, Value>> {
    let mut fields = Map::new();
    for_each_field(bytes, |number, raw| {
        let Some(&(_, name, field_type)) = message.iter().find(|field| field.0 == number) else { return Some(()) };
        match (field_type, raw) {
            (Type::Repeated(item), _) => {
                fields.entry(name).or_insert(json!([])).as_array_mut()?.push(read_value(*item, raw)?);
            }
            (Type::Map(item), WireValue::Bytes(entry)) => {
                let key = String::from_utf8(bytes_of(entry, 1)?.to_vec()).ok()?;
                let value = read_value(*item, WireValue::Bytes(bytes_of(entry, 2)?))?;
                fields.entry(name).or_insert(json!({})).as_object_mut()?.insert(key, value);
            }
            (Type::Text | Type::Time | Type::RawJson, WireValue::Bytes([])) => drop(fields.remove(name)),
            _ => drop(fields.insert(name.to_owned(), read_value(field_type, raw)?)),
        }
        Some(())
    })?;
    Some(fields)
}

fn read_value(field_type: Type, raw: WireValue<'_>) -> Option<Value> {
    Some(match (field_type, raw) {
        (Type::Text, WireValue::Bytes(bytes)) => std::str::from_utf8(bytes).ok()?.into(),
        (Type::Bool, WireValue::Varint(number)) => (number != 0).into(),
        (Type::Integer, WireValue::Varint(number)) => number.cast_signed().into(),
        (Type::Time, WireValue::Bytes(bytes)) => {
            let seconds = read(&[(1, "seconds", Type::Integer)], bytes)?.get("seconds").and_then(Value::as_i64);
            Timestamp::from_second(seconds.unwrap_or(0)).ok()?.to_string().into()
        }
        (Type::RawJson, WireValue::Bytes(bytes)) => serde_json::from_slice(bytes_of(bytes, 1)?).ok()?,
        (Type::TextList, WireValue::Bytes(bytes)) => {
            read(&[(1, "items", Type::Repeated(&Type::Text))], bytes)?.remove("items").unwrap_or(json!([]))
        }
        (Type::Message(message), WireValue::Bytes(bytes)) => read(message, bytes)?.into(),
        _ => return None,
    })
}

pub(super) fn write_bytes(out: &mut Vec<u8>, number: u32, bytes: &[u8]) {
    encode_key(number, WireType::LengthDelimited, out);
    encode_varint(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

fn write_number(out: &mut Vec<u8>, number: u32, value: i64) {
    encode_key(number, WireType::Varint, out);
    encode_varint(value.cast_unsigned(), out);
}

pub(super) fn write(out: &mut Vec<u8>, message: Message, object: &Value) {
    for &(number, name, field_type) in message {
        write_field(out, number, field_type, object.get(name).unwrap_or(&Value::Null));
    }
}

pub(super) fn write_field(out: &mut Vec<u8>, number: u32, field_type: Type, value: &Value) {
    let mut inner = Vec::new();
    match (field_type, value) {
        (Type::Text, Value::String(text)) => return write_bytes(out, number, text.as_bytes()),
        (Type::Bool, &Value::Bool(flag)) => return write_number(out, number, flag.into()),
        (Type::Integer, Value::Number(value)) => return write_number(out, number, value.as_i64().unwrap_or(0)),
        (Type::Repeated(item_type), Value::Array(items)) => {
            return items.iter().for_each(|item| write_field(out, number, *item_type, item));
        }
        (Type::Map(item_type), Value::Object(entries)) => {
            for (key, item) in entries {
                inner.clear();
                write_bytes(&mut inner, 1, key.as_bytes());
                write_field(&mut inner, 2, *item_type, item);
                write_bytes(out, number, &inner);
            }
            return;
        }
        (Type::Time, Value::String(time)) => write_number(&mut inner, 1, time.parse().map_or(0, Timestamp::as_second)),
        (Type::RawJson, Value::Object(_)) => write_bytes(&mut inner, 1, value.to_string().as_bytes()),
        (Type::TextList, Value::Array(_)) => write_field(&mut inner, 1, Type::Repeated(&Type::Text), value),
        (Type::Message(message), Value::Object(_)) => write(&mut inner, message, value),
        _ => return,
    }
    write_bytes(out, number, &inner);
}
