//! Applies the rules to a message, one clause at a time, and records what they find.

use super::messages::{FAILED_LOGIN, HEALTHY_INSTANCES, INSTALLER_GAVE_UP, RECOVERIES, ROLLOUT, SIGNS};
use super::network::{self, Target};
use super::table::{Sign, Table, compile_rule};
use crate::cause::Cause;
use crate::evidence::Evidence;
use crate::pattern::{pattern, split_before};
use crate::quote::Quote;
use crate::reporter::Reporter;
use crate::severity::Severity;
use crate::source::Source;
use regex::Regex;
use std::sync::LazyLock;

struct Rules {
    /// Matches whatever any rule can match, so that most lines cost only one search.
    any: Regex,
    signs: Table<(Cause, Severity)>,
    recoveries: Table<Cause>,
    healthy_instances: Table<(Cause, Reporter)>,
    rollout: Regex,
    installer_gave_up: Regex,
    failed_login: Regex,
}

static RULES: LazyLock<Rules> = LazyLock::new(|| {
    let mut all = Vec::new();
    all.extend(SIGNS.iter().map(|&(_, _, pattern)| pattern));
    all.extend(RECOVERIES.iter().map(|&(_, pattern)| pattern));
    all.extend(HEALTHY_INSTANCES.iter().map(|&(_, _, pattern)| pattern));
    all.extend(network::FAILURES.iter().map(|&(_, pattern)| pattern));
    all.extend([ROLLOUT, INSTALLER_GAVE_UP, FAILED_LOGIN]);
    Rules {
        any: compile_rule(&all.join("|")),
        signs: Table::new(SIGNS.iter().map(|&(cause, severity, pattern)| ((cause, severity), pattern))),
        recoveries: Table::new(RECOVERIES.iter().copied()),
        healthy_instances: Table::new(
            HEALTHY_INSTANCES.iter().map(|&(cause, reporter, pattern)| ((cause, reporter), pattern)),
        ),
        rollout: compile_rule(ROLLOUT),
        installer_gave_up: compile_rule(INSTALLER_GAVE_UP),
        failed_login: compile_rule(FAILED_LOGIN),
    }
});

/// A quick test. If it is false, no rule matches the text.
pub(crate) fn may_match(text: &str) -> bool {
    RULES.any.is_match(text)
}

pub(crate) fn has_sign(text: &str) -> bool {
    may_match(text) && clauses(text).any(|clause| !signs_in(clause, Reporter::Unknown).is_empty())
}

/// Records what `message` shows, and returns the causes that it is a sign of.
pub(crate) fn apply(message: &str, source: &Source, evidence: &mut Evidence) -> Vec<Cause> {
    let mut causes = Vec::new();
    for clause in clauses(message).filter(|clause| may_match(clause)) {
        for Sign { cause, severity, match_start } in signs_in(clause, source.reporter) {
            evidence.add_sign_at(cause, severity, source, clause, match_start);
            causes.push(cause);
        }
        for (cause, _) in RULES.recoveries.matches(clause) {
            evidence.add_recovery(cause, source);
        }
        if RULES.installer_gave_up.is_match(clause) {
            evidence.installer_gave_up = Some(source.clone());
        }
        if source.time.is_none() {
            record_present_state(clause, source, evidence);
        }
    }
    causes
}

/// Applies the rules that count only in a message about the present, and not in an old line of a log.
fn record_present_state(clause: &str, source: &Source, evidence: &mut Evidence) {
    for ((cause, reporter), _) in RULES.healthy_instances.matches(clause) {
        if reporter == source.reporter {
            evidence.has_healthy_instance.insert(cause);
        }
    }
    let concerns_login =
        matches!(source.reporter, Reporter::KubeApiServer | Reporter::Authentication | Reporter::Ingress);
    if concerns_login && RULES.rollout.is_match(clause) {
        evidence.add_rollout(source);
    }
    if RULES.failed_login.is_match(clause) {
        evidence.failed_login = Some(Quote::new(source, clause));
    }
}

/// An OpenShift operator joins its controllers' messages into one, and starts each with the type of its condition.
fn clauses(message: &str) -> impl Iterator<Item = &str> {
    let condition_type = pattern!(r"\b[A-Z][A-Za-z_]+(Degraded|Available|Progressing): ");
    message.lines().flat_map(|line| split_before(line, condition_type))
}

fn signs_in(clause: &str, reporter: Reporter) -> Vec<Sign> {
    let mut signs = Vec::new();
    for ((cause, severity), match_start) in RULES.signs.matches(clause) {
        signs.push(Sign { cause, severity, match_start });
    }
    if reporter != Reporter::Unrelated {
        signs.extend(network::sign_in(clause));
    }
    if reporter == Reporter::KubeApiServer {
        signs.extend(static_pod_sign(clause));
    }
    drop_less_specific(&mut signs);
    match reporter {
        Reporter::Client => adjust_for_client(clause, &mut signs),
        Reporter::Unrelated => {
            for sign in signs.iter_mut().filter(|sign| sign.cause == Cause::Etcd) {
                sign.severity = sign.severity.min(Severity::Partial);
            }
        }
        _ => {}
    }
    signs
}

/// Every operator of static pods uses these words, so they are a sign only from kube-apiserver's operator.
fn static_pod_sign(clause: &str) -> Option<Sign> {
    let severity = if pattern!(r"\b0 nodes are active").is_match(clause) {
        Severity::Blocking
    } else if clause.contains("nodes are failing on revision") {
        Severity::Partial
    } else {
        return None;
    };
    Some(Sign { cause: Cause::ApiServer, severity, match_start: 0 })
}

/// Some messages say exactly what is wrong, in words that a more general rule matches too.
fn drop_less_specific(signs: &mut Vec<Sign>) {
    let causes: Vec<Cause> = signs.iter().map(|sign| sign.cause).collect();
    // A node that waits for the network plugin is not at fault itself.
    if causes.contains(&Cause::NetworkPlugin) {
        signs.retain(|sign| sign.cause == Cause::NetworkPlugin);
    }
    if causes.contains(&Cause::ControlPlaneNode) {
        signs.retain(|sign| sign.cause != Cause::WorkerNode);
    }
    if causes.contains(&Cause::HostedMismatch) {
        signs.retain(|sign| sign.cause != Cause::CertificateUntrusted);
    }
}

fn adjust_for_client(clause: &str, signs: &mut Vec<Sign>) {
    // A client does not use the cluster's own DNS, so a resolver that fails is one outside the cluster.
    for sign in signs.iter_mut().filter(|sign| sign.cause == Cause::Network) {
        sign.cause = Cause::IngressDns;
    }
    // `oc login` often names no host. It calls the API server and the route, and the route fails far more often.
    if signs.is_empty()
        && pattern!(r"x509: |:443\b|unexpected response: 50[23]").is_match(clause)
        && let Some(sign) = network::sign_for_target(clause, Target::Route)
    {
        signs.push(Sign { severity: Severity::Symptom, ..sign });
    }
}
