//! Says what is wrong in this cluster's own names, and what to do about it.

use super::candidates::Candidate;
use crate::advice::{RemedyBuilder, sentence};
use crate::cause::Cause;
use crate::evidence::{Basis, Evidence};
use crate::platform::Feature;
use crate::reporter::Reporter;
use crate::rules::{self, Rule};
use crate::source::Origin;
use crate::values::Values;
use portcullis_health::remedy::{self, Place, Step};

/// The steps of this many rules come before a cause's general ones.
const MAX_RULES: usize = 3;

#[derive(Default)]
pub(super) struct Remedy {
    pub rule: Option<&'static Rule>,
    /// What the rule's message means here.
    pub meaning: Option<String>,
    /// Other causes that fit the evidence too. The first step tells them apart.
    pub alternatives: Vec<Cause>,
    pub steps: Vec<Step>,
}

/// `first` is a remedy that comes before all others, such as waiting for a rollout.
pub(super) fn of(evidence: &Evidence, candidate: &Candidate<'_>, first: Option<&str>) -> Remedy {
    if let Some(remedy) = of_portcullis(evidence, candidate) {
        return remedy;
    }
    let matched = matched_rules(candidate);
    let values = matched.first().map_or_else(|| values_of_objects(candidate), |(_, values)| values.clone());
    let mut builder = RemedyBuilder::new(&evidence.platform);
    let mut remedy = Remedy::default();
    if let Some(&(rule, _)) = matched.first() {
        remedy.rule = Some(rule);
        remedy.meaning = Some(sentence(&rule.meaning, &evidence.platform.complete(&values)));
        if let Some(ambiguity) = &rule.or {
            remedy.alternatives =
                ambiguity.causes.iter().copied().filter(|&cause| is_still_possible(evidence, cause)).collect();
            if !remedy.alternatives.is_empty() {
                builder.add_distinguishing_command(ambiguity, &values);
            }
        }
    }
    if let Some(name) = first {
        builder.add_named(name, &values);
    }
    // Whatever stops inside CRC's one machine has the same few causes.
    if evidence.platform.has(Feature::Crc) && !candidate.cause.needs_a_person() {
        builder.add_named("restart-crc", &values);
    }
    for (rule, own_values) in matched.iter().take(MAX_RULES) {
        builder.add(&rule.remedy, own_values);
    }
    if !builder.is_complete() {
        builder.add_named(candidate.cause.detail(), &values);
    }
    Remedy { steps: builder.finish(), ..remedy }
}

/// Returns each rule once, with the values of its own message. Another message may be about another person or provider.
fn matched_rules(candidate: &Candidate<'_>) -> Vec<(&'static Rule, Values)> {
    let of_objects = values_of_objects(candidate);
    let mut matched: Vec<(&'static Rule, Values)> = Vec::new();
    for (kind, sample) in candidate.samples() {
        let rule = kind.rule().filter(|rule| matched.iter().all(|(known, _)| known != rule));
        matched.extend(rule.map(|rule| (rule, sample.values.clone().or(&of_objects))));
    }
    matched
}

/// Returns the name of a node or a pod that has failed.
fn values_of_objects(candidate: &Candidate<'_>) -> Values {
    let states = candidate.samples().filter(|(kind, _)| kind.basis == Basis::State);
    states.fold(Values::default(), |values, (_, sample)| values.or(&sample.values))
}

/// For a cluster with Portcullis, the steps are those that `wait` and the console give.
fn of_portcullis(evidence: &Evidence, candidate: &Candidate<'_>) -> Option<Remedy> {
    if let Some((_, finding)) = candidate.samples().find(|(kind, _)| matches!(kind.basis, Basis::Finding(_))) {
        return Some(Remedy { steps: finding.remedy.clone(), ..Remedy::default() });
    }
    if !evidence.platform.suits(Feature::Portcullis) {
        return None;
    }
    if candidate.cause == Cause::Operator {
        return Some(Remedy { steps: remedy::of_stopped_operator(), ..Remedy::default() });
    }
    let reason = rules::usual_reason(candidate.cause)?;
    let mut meaning = None;
    let mut subject = String::new();
    // A provider's error means the same whoever logs it, whereas other rules describe OpenShift's own parts.
    if candidate.cause == Cause::IdentityProvider
        && let Some((rule, values)) = matched_rules(candidate).into_iter().next()
    {
        let values = evidence.platform.complete(&values);
        meaning = Some(sentence(&rule.meaning, &values));
        subject = values.get("provider").map(remedy::provider_label).unwrap_or_default();
    }
    Some(Remedy { meaning, steps: remedy::of_reason(Some(reason), &subject, Place::Cluster), ..Remedy::default() })
}

/// Whether the rest of the evidence leaves this cause open.
fn is_still_possible(evidence: &Evidence, cause: Cause) -> bool {
    let api_answers = evidence.statuses.values().any(|status| status.source().origin == Origin::Present);
    !(api_answers && matches!(cause, Cause::ApiServer | Cause::ApiDns))
}

/// Says how to reach the cluster, if `oc login` cannot work until the cause is fixed and a step needs `oc`.
pub(super) fn access(evidence: &Evidence, candidate: &Candidate<'_>, steps: &[Step]) -> Option<Step> {
    let needs_session = |command: &str| command.starts_with("oc ") && !command.starts_with("oc login");
    let status = evidence.latest_status(Reporter::Authentication);
    let login_may_work = if candidate.is_reported_only_by(Reporter::Client) {
        matches!(candidate.cause, Cause::CertificateUntrusted | Cause::Proxy)
    } else {
        status.is_some_and(|status| status.is_available == Some(true))
    };
    // An admin may have another provider, or another client.
    let only_some_fail = candidate.cause.shows_only_at_login() || candidate.cause == Cause::OperatorConfig;
    if login_may_work || only_some_fail || !steps.iter().filter_map(|step| step.command.as_deref()).any(needs_session) {
        return None;
    }
    let mut builder = RemedyBuilder::new(&evidence.platform);
    builder.add_named("kubeconfig-without-login", &Values::default());
    builder.finish().into_iter().next()
}
