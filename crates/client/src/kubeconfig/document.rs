//! Parses the text of one kubeconfig file.

use anyhow::{Result, bail, ensure};
use serde_json::Value;

pub(super) const CLUSTERS: &str = "clusters";
pub(super) const USERS: &str = "users";
pub(super) const CONTEXTS: &str = "contexts";
pub(super) const CURRENT_CONTEXT: &str = "current-context";

/// Returns null for an empty file.
pub(super) fn parse(text: &str) -> Result<Value> {
    let document: Value = match serde_json::from_str(text).or_else(|_| serde_saphyr::from_str(text)) {
        Ok(document) => document,
        // The parser's own message quotes the lines around the error, which can hold a key or a token.
        Err(error) => match error.location() {
            Some(location) => bail!("it is not one valid YAML or JSON document at line {}", location.line()),
            None => bail!("it is not one valid YAML or JSON document"),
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
    value.as_array().is_some_and(|entries| entries.iter().all(Value::is_object))
}
