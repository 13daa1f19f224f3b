//! Takes secrets, and whatever could drive a terminal, out of text from the input.

use crate::pattern;

const HIDDEN: &str = "[hidden]";

pub(crate) fn redact(text: &str) -> String {
    // Those that reorder text could make a quotation seem to say something else.
    let is_unsafe = |character: char| {
        character.is_control()
            || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
    };
    let mut text = text.replace(is_unsafe, " ");
    for (secret, replacement) in [
        (pattern!(r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*"), ""),
        (pattern!(r"(?i)(malformed htpasswd line:? ).*"), "$1"),
        (pattern!(r"(://)[^/ ]*@"), "$1"),
        (pattern!(r"(?i)\b(bearer|basic) +[A-Za-z0-9._~+/=-]{8,}"), "$1 "),
        (
            pattern!(
                r#"(?i)((?:password|passwd|(?:client|bind)[_-]?secret|token|api[_-]?key|\bcode)\\?"?(?:=|: ?\\?"|: ' ?)\\?"?)[^ &",']+"#
            ),
            "$1",
        ),
        (
            pattern!(
                r#"(?i)((?:password|clientSecret|client_secret): +| -p +|(?: -u|--user)[ =][^ :]+:|--(?:password|token) +)[^ ,]+"#
            ),
            "$1",
        ),
        (
            pattern!(
                r"sha256~[A-Za-z0-9_-]{20,}|\beyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9._-]+|\$(?:2[abxy]|apr1|[156])\$[^ ]+|\{SHA\}[^ ]+"
            ),
            "",
        ),
        // kubeadmin's password, and any long run of base64.
        (pattern!(r"\b[A-Za-z0-9]{5}(?:-[A-Za-z0-9]{5}){3}(?:$|[^A-Za-z0-9.-])|[A-Za-z0-9+/]{100,}={0,2}"), ""),
    ] {
        text = secret.replace_all(&text, format!("{replacement}{HIDDEN}")).into_owned();
    }
    pattern!(" {2,}").replace_all(&text, " ").into_owned()
}
