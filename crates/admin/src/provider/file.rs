//! Reads the files that `provider add` is given.

use crate::documents;
use anyhow::{Context, Error, Result, ensure};
use portcullis_api::login_settings::only_provider_in;
use portcullis_providers::saved_text;
use serde_json::{Value, json};
use std::path::Path;

/// The operator reads no larger entry of a Secret or a ConfigMap.
const MAX_FILE_BYTES: usize = 512 * 1024;

/// Reads a file, or standard input if `path` is `-`.
pub(super) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let read = || documents::read(path, MAX_FILE_BYTES)?.context("it is larger than 512 KiB");
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// `name` is the one from the command line, if there is one.
pub(super) fn read_provider(path: &Path, name: Option<&str>) -> Result<Value> {
    parse_provider(&read_bytes(path)?, name).with_context(|| format!("cannot use {}", path.display()))
}

fn parse_provider(saved: &[u8], name: Option<&str>) -> Result<Value> {
    let text = saved_text(saved).filter(|text| !text.contains('\0')).context("it is not text in UTF-8")?;
    // Text that is copied from a manual may have the fences of its code block. Blank lines keep the numbers in errors.
    let text = text.lines().map(|line| if line.starts_with("```") { "" } else { line }).collect::<Vec<_>>().join("\n");
    let mut provider = only_provider_in(documents::parse(&text)?).map_err(Error::msg)?;
    match (provider.get("name"), name) {
        (Some(written), Some(name)) => ensure!(written == name, "its provider is not called {name:?}"),
        (None, Some(name)) => json_patch::merge(&mut provider, &json!({"name": name})),
        (_, None) => {}
    }
    Ok(documents::without_nulls(&provider))
}

#[cfg(test)]
mod tests {
    use super::*;

    const BARE: &str = "name: corp\ntype: LDAP\nldap:\n  url: ldaps://a.example/dc=b?uid\n  ca:\n";

    #[test]
    fn a_provider_is_read_however_it_was_copied_and_saved() {
        let expected = json!({"name": "corp", "type": "LDAP", "ldap": {"url": "ldaps://a.example/dc=b?uid"}});
        let item = format!("  - {}", BARE.replace('\n', "\n    "));
        let object = "apiVersion: config.openshift.io/v1\nkind: OAuth\nmetadata: {name: cluster}";
        for text in [
            BARE.to_owned(),
            BARE.replace("name: corp\n", "# Ours\n---\n"),
            format!("identityProviders:\n{item}"),
            format!("{object}\nspec:\n  identityProviders:\n{item}"),
            format!("```yaml\n{BARE}```\n"),
            format!("{expected:#}"),
            item,
        ] {
            let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
            let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
            for saved in [text.into_bytes(), windows.into_bytes(), utf16] {
                assert_eq!(parse_provider(&saved, Some("corp")).unwrap(), expected);
            }
        }
    }

    #[test]
    fn a_file_that_holds_anything_else_is_refused_without_being_quoted() {
        for (text, fault) in [
            (String::new(), "holds 0"),
            (format!("{BARE}---\n{BARE}"), "holds 2"),
            ("s3cret".to_owned(), "not a provider"),
            ("a: [s3cret\nb: }".to_owned(), "well-formed YAML (line"),
            (BARE.replace("corp", "s3cret"), "not called \"corp\""),
            ("spec: {identityProviders: [{}], tokenConfig: s3cret}".to_owned(), "also has \"tokenConfig\""),
        ] {
            let error = parse_provider(text.as_bytes(), Some("corp")).unwrap_err().to_string();
            assert!(error.contains(fault) && !error.contains("s3cret"), "{error}");
        }
    }

    #[test]
    fn a_file_may_have_512_kib() {
        let file = tempfile::NamedTempFile::new().unwrap();
        portcullis_fuzz::assert_limit(512 << 10, |bytes| {
            file.as_file().set_len(bytes as u64).unwrap();
            read_bytes(file.path()).is_ok()
        });
    }

    #[test]
    fn fuzzed_files_give_the_named_provider_and_no_fault_quotes_a_value() {
        let seeds = [
            format!("```yaml\n{BARE}  bindDN: s3cret\n```\n").into_bytes(),
            b"spec:\n  identityProviders:\n  - {type: &a 8e41234, a: *a, b: s3cret}".to_vec(),
            br#"[{"name": "corp", "a": "s3cret", "b": null}]"#.to_vec(),
            "\u{feff}type: LDAP\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ];
        portcullis_fuzz::fuzz(500, &seeds, "- |: |\n  |---\n|```|&a |*a|nan|~", |saved| {
            let provider = parse_provider(saved, Some("corp")).map_err(|error| {
                let fault = format!("{error:#}");
                // The name of a stray field is the one thing that may be quoted.
                assert!(fault.starts_with("it also has") || !fault.contains("s3cret"), "{fault}");
                fault.chars().take(12).collect::<String>()
            })?;
            assert_eq!(provider["name"], "corp");
            assert_eq!(parse_provider(json!([provider]).to_string().as_bytes(), None).unwrap(), provider);
            Ok::<_, String>(provider.as_object().unwrap().len())
        });
    }
}
