//! The bundle that the operator has published, which is the only copy of any setting that was deleted since.

use crate::objects;
use anyhow::{Context, Result};
use portcullis_api::bundle::{Bundle, DATA_KEY, POINTER, POINTER_KEY};
use portcullis_api::kinds::{CONFIG_MAP, SECRET};
use portcullis_api::well_known::SERVER_NAMESPACE;
use portcullis_client::json::text;

/// `None` if there is none. A damaged one is an error.
pub async fn bundle(client: &kube::Client) -> Result<Option<Bundle>> {
    let Some((name, packed)) = packed(client).await? else { return Ok(None) };
    let damaged = || format!("Secret {SERVER_NAMESPACE}/{name} is damaged; to go on without its settings, delete it");
    Bundle::unpack(&packed).map(Some).with_context(damaged)
}

/// `None` for a damaged one too, which must not stand in the way of a backup or a restore.
pub async fn bundle_if_sound(client: &kube::Client) -> Result<Option<Bundle>> {
    Ok(packed(client).await?.and_then(|(_, packed)| Bundle::unpack(&packed).ok()))
}

/// The name of its Secret, and its bytes.
async fn packed(client: &kube::Client) -> Result<Option<(String, Vec<u8>)>> {
    let mut missing = String::new();
    loop {
        let pointer = objects::get(client, CONFIG_MAP, SERVER_NAMESPACE, POINTER).await?;
        let name = pointer.as_ref().map_or("", |pointer| text(&pointer.data, &format!("/data/{POINTER_KEY}")));
        if name.is_empty() || name == missing {
            return Ok(None);
        }
        match objects::get(client, SECRET, SERVER_NAMESPACE, name).await? {
            Some(secret) => {
                return Ok(Some((name.to_owned(), objects::secret_value(&secret, DATA_KEY).unwrap_or_default())));
            }
            // The operator may have replaced it since the pointer was read.
            None => name.clone_into(&mut missing),
        }
    }
}
