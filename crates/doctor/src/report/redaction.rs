//! Takes secrets, and whatever could drive a terminal, out of text from the input.

use crate::pattern;

const HIDDEN: &str = "[hidden]";

/// Without control characters, or those that reorder text and could make it seem to say something else.
pub(crate) fn plain(text: &str) -> String {
    let reorders =
        |character| matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}');
    text.replace(|character: char| character.is_control() || reorders(character), " ")
}

pub(crate) fn redact(text: &str) -> String {
    let mut text = plain(text);
    for (secret, kept) in [
        (pattern!(r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*"), ""),
        (pattern!(r"(?i)(malformed htpasswd line:? ).*"), "$1"),
        (pattern!(r#"("(?:data|stringData)": ?\{)[^}]*"#), "$1"),
        (pattern!(r#"((?:://|[ ("=])[^ /:"@]+:)[^ "]+@([A-Za-z0-9.-]+(?:[:/ "]|$))"#), "${1}[hidden]@$2"),
        (pattern!(r"(?i)\b(bearer|basic) +[A-Za-z0-9._~+/=-]{8,}"), "$1 "),
        (
            pattern!(
                r#"(?i)((?:password|passwd|(?:client|bind)[_-]?secret|api[_-]?key)["']? ?[:=] *)("[^"]*"?|'[^']*'?|[^ ]+)"#
            ),
            "$1",
        ),
        // These words also stand before a colon in plain sentences, so there the value must look like a secret.
        (pattern!(r#"(?i)((?:secret|token|\bauth|\bcode)(?:=|["'] ?: *))("[^"]*"?|'[^']*'?|[^ &]+)"#), "$1"),
        (pattern!(r#"(?i)((?:secret|token): +)("[^"]*"|'[^']*'|[A-Za-z+/_=]*[0-9][A-Za-z0-9+/_=]{4,})"#), "$1"),
        (pattern!(r#"( -p *|(?: -u|--user)[ =][^ :]+:|--(?:password|token) +)[^ ]+"#), "$1"),
        (
            pattern!(
                r"sha256~[A-Za-z0-9_-]{20,}|\beyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9._-]+|\$(?:2[abxy]|apr1|[156])\$[^ ]+|\{SHA\}[^ ]+"
            ),
            "",
        ),
        // kubeadmin's password, and any long run of base64.
        (pattern!(r"\b[A-Za-z0-9]{5}(?:-[A-Za-z0-9]{5}){3}(?:$|[^A-Za-z0-9.-])|[A-Za-z0-9+/]{100,}={0,2}"), ""),
    ] {
        let replacement = if kept.contains(HIDDEN) { kept.to_owned() } else { format!("{kept}{HIDDEN}") };
        text = secret.replace_all(&text, replacement).into_owned();
    }
    pattern!(" {2,}").replace_all(&text, " ").into_owned()
}
