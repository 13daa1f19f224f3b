//! Parses the text of one kubeconfig file.

use anyhow::{Result, bail, ensure};
use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser};
use serde_saphyr::{Budget, DuplicateKeyPolicy, Options};

pub(super) const CLUSTERS: &str = "clusters";
pub(super) const USERS: &str = "users";
pub(super) const CONTEXTS: &str = "contexts";
pub(super) const CURRENT_CONTEXT: &str = "current-context";

/// Splits off whatever follows the first YAML document, which kubectl does not read.
pub(super) fn split(text: &str) -> (&str, &str) {
    let end = Parser::new_from_str(text).map_while(Result::ok).find(|(event, _)| matches!(event, Event::DocumentEnd));
    let parts = end.and_then(|(_, span)| text.split_at_checked(span.byte_range()?.start));
    parts.filter(|(_, rest)| rest.starts_with("---") || rest.starts_with("...")).unwrap_or((text, ""))
}

/// These accept what kubectl accepts. The limits on depth and on what aliases expand to still apply.
fn options(text: &str) -> Options {
    let mut budget = Budget::default();
    budget.max_nodes += text.len();
    budget.max_events += text.len();
    budget.enforce_alias_anchor_ratio = false;
    serde_saphyr::options! {
        budget: Some(budget),
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        strict_indentation: false,
        reject_unsupported_tags: false,
        emit_comments: false,
    }
}

/// Returns null for an empty file.
pub(super) fn parse(text: &str) -> Result<Value> {
    let from_yaml = |_| serde_saphyr::from_str_with_options(split(text).0, options(text));
    let document: Value = match serde_json::from_str(text).or_else(from_yaml) {
        Ok(document) => document,
        // The parser's own message quotes the lines around the error, which can hold a key or a token.
        Err(error) => match error.location() {
            Some(location) => bail!("it is not valid YAML or JSON at line {}", location.line()),
            None => bail!("it is not valid YAML or JSON"),
        },
    };
    let field = |name: &str| document.get(name).filter(|value| !value.is_null());
    let is_mapping = document.is_null() || document.is_object();
    let is_config = field("kind").is_none_or(|kind| kind == "Config" || kind == "");
    ensure!(is_mapping && is_config, "it is not of kind Config");
    for list in [CLUSTERS, USERS, CONTEXTS] {
        ensure!(field(list).is_none_or(is_list_of_mappings), "its {list} are not a list of entries");
    }
    ensure!(field(CURRENT_CONTEXT).is_none_or(Value::is_string), "its {CURRENT_CONTEXT} is not a name");
    Ok(document)
}

fn is_list_of_mappings(value: &Value) -> bool {
    value.as_array().is_some_and(|entries| entries.iter().all(|entry| entry.is_object() || entry.is_null()))
}
