//! An admin's own pages. A broken one keeps its last good text.

use super::Pass;
use crate::object::secret_value;
use crate::snapshot::Key;
use portcullis_api::bundle::Templates;
use portcullis_api::config::NameReference;
use portcullis_api::names;
use portcullis_api::well_known::CONFIG_NAMESPACE;
use portcullis_health::{Component, Finding, Reason};
use portcullis_template::Page;
use serde_json::Value;
use std::collections::BTreeMap;

/// Updates `in_force`. False if an input is not yet known.
pub(super) fn configure(
    pass: &mut Pass<'_>,
    named: &BTreeMap<String, NameReference>,
    in_force: &mut Templates,
) -> bool {
    let mut all_known = true;
    for (page, text) in Page::ALL.into_iter().zip(in_force.each_mut()) {
        let name = named.get(page.field()).map_or("", |secret| &secret.name);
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
            Ok(good) => *text = good,
            Err(fault) => {
                let shown =
                    if text.is_empty() { "the built-in page is shown" } else { "the last good page stays in force" };
                invalid(pass, format!("spec.templates.{}: {fault}; {shown}", page.field()));
            }
        }
    }
    for field in named.keys().filter(|field| Page::ALL.iter().all(|page| page.field() != *field)) {
        invalid(pass, format!("spec.templates has {field:?}, which is not login, providerSelection or error"));
    }
    all_known
}

fn invalid(pass: &mut Pass<'_>, fault: String) {
    pass.report(Finding::invalid(Component::Providers, Reason::TemplateInvalid, format!("OAuth cluster: {fault}")));
}

fn read(page: Page, key: &Key, secret: Option<&Value>, in_force: &str) -> Result<String, String> {
    let (secret, file) = (secret.ok_or_else(|| format!("{key} does not exist"))?, page.secret_key());
    let saved = secret_value(secret, file).ok_or_else(|| format!("{key} has no key {file}"))?;
    let text = encoding_rs::UTF_8.decode(&saved).0.into_owned();
    if text.is_empty() || text != in_force {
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
