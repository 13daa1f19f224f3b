//! A condition for each node of the graph, under OpenShift's type and reason wherever they mean the same.
//!
//! A node's Degraded condition is Unknown while it is awaited within its deadline, or cannot be checked.

use crate::summary::condition;
use crate::verdict::Weighed;
use crate::{Component, Verdict};
use portcullis_api::meta::Condition;
use std::collections::BTreeMap;

impl Component {
    pub(crate) fn degraded_type(self) -> &'static str {
        match self {
            Self::Management => "ManagementStateDegraded",
            Self::Installation => "InstallationDegraded",
            Self::ApiServers => "KubeAPIServersDegraded",
            Self::Storage => "StorageDegraded",
            Self::IngressConfig => "IngressConfigDegraded",
            Self::RouterCerts => "RouterCertsDegraded",
            Self::CustomRoute => "CustomRouteControllerDegraded",
            Self::Services => "OAuthServiceDegraded",
            Self::ServiceCa => "SystemServiceCAConfigDegraded",
            Self::Certificates => "CertificatesDegraded",
            Self::PublicCertificate => "ServingCertificateDegraded",
            Self::Providers => "OAuthServerConfigObservationDegraded",
            Self::Bundle => "OAuthConfigDegraded",
            Self::Replicas => "OAuthServerDeploymentDegraded",
            Self::Route => "OAuthConfigRouteDegraded",
            Self::Proxy => "ProxyConfigControllerDegraded",
            Self::Issuer => "OAuthServerRouteEndpointAccessibleControllerDegraded",
            Self::Gateway => "GatewayDegraded",
            Self::Metadata => "OAuthSystemMetadataDegraded",
            Self::WellKnown => "WellKnownReadyControllerDegraded",
            Self::Webhooks => "WebhookAuthenticatorControllerDegraded",
            Self::ApiServices => "APIServicesDegraded",
            Self::Clients => "OAuthClientsControllerDegraded",
            // Only doctor looks at the rest.
            _ => "PrerequisitesDegraded",
        }
    }

    /// The type, the reason when it is False, and the reason when it cannot be checked.
    fn availability(self) -> Option<[&'static str; 3]> {
        Some(match self {
            Self::Replicas => ["OAuthServerDeploymentAvailable", "NoPod", UNCHECKED],
            Self::Issuer => {
                ["OAuthServerRouteEndpointAccessibleControllerAvailable", "EndpointUnavailable", "ResourceNotFound"]
            }
            Self::WellKnown => ["WellKnownAvailable", "NotReady", "PrereqsNotReady"],
            Self::ApiServices => ["APIServicesAvailable", "Error", "PreconditionNotReady"],
            _ => return None,
        })
    }
}

const UNCHECKED: &str = "PreconditionNotFulfilled";

/// Where OpenShift has one reason for what the ClusterOperator tells apart.
fn upstream_reason(component: Component, ours: &'static str) -> &'static str {
    match (component, ours) {
        (Component::Providers, "IdentityProviderInvalid" | "OAuthInvalid" | "TokenConfigInvalid") => "Error",
        (Component::Replicas, "ReplicaDown" | "ReplicaNotReady") => "UnavailablePod",
        (Component::Replicas, "RollingOut") => "PodsUpdating",
        (Component::Replicas, "NotProbed") => UNCHECKED,
        _ => ours,
    }
}

impl Verdict<'_> {
    /// `applicable` holds each component that this cluster has, and whether it could be checked.
    pub fn nodes(&self, applicable: &BTreeMap<Component, bool>) -> Vec<Condition> {
        let mut conditions: Vec<_> =
            applicable.iter().flat_map(|(&component, &is_checked)| self.node(component, is_checked)).collect();
        let mut upgradeable = condition("UnsupportedConfigOverridesUpgradeable", true, self.overrides());
        if upgradeable.is_true() {
            "NoUnsupportedConfigOverrides".clone_into(&mut upgradeable.reason);
        }
        conditions.push(upgradeable);
        conditions
            .into_iter()
            .map(|condition| condition.with_transition_time(self.survey.nodes, self.survey.now))
            .collect()
    }

    fn node(&self, component: Component, is_checked: bool) -> Vec<Condition> {
        let account = |is_chosen: &dyn Fn(&Weighed<'_>) -> bool| {
            // Where there is a gateway, that is what serves the document.
            let is_its =
                |of: Component| of == component || (of, component) == (Component::Gateway, Component::WellKnown);
            let found = self.account(|weighed| is_its(weighed.finding.component) && is_chosen(weighed));
            found.map(|(reason, message)| (upstream_reason(component, reason), message))
        };
        let unchecked = |reason| (!is_checked).then(|| (reason, "it cannot be checked yet".to_owned()));
        let kind = component.degraded_type();
        let mut conditions =
            vec![match (account(&|weighed| weighed.is_degraded), account(&|_| true).or(unchecked(UNCHECKED))) {
                (None, Some((reason, message))) => Condition::new(kind, "Unknown", reason, message),
                (fault, _) => condition(kind, false, fault),
            }];
        if let Some([kind, when_false, when_unchecked]) = component.availability() {
            // One API group that is down is down, although people can still log in.
            let is_down = |weighed: &Weighed<'_>| {
                component == Component::ApiServices
                    || (weighed.finding.blocks_login && self.outage_is_believed)
                    || (component == Component::WellKnown && self.makes_unavailable(weighed.finding))
            };
            let down = account(&is_down).map(|(reason, message)| match reason {
                "NoDeployment" | "PreconditionNotReady" | UNCHECKED => (reason, message),
                _ => (when_false, message),
            });
            conditions.push(condition(kind, true, down.or(unchecked(when_unchecked))));
        }
        if component == Component::Replicas {
            let is_rollout = |weighed: &Weighed<'_>| {
                matches!(weighed.finding.reason, "RollingOut" | "NewGeneration" | "NoDeployment")
            };
            conditions.push(condition("OAuthServerDeploymentProgressing", false, account(&is_rollout)));
        }
        conditions
    }
}
