//! The graph as the operator has published it, laid out for a page.

use crate::assessment::SYMPTOM_PREFIX;
use crate::graph::Component::{self, *};
use portcullis_api::meta::Condition;

/// The components that the operator reports on, deepest first, each with its label.
const PUBLISHED: [(Component, &str); 23] = [
    (Management, "Management"),
    (Installation, "Installation"),
    (ApiServers, "API servers"),
    (Storage, "Storage"),
    (IngressConfig, "Ingress settings"),
    (RouterCerts, "Router certificates"),
    (CustomRoute, "Custom route"),
    (Services, "Services"),
    (ServiceCa, "Service CA"),
    (Certificates, "Certificates"),
    (PublicCertificate, "Public certificate"),
    (Providers, "Identity providers"),
    (Bundle, "Configuration"),
    (Replicas, "Replicas"),
    (Route, "Route"),
    (Proxy, "Proxy"),
    (Issuer, "Issuer"),
    (Gateway, "Gateway"),
    (Metadata, "Metadata"),
    (WellKnown, "Well-known document"),
    (Webhooks, "Token check"),
    (ApiServices, "User and OAuth APIs"),
    (Clients, "Default clients"),
];

#[derive(Clone, Debug, PartialEq)]
pub struct ChartNode {
    pub label: &'static str,
    /// `healthy`, `waiting`, `degraded`, or `symptom` of a deeper fault.
    pub state: &'static str,
    /// This is empty while the node is healthy.
    pub message: String,
    /// The labels of the nearest nodes that it depends on.
    pub dependencies: Vec<&'static str>,
    /// The length of the longest chain of nodes that it depends on.
    pub depth: usize,
}

/// Builds the chart from the conditions of `authentication.operator.openshift.io/cluster`.
pub fn chart(conditions: &[Condition]) -> Vec<ChartNode> {
    let mut nodes: Vec<(Component, ChartNode)> = Vec::new();
    for (component, label) in PUBLISHED {
        let Some(condition) = conditions.iter().find(|condition| condition.r#type == component.degraded_type()) else {
            continue;
        };
        let dependencies: Vec<_> = nodes.iter().filter(|(other, _)| component.depends_on(*other)).collect();
        let is_nearest = |candidate: Component| !dependencies.iter().any(|(other, _)| other.depends_on(candidate));
        let state = match condition.status.as_str() {
            "False" => "healthy",
            _ if condition.message.starts_with(SYMPTOM_PREFIX) => "symptom",
            "True" => "degraded",
            _ => "waiting",
        };
        let node = ChartNode {
            label,
            state,
            message: if state == "healthy" { String::new() } else { condition.message.replace(SYMPTOM_PREFIX, "") },
            dependencies: dependencies
                .iter()
                .filter(|(other, _)| is_nearest(*other))
                .map(|(_, node)| node.label)
                .collect(),
            depth: dependencies.iter().map(|(_, node)| node.depth + 1).max().unwrap_or(0),
        };
        nodes.push((component, node));
    }
    nodes.into_iter().map(|(_, node)| node).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_needs_the_nearest_of_those_that_the_cluster_has() {
        let conditions =
            [(Installation, "False", ""), (Replicas, "True", "down"), (Issuer, "Unknown", "symptom: closed")]
                .map(|(component, status, message)| Condition::new(component.degraded_type(), status, "", message));
        let nodes: Vec<_> =
            chart(&conditions).into_iter().map(|node| (node.state, node.dependencies, node.depth)).collect();
        assert_eq!(
            nodes,
            [("healthy", vec![], 0), ("degraded", vec!["Installation"], 1), ("symptom", vec!["Replicas"], 2)]
        );
    }
}
