//! The conditions of each node of the graph, under OpenShift's types and reasons wherever they mean the same.

use crate::assessment::{Assessment, RankedFinding};
use crate::graph::Component;
use crate::reason::Reason;
use crate::summary::login_condition;
use portcullis_api::meta::Condition;
use std::collections::BTreeMap;

/// How OpenShift reports that a component is available. Only some components have such a condition.
struct Availability {
    condition_type: &'static str,
    reason_when_down: Reason,
    reason_when_unchecked: Reason,
}

fn availability(component: Component) -> Option<Availability> {
    let (condition_type, reason_when_down, reason_when_unchecked) = match component {
        Component::Replicas => ("OAuthServerDeploymentAvailable", Reason::NoPod, Reason::PreconditionNotFulfilled),
        Component::Issuer => (
            "OAuthServerRouteEndpointAccessibleControllerAvailable",
            Reason::EndpointUnavailable,
            Reason::ResourceNotFound,
        ),
        Component::WellKnown => ("WellKnownAvailable", Reason::NotReady, Reason::PrereqsNotReady),
        Component::ApiServices => ("APIServicesAvailable", Reason::Error, Reason::PreconditionNotReady),
        _ => return None,
    };
    Some(Availability { condition_type, reason_when_down, reason_when_unchecked })
}

const UNCHECKED_MESSAGE: &str = "it cannot be checked yet";

impl Assessment<'_> {
    /// `components` holds each component that this cluster has, and whether it could be checked.
    pub fn nodes(&self, components: &BTreeMap<Component, bool>) -> Vec<Condition> {
        let mut conditions = Vec::new();
        for (&component, &is_checked) in components {
            conditions.push(self.degraded_condition(component, is_checked));
            conditions.extend(self.available_condition(component, is_checked));
            if component == Component::Replicas {
                let rollout = self.describe_node(component, |ranked| ranked.finding.reason.is_rollout());
                conditions.push(login_condition("OAuthServerDeploymentProgressing", false, rollout));
            }
        }
        conditions.push(self.upgradeable_condition());
        let observations = &self.observations;
        let with_time =
            |condition: Condition| condition.with_transition_time(observations.previous_nodes, observations.now);
        conditions.into_iter().map(with_time).collect()
    }

    /// It is Unknown while the component is awaited within its deadline, or cannot be checked.
    fn degraded_condition(&self, component: Component, is_checked: bool) -> Condition {
        let kind = component.degraded_type();
        if let Some(fault) = self.describe_node(component, |ranked| ranked.is_degraded) {
            return login_condition(kind, false, Some(fault));
        }
        if let Some((reason, message)) = self.describe_node(component, |_| true) {
            return Condition::new(kind, "Unknown", reason.as_str(), message);
        }
        if !is_checked {
            return Condition::new(kind, "Unknown", Reason::PreconditionNotFulfilled.as_str(), UNCHECKED_MESSAGE);
        }
        login_condition(kind, false, None)
    }

    fn available_condition(&self, component: Component, is_checked: bool) -> Option<Condition> {
        let availability = availability(component)?;
        let takes_it_down = |ranked: &RankedFinding<'_>| {
            let is_outage = ranked.finding.blocks_login && self.may_report_outage;
            match component {
                // An API group can be down although people can still log in.
                Component::ApiServices => true,
                Component::WellKnown => is_outage || self.makes_unavailable(ranked.finding),
                _ => is_outage,
            }
        };
        let problem = match self.describe_node(component, takes_it_down) {
            Some((
                reason @ (Reason::NoDeployment | Reason::PreconditionNotReady | Reason::PreconditionNotFulfilled),
                message,
            )) => Some((reason, message)),
            Some((_, message)) => Some((availability.reason_when_down, message)),
            None if is_checked => None,
            None => Some((availability.reason_when_unchecked, UNCHECKED_MESSAGE.to_owned())),
        };
        Some(login_condition(availability.condition_type, true, problem))
    }

    fn upgradeable_condition(&self) -> Condition {
        let mut condition = login_condition("UnsupportedConfigOverridesUpgradeable", true, self.describe_overrides());
        if condition.is_true() {
            condition.reason = Reason::NoUnsupportedConfigOverrides.to_string();
        }
        condition
    }

    fn describe_node(
        &self,
        component: Component,
        include: impl Fn(&RankedFinding<'_>) -> bool,
    ) -> Option<(Reason, String)> {
        // Where there is a gateway, it serves the well-known document, so its findings count for that node too.
        let counts =
            |other: Component| other == component || (other == Component::Gateway && component == Component::WellKnown);
        let (reason, message) = self.describe(|ranked| counts(ranked.finding.component) && include(ranked))?;
        Some((reason.in_openshift_terms(), message))
    }
}
