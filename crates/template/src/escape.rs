//! Makes a value stay text in the place where it lands.

use super::html::Place;
use super::script::{self, InScript, InStyle};
use super::value::Value;
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};

/// What Go writes for a value that cannot be made safe. Admins can search for it.
const REFUSED: &str = "ZgotmplZ";
const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
#[rustfmt::skip]
const IN_URL: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'\'').add(b'(').add(b')').add(b'<').add(b'>').add(b'\\')
    .add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');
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
/// The only attributes that a value may name.
const SWITCHES: [&str; 8] = ["autofocus", "checked", "disabled", "hidden", "open", "readonly", "required", "selected"];

/// `last_function` made the value. If that is `html` or `urlquery`, its work is not done twice.
pub(super) fn for_place(value: &Value, place: &Place<'_>, last_function: &str) -> String {
    let text = value.to_string();
    let as_html = || if last_function == "html" { text.clone() } else { html(&text) };
    match place {
        Place::Text | Place::Enclosed => as_html(),
        Place::Comment => String::new(),
        Place::AttributeName => {
            if SWITCHES.contains(&text.as_str()) {
                text
            } else {
                REFUSED.to_owned()
            }
        }
        Place::Script(so_far) => in_script(value, so_far),
        Place::Style(so_far) => in_style(&text, so_far),
        Place::Attribute { name, is_quoted, so_far } => {
            let inner = in_attribute(value, name, &without_entities(so_far), last_function);
            let escaped = inner.map_or_else(as_html, |inner| html(&inner));
            match (is_quoted, escaped.is_empty() && so_far.is_empty()) {
                (true, _) => escaped,
                (false, true) => REFUSED.to_owned(),
                (false, false) => replace(
                    &escaped,
                    |next| next.is_whitespace() || matches!(next, '=' | '`'),
                    |code| format!("&#{code};"),
                ),
            }
        }
    }
}

/// `None` for an attribute that holds plain text.
fn in_attribute(value: &Value, name: &str, so_far: &str, last_function: &str) -> Option<String> {
    let name = name.strip_prefix("data-").unwrap_or(name);
    let (text, name) = (value.to_string(), name.rsplit(':').next().unwrap_or(name));
    Some(match name {
        "style" => in_style(&text, so_far),
        "srcdoc" => html(&text),
        _ if name.starts_with("on") => in_script(value, so_far),
        _ if URL_ATTRIBUTES.contains(&name) || ["src", "uri", "url"].iter().any(|part| name.contains(part)) => {
            match so_far.split_once(':').filter(|(scheme, _)| scheme.trim().eq_ignore_ascii_case("javascript")) {
                Some((_, code)) => in_script(value, &percent_encoding::percent_decode_str(code).decode_utf8_lossy()),
                None if last_function == "urlquery" => text,
                None => in_url(&text, so_far),
            }
        }
        _ => return None,
    })
}

/// Only those that can open or close a string.
fn without_entities(text: &str) -> String {
    let entities = [
        ("&quot;", "\""),
        ("&#34;", "\""),
        ("&#x22;", "\""),
        ("&apos;", "'"),
        ("&#39;", "'"),
        ("&#x27;", "'"),
        ("&#96;", "`"),
    ];
    entities.iter().fold(text.to_owned(), |text, (entity, plain)| text.replace(entity, plain))
}

fn replace(text: &str, is_special: impl Fn(char) -> bool, spell: impl Fn(u32) -> String) -> String {
    text.chars().fold(String::new(), |mut escaped, next| {
        if is_special(next) {
            escaped += &spell(next.into())
        } else {
            escaped.push(next)
        }
        escaped
    })
}

pub(super) fn html(text: &str) -> String {
    let named = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\0', "\u{fffd}");
    replace(&named, |next| matches!(next, '"' | '\'' | '+'), |code| format!("&#{code};"))
}

pub(super) fn query_part(text: &str) -> String {
    utf8_percent_encode(text, IN_QUERY).to_string()
}

fn in_url(text: &str, so_far: &str) -> String {
    if so_far.contains(['?', '#']) {
        return query_part(text);
    }
    let whole = format!("{}{text}", so_far.trim_start()).to_ascii_lowercase();
    let scheme = whole.split_once(':').map(|(scheme, _)| scheme).filter(|scheme| !scheme.contains('/'));
    if !so_far.contains(':') && scheme.is_some_and(|scheme| !matches!(scheme, "http" | "https" | "mailto")) {
        return format!("#{REFUSED}");
    }
    utf8_percent_encode(text, IN_URL).to_string()
}

/// No punctuation is left, so even a misjudged place yields no call, assignment or end of a string.
pub(super) fn script_text(text: &str) -> String {
    let is_special =
        |next: char| (next.is_ascii() && !next.is_ascii_alphanumeric()) || matches!(next, '\u{2028}' | '\u{2029}');
    replace(text, is_special, |code| format!("\\u{code:04x}"))
}

fn script_literal(value: &Value) -> String {
    match value {
        Value::Nil => " null ".to_owned(),
        Value::Flag(_) | Value::Number(_) => format!(" {value} "),
        Value::Text(text) => format!("\"{}\"", script_text(text)),
        Value::List(items) => format!("[{}]", items.iter().map(script_literal).collect::<Vec<_>>().join(",")),
        Value::Struct(entries) | Value::Map(entries) => {
            let entries: Vec<_> =
                entries.iter().map(|(key, value)| format!("\"{key}\":{}", script_literal(value))).collect();
            format!("{{{}}}", entries.join(","))
        }
    }
}

fn in_script(value: &Value, so_far: &str) -> String {
    match script::script(so_far) {
        InScript::Code => script_literal(value),
        InScript::Pattern if value.to_string().is_empty() => "(?:)".to_owned(),
        InScript::Text | InScript::Pattern => script_text(&value.to_string()),
        InScript::Comment => String::new(),
    }
}

fn in_style(text: &str, so_far: &str) -> String {
    let is_plain = |next: char| next.is_alphanumeric() || " #%,.-_".contains(next);
    match script::style(so_far) {
        InStyle::Code if text.chars().all(is_plain) && !text.contains("--") => text.to_owned(),
        InStyle::Code => REFUSED.to_owned(),
        InStyle::Text => replace(text, |next| next.is_ascii() && !is_plain(next), |code| format!("\\{code:x} ")),
        InStyle::Url(so_far) => in_url(text, so_far),
        InStyle::Comment => String::new(),
    }
}
