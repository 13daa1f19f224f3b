//! Reads and parses the JSON and YAML that an admin gives to a command.

use anyhow::{Result, anyhow, bail};
use portcullis_client::files::read_limited;
use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};
use std::path::Path;

/// Reads a file, or standard input if `path` is `-`. Returns `None` if it holds more than `max_bytes`.
pub(crate) fn read(path: &Path, max_bytes: usize) -> std::io::Result<Option<Vec<u8>>> {
    if path == Path::new("-") {
        read_limited(std::io::stdin(), max_bytes)
    } else {
        read_limited(std::fs::File::open(path)?, max_bytes)
    }
}

/// Drops the fields that are null. Go writes null for an empty list, and YAML reads a blank value as null.
pub(crate) fn without_nulls(document: &Value) -> Value {
    let mut fields = Value::Null;
    json_patch::merge(&mut fields, document);
    fields
}

/// Parses a stream of JSON or YAML documents. The parsers' own messages are left out, because they quote the input.
pub(crate) fn parse(content: &str) -> Result<Vec<Value>> {
    let json = serde_json::Deserializer::from_str(content).into_iter().collect::<Result<Vec<Value>, _>>();
    match json {
        Ok(documents) => return Ok(documents),
        Err(error) if error.is_eof() => bail!("its JSON is truncated at line {}", error.line()),
        Err(error) if content.trim_start().starts_with('{') && !content.contains("\n---") => {
            bail!("its JSON is malformed at line {}", error.line())
        }
        Err(_) => {}
    }
    let content = quote_false_numbers(content);
    // The limits grow with the file, so that a large file is read but a small one cannot expand through aliases.
    let limit = 2 * content.len() + 1024;
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_events: limit, max_nodes: limit, max_documents: limit, max_total_scalar_bytes: limit },
        strict_booleans: true,
        with_snippet: false,
    };
    let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(&content, options).map_err(|error| {
        let place = error.location().map(|place| format!(" (line {})", place.line())).unwrap_or_default();
        let has_odd_spaces = content.contains(['\t', '\u{a0}']);
        let hint =
            if has_odd_spaces { "; it has tabs or no-break spaces, which YAML does not take for spaces" } else { "" };
        anyhow!("it is not JSON or well-formed YAML{place}{hint}")
    })?;
    Ok(documents.into_iter().filter(|document| !document.is_null()).collect())
}

/// Quotes the plain scalars that Go reads as text and our parser as a number that is not finite, such as the commit
/// hash `8e41234`. `oc` writes them without quotes. Malformed YAML is left for the parser to report.
fn quote_false_numbers(yaml: &str) -> String {
    let mut quoted = String::with_capacity(yaml.len());
    let mut copied = 0;
    for (event, span) in Parser::new_from_str(yaml).map_while(Result::ok) {
        if let Event::Scalar(text, ScalarStyle::Plain, _, None) = event
            && text.replace('_', "").parse::<f64>().is_ok_and(|number| !number.is_finite())
            && let Some(range) = span.byte_range()
            && let Some(before) = yaml.get(copied..range.start)
        {
            quoted.extend([before, "'", &text, "'"]);
            copied = range.end;
        }
    }
    quoted + yaml.get(copied..).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn what_oc_writes_without_quotes_is_text() {
        let names = ["nan", "Inf", "-Infinity", "12345e678", "8e41234", "1_0e999", "tRue", "nUll", "=", "0x", "Zoë"];
        let list: String = names.iter().map(|name| format!("- {name}\n")).collect();
        let yaml = format!("é: |\n  8e41234\n1e999: [2e999, 300, true]\nusers:\n{list}");
        let expected = json!({"é": "8e41234\n", "1e999": ["2e999", 300, true], "users": names});
        assert_eq!(parse(&yaml).unwrap(), [expected]);
    }
}
