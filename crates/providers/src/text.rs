//! Reads the text of a file that an administrator supplies.

/// Decodes a file as an editor or a shell saved it: UTF-8, or UTF-16 with a byte order mark. Returns `None` if the
/// bytes are neither.
pub fn saved_text(saved: &[u8]) -> Option<String> {
    let (text, _, had_errors) = encoding_rs::UTF_8.decode(saved);
    if had_errors { None } else { Some(text.into_owned()) }
}
