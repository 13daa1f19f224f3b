//! Fills aggregated ClusterRoles. That is the controller manager's job, and none runs here; without it `view`, `edit`
//! and `admin` would grant nothing.

use futures::StreamExt;
use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule};
use kube::api::{Api, ListParams, PostParams, ResourceExt, WatchParams};
use kube::core::{Selector, SelectorExt};
use std::collections::VecDeque;
use std::time::Duration;

const PAUSE: Duration = Duration::from_millis(250);
const WATCH_SECONDS: u32 = 60;
const ROUND_TIMEOUT: Duration = Duration::from_secs(70);

/// Fills the roles again whenever any ClusterRole changes. This never returns.
pub async fn maintain(client: kube::Client) {
    let api = Api::<ClusterRole>::all(client);
    let round = async || -> Result<(), kube::Error> {
        let version = fill(&api).await?;
        let changes = api.watch(&WatchParams::default().timeout(WATCH_SECONDS).disable_bookmarks(), &version).await?;
        changes.boxed().next().await;
        Ok(())
    };
    loop {
        // A failed round means that the control plane is down, and the status reports that.
        tokio::time::timeout(ROUND_TIMEOUT, round()).await.ok();
        tokio::time::sleep(PAUSE).await;
    }
}

/// Fills the roles once. Returns the resource version of the list that it read.
pub async fn fill(api: &Api<ClusterRole>) -> Result<String, kube::Error> {
    let roles = api.list(&ListParams::default()).await?;
    for role in roles.iter().filter(|role| role.aggregation_rule.is_some()) {
        let rules = aggregated_rules(role, &roles.items);
        if role.rules.as_deref().unwrap_or_default() != rules {
            api.replace(&role.name_any(), &PostParams::default(), &ClusterRole { rules: Some(rules), ..role.clone() })
                .await?;
        }
    }
    Ok(roles.metadata.resource_version.unwrap_or_default())
}

/// This follows chains of aggregation, such as from `admin` to `edit` to `view`, so that one pass is enough.
fn aggregated_rules(role: &ClusterRole, all: &[ClusterRole]) -> Vec<PolicyRule> {
    let mut rules = Vec::new();
    let mut seen = vec![role];
    let mut queue = VecDeque::from([role]);
    while let Some(current) = queue.pop_front() {
        let Some(aggregation) = &current.aggregation_rule else {
            rules.extend(current.rules.iter().flatten().cloned());
            continue;
        };
        for selector in aggregation.cluster_role_selectors.iter().flatten() {
            let Ok(selector) = Selector::try_from(selector.clone()) else { continue };
            for other in all {
                if selector.matches(other.labels()) && !seen.contains(&other) {
                    seen.push(other);
                    queue.push_back(other);
                }
            }
        }
    }
    rules
}
