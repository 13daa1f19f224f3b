//! Fills aggregated ClusterRoles. That is the controller manager's job, and none runs here; without it `view`, `edit`
//! and `admin` would grant nothing.

use futures::StreamExt;
use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule};
use kube::api::{Api, ListParams, PostParams, ResourceExt, WatchParams};
use kube::core::{Selector, SelectorExt};
use std::time::Duration;

const PAUSE: Duration = Duration::from_millis(250);
const WATCH_SECONDS: u32 = 60;
const ROUND_DEADLINE: Duration = Duration::from_secs(70);

pub async fn maintain(client: kube::Client) {
    let api = Api::<ClusterRole>::all(client);
    let round = async || -> Result<(), kube::Error> {
        let version = fill(&api).await?;
        let changes = api.watch(&WatchParams::default().timeout(WATCH_SECONDS).disable_bookmarks(), &version).await?;
        changes.boxed().next().await;
        Ok(())
    };
    loop {
        // A failed round means that the control plane is down, which status reports.
        tokio::time::timeout(ROUND_DEADLINE, round()).await.ok();
        tokio::time::sleep(PAUSE).await;
    }
}

/// Returns the version of the roles that it read.
pub async fn fill(api: &Api<ClusterRole>) -> Result<String, kube::Error> {
    let roles = api.list(&ListParams::default()).await?;
    for role in roles.iter().filter(|role| role.aggregation_rule.is_some()) {
        let rules = gathered_rules(role, &roles.items);
        if role.rules.as_deref().unwrap_or_default() != rules {
            api.replace(&role.name_any(), &PostParams::default(), &ClusterRole { rules: Some(rules), ..role.clone() })
                .await?;
        }
    }
    Ok(roles.metadata.resource_version.unwrap_or_default())
}

/// Follows chains such as admin, edit, view, so that one pass is enough.
fn gathered_rules(role: &ClusterRole, all: &[ClusterRole]) -> Vec<PolicyRule> {
    let (mut reached, mut rules) = (vec![role], Vec::new());
    for position in 0.. {
        let Some(&current) = reached.get(position) else { break };
        let Some(aggregation) = &current.aggregation_rule else {
            rules.extend(current.rules.iter().flatten().cloned());
            continue;
        };
        for selector in aggregation
            .cluster_role_selectors
            .iter()
            .flatten()
            .filter_map(|selector| Selector::try_from(selector.clone()).ok())
        {
            let found: Vec<_> =
                all.iter().filter(|other| selector.matches(other.labels()) && !reached.contains(other)).collect();
            reached.extend(found);
        }
    }
    rules
}
