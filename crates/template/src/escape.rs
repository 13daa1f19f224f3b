//! Escapes a value for the context in which it appears, so that a browser reads it as data and never as markup or code.

use crate::html::Context;
use crate::script::{ScriptContext, script_context};
use crate::style::{StyleContext, style_context};
use crate::value::Value;
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// Replaces a value that cannot be made safe. Go writes the same word, so admins can look it up.
const UNSAFE_VALUE: &str = "ZgotmplZ";
const ESCAPED_IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
#[rustfmt::skip]
const ESCAPED_IN_URL: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'\'').add(b'(').add(b')').add(b'<').add(b'>')
    .add(b'\\').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');
const URL_ATTRIBUTES: [&str; 16] = [
    "action",
    "archive",
    "background",
    "cite",
    "classid",
    "codebase",
    "data",
    "formaction",
    "href",
    "icon",
    "longdesc",
    "manifest",
    "ping",
    "poster",
    "profile",
    "usemap",
];
/// A value may be used as the name of an attribute only if it is one of these.
const BOOLEAN_ATTRIBUTES: [&str; 8] =
    ["autofocus", "checked", "disabled", "hidden", "open", "readonly", "required", "selected"];
/// The character references that can open or close a string inside an attribute.
const QUOTE_REFERENCES: [(&str, &str); 7] = [
    ("&quot;", "\""),
    ("&#34;", "\""),
    ("&#x22;", "\""),
    ("&apos;", "'"),
    ("&#39;", "'"),
    ("&#x27;", "'"),
    ("&#96;", "`"),
];

/// `last_function` is the function that produced the value. If that is `html` or `urlquery`, its escaping is not
/// repeated.
pub(crate) fn for_context(value: &Value, context: &Context<'_>, last_function: Option<&str>) -> String {
    let text = value.to_string();
    let as_html_text = || if last_function == Some("html") { text.clone() } else { html(&text) };
    match context {
        Context::Text | Context::RawText => as_html_text(),
        Context::Comment => String::new(),
        Context::AttributeName if BOOLEAN_ATTRIBUTES.contains(&text.as_str()) => text,
        Context::AttributeName => UNSAFE_VALUE.to_owned(),
        Context::Script(so_far) => in_script(value, so_far),
        Context::Style(so_far) => in_style(&text, so_far),
        Context::AttributeValue { name, is_quoted, so_far } => {
            let escaped = match in_attribute(value, name, &decode_quotes(so_far), last_function) {
                Some(escaped_for_content) => html(&escaped_for_content),
                None => as_html_text(),
            };
            if *is_quoted { escaped } else { in_unquoted_attribute(&escaped, so_far) }
        }
    }
}

/// Escapes a value for what the attribute holds: CSS, HTML, JavaScript or a URL. Returns `None` if it holds plain text.
fn in_attribute(value: &Value, name: &str, so_far: &str, last_function: Option<&str>) -> Option<String> {
    // As in Go, `data-href` and `xlink:href` are treated like `href`.
    let name = name.strip_prefix("data-").unwrap_or(name);
    let name = name.rsplit(':').next().unwrap_or(name);
    let text = value.to_string();
    if name == "style" {
        Some(in_style(&text, so_far))
    } else if name == "srcdoc" {
        Some(html(&text))
    } else if name.starts_with("on") {
        Some(in_script(value, so_far))
    } else if !holds_url(name) {
        None
    } else if let Some((scheme, code)) = so_far.split_once(':')
        && scheme.trim().eq_ignore_ascii_case("javascript")
    {
        Some(in_script(value, &percent_decode_str(code).decode_utf8_lossy()))
    } else if last_function == Some("urlquery") {
        Some(text)
    } else {
        Some(in_url(&text, so_far))
    }
}

fn holds_url(attribute: &str) -> bool {
    URL_ATTRIBUTES.contains(&attribute) || ["src", "uri", "url"].iter().any(|part| attribute.contains(part))
}

fn in_unquoted_attribute(escaped: &str, so_far: &str) -> String {
    // If nothing followed the `=`, a browser would take the next attribute for this one's value.
    if escaped.is_empty() && so_far.is_empty() {
        return UNSAFE_VALUE.to_owned();
    }
    escape_characters(escaped, |next| next.is_whitespace() || matches!(next, '=' | '`'), numeric_reference)
}

fn decode_quotes(attribute_value: &str) -> String {
    let mut decoded = attribute_value.to_owned();
    for (reference, quote) in QUOTE_REFERENCES {
        decoded = decoded.replace(reference, quote);
    }
    decoded
}

/// Replaces each special character with what `escape` returns for its code point.
fn escape_characters(text: &str, is_special: impl Fn(char) -> bool, escape: impl Fn(u32) -> String) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if is_special(character) {
            escaped.push_str(&escape(character.into()));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

fn numeric_reference(code: u32) -> String {
    format!("&#{code};")
}

pub(crate) fn html(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\0', "\u{fffd}");
    escape_characters(&text, |next| matches!(next, '"' | '\'' | '+'), numeric_reference)
}

pub(crate) fn query_component(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED_IN_QUERY).to_string()
}

fn in_url(text: &str, so_far: &str) -> String {
    if so_far.contains(['?', '#']) {
        return query_component(text);
    }
    // If the template has not written a scheme yet, the value can supply or complete one.
    if !so_far.contains(':') && has_unsafe_scheme(&format!("{}{text}", so_far.trim_start())) {
        return format!("#{UNSAFE_VALUE}");
    }
    utf8_percent_encode(text, ESCAPED_IN_URL).to_string()
}

fn has_unsafe_scheme(url: &str) -> bool {
    let Some((before_colon, _)) = url.split_once(':') else { return false };
    let is_relative = before_colon.contains('/');
    !is_relative && !matches!(before_colon.to_ascii_lowercase().as_str(), "http" | "https" | "mailto")
}

/// Escapes all ASCII punctuation. Even if the context was misjudged, the result then holds no call, no assignment and
/// no end of a string.
pub(crate) fn script_string(text: &str) -> String {
    let is_special =
        |next: char| (next.is_ascii() && !next.is_ascii_alphanumeric()) || matches!(next, '\u{2028}' | '\u{2029}');
    escape_characters(text, is_special, |code| format!("\\u{code:04x}"))
}

/// Writes a value as a JavaScript expression. Spaces keep a bare word or number from joining the code around it.
fn script_literal(value: &Value) -> String {
    match value {
        Value::Nil => " null ".to_owned(),
        Value::Bool(_) | Value::Number(_) => format!(" {value} "),
        Value::Text(text) => format!("\"{}\"", script_string(text)),
        Value::List(items) => format!("[{}]", items.iter().map(script_literal).collect::<Vec<_>>().join(",")),
        Value::Struct(entries) | Value::Map(entries) => {
            let entries: Vec<_> =
                entries.iter().map(|(key, value)| format!("\"{key}\":{}", script_literal(value))).collect();
            format!("{{{}}}", entries.join(","))
        }
    }
}

fn in_script(value: &Value, so_far: &str) -> String {
    let text = value.to_string();
    match script_context(so_far) {
        ScriptContext::Code => script_literal(value),
        // An empty regular expression, `//`, would start a comment.
        ScriptContext::RegularExpression if text.is_empty() => "(?:)".to_owned(),
        ScriptContext::String | ScriptContext::RegularExpression => script_string(&text),
        ScriptContext::Comment => String::new(),
    }
}

fn in_style(text: &str, so_far: &str) -> String {
    let is_harmless = |next: char| next.is_alphanumeric() || " #%,.-_".contains(next);
    match style_context(so_far) {
        StyleContext::Code if text.chars().all(is_harmless) && !text.contains("--") => text.to_owned(),
        StyleContext::Code => UNSAFE_VALUE.to_owned(),
        StyleContext::String => {
            escape_characters(text, |next| next.is_ascii() && !is_harmless(next), |code| format!("\\{code:x} "))
        }
        StyleContext::Url(url_so_far) => in_url(text, url_so_far),
        StyleContext::Comment => String::new(),
    }
}
