//! OpenShift's own OAuth API server. It can be reached only while the APIServices lead to it.

use crate::documents;
use crate::objects::{self, none_if_not_found, retry};
use crate::transfer::progress::Progress;
use crate::transfer::source::KINDS;
use anyhow::{Context, Result, anyhow};
use kube::api::{DynamicObject, ListParams, Patch, PatchParams};
use portcullis_api::kinds::{self, ApiKind};
use portcullis_api::well_known::{API_GROUPS, BUILT_IN_NAMESPACE, OWNER_LABEL, WAS_AVAILABLE};
use portcullis_api::{Kind, Object};
use portcullis_client::json::text;
use serde_json::json;

pub(super) const DEPLOYMENT: &str = "apiserver";
const SERVICE: &str = "api";
const PAGE_SIZE: u32 = 500;

/// Returns how many of the two API groups lead to a Service in `namespace`.
pub(super) async fn groups_served_from(client: &kube::Client, namespace: &str) -> Result<usize> {
    let mut count = 0;
    for group in API_GROUPS {
        let api_service = objects::get(client, kinds::API_SERVICE, "", &format!("v1.{group}")).await?;
        count +=
            usize::from(api_service.is_some_and(|found| text(&found.data, "/spec/service/namespace") == namespace));
    }
    Ok(count)
}

pub(super) async fn has_both_groups(client: &kube::Client) -> Result<bool> {
    Ok(groups_served_from(client, BUILT_IN_NAMESPACE).await? == API_GROUPS.len())
}

/// Leaves the APIServices as the built-in operator makes them. The service CA signs for that server as it does for ours.
pub(super) async fn give_both_groups(client: &kube::Client) -> Result<()> {
    let api = objects::api(client, kinds::API_SERVICE, "");
    for group in API_GROUPS {
        let name = format!("v1.{group}");
        let spec = json!({
            "group": group,
            "version": "v1",
            "groupPriorityMinimum": 9900,
            "versionPriority": 15,
            "service": {"namespace": BUILT_IN_NAMESPACE, "name": SERVICE, "port": 443},
        });
        objects::create_if_missing(client, &objects::custom(kinds::API_SERVICE, &name, &spec)).await?;
        let metadata = json!({
            "labels": {OWNER_LABEL: null},
            "annotations": {"service.alpha.openshift.io/inject-cabundle": "true", WAS_AVAILABLE: null},
        });
        let patch = Patch::Merge(json!({"metadata": metadata, "spec": spec}));
        retry(&format!("write APIService {name}"), async || api.patch(&name, &PatchParams::default(), &patch).await)
            .await?;
    }
    Ok(())
}

/// Tokens are read first, so that someone who logs in meanwhile does not leave a token without its User.
pub(super) async fn read_all(client: &kube::Client) -> Result<Vec<Object>> {
    let mut all = Vec::new();
    for &(kind, api_kind) in KINDS.iter().rev() {
        all.extend(list(client, kind, api_kind).await?);
    }
    Ok(all)
}

pub(super) async fn list(client: &kube::Client, kind: Kind, api_kind: ApiKind) -> Result<Vec<Object>> {
    let api = objects::api(client, api_kind, "");
    let mut progress = Progress::new(format!("{} read", api_kind.plural));
    let mut params = ListParams::default().limit(PAGE_SIZE);
    let mut listed = Vec::new();
    loop {
        let attempt = async || none_if_not_found(api.list(&params).await);
        let page = retry(&format!("list the built-in server's {}", api_kind.plural), attempt).await?;
        let page = page.with_context(|| format!("the cluster does not serve {}", api_kind.resource()))?;
        for item in &page.items {
            listed.push(decode(kind, item)?);
            progress.advance();
        }
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(listed);
        }
    }
}

fn decode(kind: Kind, item: &DynamicObject) -> Result<Object> {
    let fields = documents::without_nulls(&json!(item));
    // The decoder's own message would quote a value, which may be a secret.
    let mut object = Object::decode(kind, &fields)
        .map_err(|_| anyhow!("one of the built-in server's objects of kind {} cannot be read", kind.name()))?;
    object.meta_mut().forget_managers_unless_applied();
    Ok(object)
}
