//! Replaces certificates inside other text: a PEM file, PEM inside YAML or JSON, or the base64 fields of a kubeconfig.
//! Everything else in the text stays as it is, byte for byte.

use crate::certificate::to_pem;
use crate::error::Error;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustls::pki_types::CertificateDer;
use std::ops::Range;

const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";
const KUBECONFIG_FIELDS: [&str; 2] = ["certificate-authority-data", "client-certificate-data"];

pub type Certificate = CertificateDer<'static>;

/// Takes one certificate and the whole bundle that it is in, and returns the certificates that replace it.
pub type Change<'a> = dyn FnMut(&Certificate, &[Certificate]) -> Result<Vec<Certificate>, Error> + 'a;

/// Applies `change` to every certificate in the text.
pub fn rewrite(text: &str, change: &mut Change<'_>) -> Result<String, Error> {
    let mut text = rewrite_pem(text, change)?;
    for field in KUBECONFIG_FIELDS {
        let mut edits = Vec::new();
        for range in base64_values_of(field, &text) {
            let encoded: String = text.get(range.clone()).unwrap_or_default().split_whitespace().collect();
            let Ok(pem) = STANDARD.decode(encoded) else { continue };
            let pem = String::from_utf8_lossy(&pem);
            let changed = rewrite_pem(&pem, change)?;
            if changed != pem {
                edits.push((range, STANDARD.encode(changed)));
            }
        }
        // Editing from the end keeps the earlier ranges valid.
        for (range, value) in edits.into_iter().rev() {
            text.replace_range(range, &value);
        }
    }
    Ok(text)
}

/// Finds the value after each occurrence of `field`. A value may be quoted, or may be a YAML block of several lines.
fn base64_values_of(field: &str, text: &str) -> Vec<Range<usize>> {
    let is_before_value = |character: char| character.is_whitespace() || "\\\"':>|-".contains(character);
    let mut ranges = Vec::new();
    for (field_start, _) in text.match_indices(field) {
        let after_field = text.get(field_start + field.len()..).unwrap_or_default();
        let from_value = after_field.trim_start_matches(is_before_value);
        let after_value = skip_base64(from_value);
        ranges.push(text.len() - from_value.len()..text.len() - after_value.len());
    }
    ranges
}

/// Skips the base64 at the start of `text`, and any following lines that hold nothing but base64.
fn skip_base64(text: &str) -> &str {
    let is_base64 = |character: char| character.is_ascii_alphanumeric() || "+/=".contains(character);
    let mut rest = text.trim_start_matches(is_base64);
    while rest.starts_with(['\r', '\n']) {
        let next_line = rest.trim_start();
        let after_base64 = next_line.trim_start_matches(is_base64);
        let has_base64 = after_base64.len() < next_line.len();
        let has_nothing_else = after_base64.is_empty() || after_base64.starts_with(['\r', '\n']);
        if !has_base64 || !has_nothing_else {
            break;
        }
        rest = after_base64;
    }
    rest
}

/// One certificate in PEM, from its BEGIN marker to its END marker.
struct Block<'a> {
    range: Range<usize>,
    /// What is between two of its lines: a line break with any indentation, or an escaped line break as in JSON.
    line_separator: &'a str,
    certificate: Certificate,
}

impl<'a> Block<'a> {
    /// Reads the block whose BEGIN marker is at `start`. Returns `None` if it only looks like a certificate.
    fn parse(text: &'a str, start: usize) -> Option<Self> {
        let until_next_block = text.get(start + BEGIN.len()..)?.split(BEGIN).next()?;
        let (body, _) = until_next_block.split_once(END)?;
        // A certificate is a DER sequence, so its base64 always starts with `M`.
        let (line_separator, _) = body.split_once('M')?;
        let encoded: String = body.replace("\\n", "").replace("\\r", "").split_whitespace().collect();
        let certificate = STANDARD.decode(encoded).ok()?.into();
        let end = start + BEGIN.len() + body.len() + END.len();
        Some(Self { range: start..end, line_separator, certificate })
    }
}

fn rewrite_pem(text: &str, change: &mut Change<'_>) -> Result<String, Error> {
    let blocks: Vec<Block<'_>> = text.match_indices(BEGIN).filter_map(|(start, _)| Block::parse(text, start)).collect();
    let bundle: Vec<Certificate> = blocks.iter().map(|block| block.certificate.clone()).collect();
    let mut changed = text.to_owned();
    // Editing from the end keeps the earlier ranges valid.
    for Block { mut range, line_separator, certificate } in blocks.into_iter().rev() {
        let replacements = change(&certificate, &bundle)?;
        if replacements == [certificate] {
            continue;
        }
        // A removed block takes its last line break along, unless some other text needs that to start on a new line.
        let next_line = changed.get(range.end..).and_then(|rest| rest.strip_prefix(line_separator));
        if replacements.is_empty() && next_line.is_some_and(|line| line.is_empty() || line.starts_with(BEGIN)) {
            range.end += line_separator.len();
        }
        let pem = to_pem(&replacements);
        changed.replace_range(range, &pem.lines().collect::<Vec<_>>().join(line_separator));
    }
    Ok(changed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::certificate::from_pem;
    use crate::test_certificates::TestCertificate;

    #[test]
    fn a_bundle_is_changed_in_the_form_in_which_it_was_saved() {
        let [old, new] =
            ["old", "new"].map(|name| from_pem(&TestCertificate::authority(name, None).pem).unwrap().remove(0));
        let forms: [fn(&str) -> String; 7] = [
            |pem| pem.to_owned(),
            |pem| format!("\u{feff}# ours\n{pem}-----BEGIN PRIVATE KEY-----\nMAAA\n").replace('\n', "\r\n"),
            |pem| format!("ca: |\n    {}\nnext: 1\n", pem.trim().replace('\n', "\n    ")),
            |pem| serde_json::json!({"ca": pem}).to_string(),
            |pem| format!("- cluster:\n    certificate-authority-data: {}\n    server: x\n", STANDARD.encode(pem)),
            |pem| format!("certificate-authority-data: >-\n  {}\nserver: x\n", STANDARD.encode(pem)),
            |pem| format!("{:#}", serde_json::json!({"client-certificate-data": STANDARD.encode(pem)})),
        ];
        let both = [old.clone(), new.clone()];
        for form in forms {
            let [only_old, old_and_new, only_new] =
                [&both[..1], &both[..], &both[1..]].map(|bundle| form(&to_pem(bundle)));
            assert_eq!(rewrite(&only_old, &mut |_, _| Ok(both.to_vec())).unwrap(), old_and_new);
            let without_old =
                &mut |der: &Certificate, _: &[Certificate]| Ok(if *der == old { vec![] } else { vec![der.clone()] });
            assert_eq!(rewrite(&old_and_new, without_old).unwrap(), only_new);
        }
        let field = |value: &str| format!("certificate-authority-data: |\n  {value}\nserver: x\n");
        let mut wrapped = STANDARD.encode(to_pem(&both[..1]));
        wrapped.insert_str(76, "\n  ");
        let changed = rewrite(&field(&wrapped), &mut |_, _| Ok(both.to_vec())).unwrap();
        assert_eq!(changed, field(&STANDARD.encode(to_pem(&both))));
    }

    #[test]
    fn what_only_looks_like_a_certificate_is_left_alone() {
        for text in [BEGIN, &format!("{BEGIN}é{END}"), &format!("{END}{BEGIN}M!{END}"), "client-certificate-data: é"]
        {
            assert_eq!(rewrite(text, &mut |_, _| Err(Error::Sign)).unwrap(), text);
        }
    }

    #[test]
    fn fuzzed_texts_change_only_where_a_certificate_is_replaced() {
        let pem = to_pem(&[b"0old".to_vec().into()]);
        let seeds = [
            format!("# before\n{pem}{pem}# after"),
            serde_json::json!({"ca": pem}).to_string(),
            format!("certificate-authority-data: >-\n  {}\nserver: x\n", STANDARD.encode(&pem)),
        ];
        let words = format!("{BEGIN}|{END}|client-certificate-data: |M|\\n");
        portcullis_fuzz::fuzz(4000, &seeds, &words, |input| {
            let text = String::from_utf8_lossy(input);
            assert_eq!(rewrite(&text, &mut |der, _| Ok(vec![der.clone()])).unwrap(), text);
            let mut replaced = 0_usize;
            let replace = &mut |_: &Certificate, _: &[Certificate]| {
                replaced += 1;
                Ok(vec![Certificate::from(b"0new".to_vec())])
            };
            let changed = rewrite(&text, replace).unwrap();
            if !KUBECONFIG_FIELDS.iter().any(|field| text.contains(field)) {
                assert_eq!(changed.split(BEGIN).next(), text.split(BEGIN).next());
                assert_eq!(changed.rsplit(END).next(), text.rsplit(END).next());
            }
            assert_eq!(changed == text, replaced == 0);
            (replaced.min(4), text.contains(BEGIN))
        });
    }
}
