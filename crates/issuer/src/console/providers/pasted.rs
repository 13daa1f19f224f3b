//! Reads one provider from the YAML or JSON that someone has pasted.

use portcullis_api::config::IdentityProvider;
use portcullis_api::login_settings::{check_provider, only_provider_in};
use portcullis_api::provider_options::ProviderOptions;
use portcullis_providers::require_limited_audience;
use portcullis_replica::drop_nulls;
use serde_json::Value;

const MAX_DEPTH: usize = 16;
/// This limit and the next apply after aliases have been expanded.
const MAX_NODES: usize = 10_000;
const MAX_TEXT_BYTES: usize = 64 * 1024;

/// Returns the provider as it is written, and as it is read.
pub(super) fn checked(text: &str, options: &ProviderOptions) -> Result<(Value, IdentityProvider), String> {
    let provider = parse(text)?;
    let config = check_provider(&provider)?;
    require_limited_audience(&config, &options.by_name.get(&config.name).cloned().unwrap_or_default())?;
    Ok((provider, config))
}

/// The parser's message is left out, because it quotes the text, which may hold a secret.
fn parse(text: &str) -> Result<Value, String> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_depth: MAX_DEPTH, max_nodes: MAX_NODES, max_total_scalar_bytes: MAX_TEXT_BYTES },
        strict_booleans: true,
        with_snippet: false,
    };
    let documents = serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
        let place = error.location().map(|place| format!(" (line {})", place.line())).unwrap_or_default();
        format!("it is not well-formed YAML of at most {MAX_DEPTH} levels and {MAX_NODES} values{place}")
    })?;
    let mut provider = only_provider_in(documents)?;
    drop_nulls(&mut provider);
    Ok(provider)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_provider_is_read_as_people_copy_it() {
        for text in [
            "name: corp\r\ntype: LDAP\r\n",
            "  - name: corp\r\n    type: LDAP\r\n    mappingMethod:\r\n",
            "kind: OAuth\nspec:\n  identityProviders:\n  - {name: corp, type: LDAP}",
            r#"{"name": "corp", "type": "LDAP"}"#,
        ] {
            assert_eq!(parse(text), Ok(json!({"name": "corp", "type": "LDAP"})), "{text}");
        }
    }

    #[test]
    fn a_provider_that_would_let_in_anyone_is_refused() {
        let github = |more: &str| {
            let text = format!("name: hub\ntype: GitHub\ngithub:\n  clientID: a\n  clientSecret: {{name: b}}\n{more}");
            checked(&text, &ProviderOptions::default())
        };
        assert!(github("").is_err());
        assert!(github("  organizations: [ours]").is_ok());
    }

    #[test]
    fn anything_else_is_refused_without_being_quoted() {
        for (text, cause) in [
            ("", "holds 0"),
            ("- name: a\n- name: b", "holds 2"),
            ("name: a\nname: s3cret", "(line 2)"),
            (&"[".repeat(1000), "16 levels"),
        ] {
            assert!(parse(text).is_err_and(|error| error.contains(cause) && !error.contains("s3cret")), "{text}");
        }
    }

    #[test]
    fn fuzzed_providers_mean_the_same_as_json_and_no_fault_quotes_a_value() {
        let seeds = [
            "name: corp\ntype: HTPasswd\nhtpasswd:\n  fileData: {name: s3cret}\nmappingMethod:\n",
            "spec:\n  identityProviders:\n  - {name: &a corp, type: LDAP, ldap: {url: *a, bindDN: s3cret}}",
        ];
        portcullis_fuzz::fuzz_text(500, &seeds, "- |: |\n  |---\n|&a |*a|<<: |!!binary |~", |text| {
            let provider = parse(text).map_err(|fault| {
                // The name of a stray field is the one thing that may be quoted.
                assert!(fault.starts_with("it also has") || !fault.contains("s3cret"), "{fault}");
                fault.chars().take(12).collect::<String>()
            })?;
            assert_eq!(parse(&json!([provider]).to_string()).as_ref(), Ok(&provider));
            Ok::<_, String>((provider.as_object().unwrap().len(), checked(text, &ProviderOptions::default()).is_ok()))
        });
    }
}
