//! An admin's own pages. If one is broken, its last good text stays in force.

use super::pass::Pass;
use crate::object::secret_text;
use crate::snapshot::Key;
use portcullis_api::bundle::Templates;
use portcullis_api::config::NameReference;
use portcullis_api::names;
use portcullis_api::well_known::CONFIG_NAMESPACE;
use portcullis_health::{Component, Finding, Reason};
use portcullis_template::Page;
use serde_json::Value;
use std::collections::BTreeMap;

/// Updates `in_force` from the Secrets that `spec.templates` names. Returns false if an input is not yet known.
pub(super) fn configure(
    pass: &mut Pass<'_>,
    secrets: &BTreeMap<String, NameReference>,
    in_force: &mut Templates,
) -> bool {
    let mut all_known = true;
    for (page, text) in Page::ALL.into_iter().zip(in_force.each_mut()) {
        let name = secrets.get(page.field()).map_or("", |secret| &secret.name);
        let key = Key::secret(CONFIG_NAMESPACE, name);
        let outcome = if name.is_empty() {
            Ok(String::new())
        } else if names::dns_subdomain(name).is_err() {
            Err(format!("it must name a Secret in {CONFIG_NAMESPACE}"))
        } else if let Some(secret) = pass.read(&key, Component::Providers).known() {
            read(page, &key, secret, text)
        } else {
            all_known = false;
            continue;
        };
        match outcome {
            Ok(new_text) => *text = new_text,
            Err(fault) => {
                let consequence =
                    if text.is_empty() { "the built-in page is shown" } else { "the last good page stays in force" };
                report_invalid(pass, &format!("spec.templates.{}: {fault}; {consequence}", page.field()));
            }
        }
    }
    for field in secrets.keys() {
        if !Page::ALL.iter().any(|page| page.field() == field) {
            report_invalid(
                pass,
                &format!("spec.templates has {field:?}, which is not login, providerSelection or error"),
            );
        }
    }
    all_known
}

fn report_invalid(pass: &mut Pass<'_>, fault: &str) {
    pass.report(Finding::invalid(Component::Providers, Reason::TemplateInvalid, format!("OAuth cluster: {fault}")));
}

fn read(page: Page, key: &Key, secret: Option<&Value>, in_force: &str) -> Result<String, String> {
    let secret = secret.ok_or_else(|| format!("{key} does not exist"))?;
    let file = page.secret_key();
    let text = secret_text(secret, file).ok_or_else(|| format!("{key} has no key {file}"))?;
    let was_checked_before = !in_force.is_empty() && text == in_force;
    if !was_checked_before {
        page.check(&text).map_err(|fault| format!("{key}, key {file}: {fault}"))?;
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde_json::json;

    #[test]
    fn a_file_with_a_byte_order_mark_reads_like_a_plain_one() {
        let page = "<p>{{.Error}}</p>";
        let marked = format!("\u{feff}{page}");
        let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
        for saved in [marked.as_bytes(), &utf16(u16::to_le_bytes), &utf16(u16::to_be_bytes)] {
            let secret = json!({"data": {Page::Error.secret_key(): BASE64_STANDARD.encode(saved)}});
            let key = Key::secret(CONFIG_NAMESPACE, "pages");
            assert_eq!(read(Page::Error, &key, Some(&secret), "").unwrap(), page);
        }
    }
}
