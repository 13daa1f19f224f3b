//! Certificates inside other text: PEM files, PEM within YAML or JSON, and a kubeconfig's fields. All else in the text
//! stays as it is, byte for byte.

use crate::Error;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustls::pki_types::CertificateDer;
use std::ops::Range;

const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";
const KUBECONFIG_FIELDS: [&str; 2] = ["certificate-authority-data", "client-certificate-data"];
const LINE_LENGTH: usize = 64;

pub type Certificate = CertificateDer<'static>;

/// Given one certificate and all those of its bundle, says which take its place.
pub type Change<'a> = dyn FnMut(&Certificate, &[Certificate]) -> Result<Vec<Certificate>, Error> + 'a;

pub fn rewrite(text: &str, change: &mut Change<'_>) -> Result<String, Error> {
    let mut text = rewrite_pem(text, change)?;
    for field in KUBECONFIG_FIELDS {
        let mut edits = Vec::new();
        for place in values_of(field, &text) {
            let digits: String = text.get(place.clone()).unwrap_or_default().split_whitespace().collect();
            let Ok(pem) = STANDARD.decode(digits) else { continue };
            let pem = String::from_utf8_lossy(&pem);
            let changed = rewrite_pem(&pem, change)?;
            edits.extend((changed != pem).then(|| (place, STANDARD.encode(changed))));
        }
        edits.into_iter().rev().for_each(|(place, value)| text.replace_range(place, &value));
    }
    Ok(text)
}

/// A value may be quoted, or in a YAML block of one or more lines.
fn values_of(field: &str, text: &str) -> Vec<Range<usize>> {
    let is_base64 = |character: char| character.is_ascii_alphanumeric() || "+/=".contains(character);
    let place = |(start, _): (usize, &str)| {
        let value = text
            .get(start + field.len()..)?
            .trim_start_matches(|it: char| it.is_whitespace() || "\\\"':>|-".contains(it));
        let mut rest = value.trim_start_matches(is_base64);
        while rest.starts_with(['\r', '\n']) {
            let line = rest.trim_start();
            let after = line.trim_start_matches(is_base64);
            if after.len() == line.len() || !(after.is_empty() || after.starts_with(['\r', '\n'])) {
                break;
            }
            rest = after;
        }
        Some(text.len() - value.len()..text.len() - rest.len())
    };
    text.match_indices(field).filter_map(place).collect()
}

struct Block<'a> {
    place: Range<usize>,
    /// What parts its lines: a line end with any indentation, or its escaped form.
    separator: &'a str,
    certificate: Certificate,
}

fn blocks(text: &str) -> Vec<Block<'_>> {
    let mut start = 0;
    let mut found = Vec::new();
    for (position, part) in text.split(BEGIN).enumerate() {
        let length = part.len() + if position == 0 { 0 } else { BEGIN.len() };
        found.extend(Some(part).filter(|_| position > 0).and_then(|part| {
            let body = part.split_once(END)?.0;
            // A certificate is a DER sequence, whose base64 starts so.
            let separator = body.split_once('M')?.0;
            let digits: String = body.replace("\\n", "").replace("\\r", "").split_whitespace().collect();
            let certificate = STANDARD.decode(digits).ok()?.into();
            Some(Block { place: start..start + BEGIN.len() + body.len() + END.len(), separator, certificate })
        }));
        start += length;
    }
    found
}

fn rewrite_pem(text: &str, change: &mut Change<'_>) -> Result<String, Error> {
    let blocks = blocks(text);
    let bundle: Vec<_> = blocks.iter().map(|block| block.certificate.clone()).collect();
    let mut changed = text.to_owned();
    for Block { mut place, separator, certificate } in blocks.into_iter().rev() {
        let replacements = change(&certificate, &bundle)?;
        if replacements == [certificate] {
            continue;
        }
        let rest = changed.get(place.end..).and_then(|rest| rest.strip_prefix(separator));
        if replacements.is_empty() && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(BEGIN)) {
            place.end += separator.len();
        }
        let lines: Vec<String> = replacements.iter().flat_map(lines).collect();
        changed.replace_range(place, &lines.join(separator));
    }
    Ok(changed)
}

fn lines(certificate: &Certificate) -> Vec<String> {
    let digits = STANDARD.encode(certificate);
    let body = digits.as_bytes().chunks(LINE_LENGTH).map(|line| String::from_utf8_lossy(line).into_owned());
    [BEGIN.to_owned()].into_iter().chain(body).chain([END.to_owned()]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::certificate::{from_pem, to_pem};
    use crate::specimens::Specimen;

    #[test]
    fn a_bundle_is_changed_in_the_form_in_which_it_was_saved() {
        let [old, new] = ["old", "new"].map(|name| from_pem(&Specimen::authority(name, None).pem).unwrap().remove(0));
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
            let [first, middle, last] = [&both[..1], &both[..], &both[1..]].map(|held| form(&to_pem(held)));
            assert_eq!(rewrite(&first, &mut |_, _| Ok(both.to_vec())).unwrap(), middle);
            let without_old =
                &mut |it: &Certificate, _: &[Certificate]| Ok(Vec::from_iter((*it != old).then(|| it.clone())));
            assert_eq!(rewrite(&middle, without_old).unwrap(), last);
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
}
