//! Follows one ConfigMap.

use futures::{Stream, StreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::runtime::watcher;
use std::collections::BTreeMap;
use std::time::Duration;

/// Watches are short, so that one on an API server that has hung is soon replaced.
const WATCH_SECONDS: u32 = 10;
const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// A ConfigMap's data, each time it is written. Deleting it yields nothing, so the last good value stays in force.
pub fn watch(
    client: &kube::Client,
    namespace: &str,
    name: &'static str,
) -> impl Stream<Item = BTreeMap<String, String>> + use<> {
    let api = kube::Api::<ConfigMap>::namespaced(client.clone(), namespace);
    let config = watcher::Config::default().fields(&format!("metadata.name={name}")).timeout(WATCH_SECONDS);
    watcher(api, config).filter_map(move |event| async move {
        match event {
            Ok(watcher::Event::Apply(found) | watcher::Event::InitApply(found)) => found.data,
            Ok(_) => None,
            Err(error) => {
                tracing::debug!(%error, name, "a ConfigMap cannot be watched");
                tokio::time::sleep(RETRY_PAUSE).await;
                None
            }
        }
    })
}
