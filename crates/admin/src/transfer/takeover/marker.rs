//! The ConfigMap that says whose data counts. The operator takes nothing over until it says that ours does.

use crate::objects;
use anyhow::{Result, bail};
use k8s_openapi::api::core::v1::ConfigMap;
use portcullis_api::well_known::{OWNER, SERVER_NAMESPACE, TAKEOVER, TAKEOVER_HOLDER};

const BUILT_IN: &str = "built-in";
const COPIED_KEY: &str = "copied";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Holder {
    /// Our records are only a copy, and may be replaced.
    BuiltIn,
    /// If our records did not begin as a copy, one that is missing has not necessarily been deleted.
    Portcullis { began_as_copy: bool },
}

pub(super) async fn read(client: &kube::Client) -> Result<Option<Holder>> {
    let Some(marker) = objects::get_namespaced::<ConfigMap>(client, SERVER_NAMESPACE, TAKEOVER).await? else {
        return Ok(None);
    };
    let data = marker.data.unwrap_or_default();
    let value_of = |key: &str| data.get(key).map_or("", String::as_str);
    Ok(Some(match value_of(TAKEOVER_HOLDER) {
        BUILT_IN => Holder::BuiltIn,
        OWNER => Holder::Portcullis { began_as_copy: value_of(COPIED_KEY) == "true" },
        _ => {
            bail!("ConfigMap {SERVER_NAMESPACE}/{TAKEOVER} is damaged: {TAKEOVER_HOLDER} must be {BUILT_IN} or {OWNER}")
        }
    }))
}

/// Whether the records are left over from before the built-in server got its data back.
pub(in crate::transfer) async fn is_handed_back(client: &kube::Client) -> Result<bool> {
    Ok(read(client).await? == Some(Holder::BuiltIn))
}

pub(super) async fn write(client: &kube::Client, holder: Holder) -> Result<()> {
    let entries = match holder {
        Holder::BuiltIn => vec![(TAKEOVER_HOLDER, BUILT_IN.to_owned())],
        Holder::Portcullis { began_as_copy } => {
            vec![(TAKEOVER_HOLDER, OWNER.to_owned()), (COPIED_KEY, began_as_copy.to_string())]
        }
    };
    let marker = ConfigMap {
        metadata: objects::metadata(SERVER_NAMESPACE, TAKEOVER),
        data: Some(entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()),
        ..ConfigMap::default()
    };
    objects::apply(client, &objects::mark_as_ours(objects::to_dynamic(&marker)?)).await
}
