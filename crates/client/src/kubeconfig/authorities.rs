//! The authorities in the cluster entries that `login` wrote. No other entry is read or changed.

use super::entries::{AUTHORITY_DATA, MARKER, marker};
use super::splice::Edit;
use super::{CLUSTERS, Entry, Kubeconfig, inline_authority};
use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use std::collections::BTreeMap;

/// Where `cluster` holds an authority: a pointer, the URL that it verifies, and its PEM.
fn places(cluster: Entry<'_>) -> Vec<(String, String, String)> {
    let extensions = cluster.value.pointer("/cluster/extensions").and_then(Value::as_array);
    let position = extensions.and_then(|all| all.iter().position(|extension| extension["name"] == MARKER));
    let in_marker = position.map(|position| (format!("/cluster/extensions/{position}/extension"), "issuer"));
    let place = |(pointer, field): (String, &str)| {
        let holder = cluster.value.pointer(&pointer)?;
        Some((
            format!("{pointer}/{AUTHORITY_DATA}"),
            holder.get(field)?.as_str()?.to_owned(),
            inline_authority(holder)?,
        ))
    };
    [("/cluster".to_owned(), "server")].into_iter().chain(in_marker).filter_map(place).collect()
}

impl Kubeconfig {
    fn our_clusters(&self, server: &str) -> Vec<Entry<'_>> {
        self.entries(CLUSTERS)
            .filter(|&entry| entry.text("/cluster/server") == server && marker(entry).is_some())
            .collect()
    }

    /// The URLs of `server` and of its issuer, each with the PEM that verifies it.
    pub fn authorities_at(&self, server: &str) -> Vec<(String, String)> {
        self.our_clusters(server).into_iter().flat_map(places).map(|(_, url, pem)| (url, pem)).collect()
    }

    /// `changes` has the next PEM for pairs from [`Self::authorities_at`]. A pair that has changed since is left alone.
    pub async fn replace_authorities(&self, server: &str, changes: &BTreeMap<(String, String), String>) -> Result<()> {
        self.edit(|fresh| {
            let mut edits = Vec::new();
            for entry in fresh.our_clusters(server) {
                let mut value = entry.value.clone();
                for (pointer, url, pem) in places(entry) {
                    if let Some((field, next)) = value.pointer_mut(&pointer).zip(changes.get(&(url, pem))) {
                        *field = STANDARD.encode(next).into();
                    }
                }
                if value != *entry.value {
                    edits.push((entry.file, Edit::Replace { list: CLUSTERS, position: entry.position, value }));
                }
            }
            Ok(((), edits))
        })
        .await
    }
}
