//! The one cluster and user that an admin command connects with.
//!
//! Kubernetes client libraries are stricter than kubectl. They get only what they need, in its plainest form.

use super::document::{CLUSTERS, CONTEXTS, CURRENT_CONTEXT, USERS};
use super::entry::Entry;
use super::merged::Kubeconfig;
use crate::paths;
use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use std::path::{Path, PathBuf, is_separator};

/// These fields name files, relative to the kubeconfig that holds them.
const PATH_FIELDS: [&str; 4] = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];

/// Returns a kubeconfig that has only `context`, or else the current context. Returns `None` if no file exists.
pub fn select_context(chosen: Option<&Path>, context: Option<&str>) -> Result<Option<Value>> {
    let paths = chosen.map_or_else(paths::default_kubeconfigs, |path| vec![PathBuf::from(path)]);
    let kubeconfig = Kubeconfig::from_files(&paths)?;
    if !kubeconfig.exists() {
        return Ok(None);
    }
    kubeconfig.select(context).map(Some).context("cannot use the kubeconfig")
}

impl Kubeconfig {
    pub(super) fn select(&self, context: Option<&str>) -> Result<Value> {
        let name = context.or(self.current_context()).context("it has no current context; give --context")?;
        let context = self.entry(CONTEXTS, name).with_context(|| format!("it has no context {name}"))?;
        let cluster = self.entry(CLUSTERS, context.text("/context/cluster"));
        let mut cluster = settings(cluster.with_context(|| format!("context {name} names no cluster"))?, "cluster");
        if let Some(Value::String(server)) = cluster.get_mut("server")
            && !server.contains("://")
        {
            server.insert_str(0, "https://");
        }
        let user = self.entry(USERS, context.text("/context/user")).map(|user| settings(user, "user"));
        let mut references = settings(context, "context");
        references.extend(["cluster", "user"].map(|field| (field.to_owned(), name.into())));
        Ok(json!({
            CURRENT_CONTEXT: name,
            CONTEXTS: [{"name": name, "context": references}],
            CLUSTERS: [{"name": name, "cluster": cluster}],
            USERS: [{"name": name, "user": user.unwrap_or_default()}],
        }))
    }
}

fn settings(entry: Entry<'_>, field: &str) -> Map<String, Value> {
    let folder = entry.file.path.parent().unwrap_or(Path::new(""));
    let make_absolute = |path: &mut String| {
        let joined = folder.join(&path);
        *path = std::path::absolute(&joined).unwrap_or(joined).to_string_lossy().into_owned();
    };
    let mut settings = entry.value.get(field).and_then(Value::as_object).cloned().unwrap_or_default();
    remove_unset(&mut settings);
    for (name, value) in &mut settings {
        match value {
            Value::String(path) if PATH_FIELDS.contains(&name.as_str()) => make_absolute(path),
            // Base64 may be wrapped over several lines.
            Value::String(data) if name.ends_with("-data") => data.retain(|character| !character.is_whitespace()),
            Value::Object(plugin) => {
                remove_unset(plugin);
                if let Some(Value::String(command)) = plugin.get_mut("command")
                    && command.contains(is_separator)
                {
                    make_absolute(command);
                }
            }
            Value::Array(extensions) if name == "extensions" => {
                extensions.retain(|item| item.get("name").is_some() && item.get("extension").is_some());
            }
            _ => {}
        }
    }
    settings
}

/// To kubectl, null and an empty string mean that a field is not set.
fn remove_unset(fields: &mut Map<String, Value>) {
    fields.retain(|_, value| !value.is_null() && value != "");
}
