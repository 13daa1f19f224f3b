//! The certificate authorities in a kubeconfig. Only those in the cluster entries that `login` wrote are ever changed.

use super::document::CLUSTERS;
use super::entry::{AUTHORITY_DATA, Entry, LOGIN_EXTENSION};
use super::merged::{Edits, Kubeconfig};
use super::splice::Edit;
use crate::certificates;
use crate::json::text;
use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use portcullis_api::installation::Origin;
use serde_json::Value;
use std::collections::BTreeMap;

/// A certificate authority, and the server that it is trusted to verify.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TrustedAuthority {
    pub url: String,
    pub pem: String,
}

impl Kubeconfig {
    /// Returns every authority that the kubeconfig has for `origin`: PEM, or `None` for the system's roots.
    pub fn authorities_of(&self, origin: &Origin) -> Vec<Option<String>> {
        let is_origin = |url: &str| Origin::parse(url).as_ref() == Some(origin);
        let mut authorities = Vec::new();
        for cluster in self.entries(CLUSTERS) {
            let extension = cluster.login_extension();
            // A member names its own address and authority, so they count only for the hub's context.
            if is_origin(cluster.text("/cluster/server")) && cluster.hub().is_none() {
                let pem = server_authority(cluster);
                // Only in our own entries does a missing authority prove that the system's roots verified the server.
                if pem.is_some() || extension.is_some() {
                    authorities.push(pem);
                }
            }
            if let Some(extension) = extension
                && is_origin(text(extension, "/issuer"))
            {
                authorities.push(inline_authority(extension));
            }
        }
        authorities
    }

    /// Returns the authorities that `login` recorded for `server` and for its issuer.
    pub fn trusted_authorities(&self, server: &str) -> Vec<TrustedAuthority> {
        self.our_clusters(server).into_iter().flat_map(authority_fields).map(|(_, trusted)| trusted).collect()
    }

    /// Replaces authorities from [`Self::trusted_authorities`] with new PEM. One that has changed since is left alone.
    pub async fn replace_authorities(
        &self,
        server: &str,
        replacements: &BTreeMap<TrustedAuthority, String>,
    ) -> Result<()> {
        self.edit(|current| {
            let mut edits = Edits::new();
            for cluster in current.our_clusters(server) {
                let mut value = cluster.value.clone();
                for (pointer, trusted) in authority_fields(cluster) {
                    if let Some(pem) = replacements.get(&trusted)
                        && let Some(field) = value.pointer_mut(&pointer)
                    {
                        *field = STANDARD.encode(pem).into();
                    }
                }
                if value != *cluster.value {
                    let edit = Edit::Replace { list: CLUSTERS, position: cluster.position, value };
                    edits.entry(cluster.file.path.clone()).or_default().push(edit);
                }
            }
            Ok(((), edits))
        })
        .await
    }
}

/// Returns the server's authority and the issuer's, each with the JSON pointer of the field that holds it.
fn authority_fields(cluster: Entry<'_>) -> Vec<(String, TrustedAuthority)> {
    let field_in = |pointer: &str, url_field: &str| {
        let mapping = cluster.value.pointer(pointer)?;
        let url = mapping.get(url_field)?.as_str()?.to_owned();
        let pem = inline_authority(mapping)?;
        Some((format!("{pointer}/{AUTHORITY_DATA}"), TrustedAuthority { url, pem }))
    };
    let mut fields = Vec::from_iter(field_in("/cluster", "server"));
    if let Some(position) = cluster.extensions().position(|extension| extension["name"] == LOGIN_EXTENSION) {
        fields.extend(field_in(&format!("/cluster/extensions/{position}/extension"), "issuer"));
    }
    fields
}

pub(super) fn server_authority(cluster: Entry<'_>) -> Option<String> {
    cluster.value.get("cluster").and_then(inline_authority).or_else(|| authority_file(cluster))
}

/// Returns the PEM in a mapping's `certificate-authority-data`.
fn inline_authority(mapping: &Value) -> Option<String> {
    let encoded = mapping.get(AUTHORITY_DATA)?.as_str()?;
    certificates::extract(&STANDARD.decode(encoded.trim()).ok()?)
}

/// Returns the PEM in the file that a cluster's `certificate-authority` names, which is relative to the kubeconfig.
fn authority_file(cluster: Entry<'_>) -> Option<String> {
    let path = cluster.text("/cluster/certificate-authority");
    if path.is_empty() {
        return None;
    }
    certificates::read(&cluster.file.path.parent()?.join(path)).ok()
}
