//! Applies the rules to a message, one clause at a time, and records what they find.

use super::catalogue::catalogue;
use super::network::{self, NetworkError};
use super::rule::Rule;
use super::{common_values, progress};
use crate::cause::Cause;
use crate::evidence::{Basis, Evidence, Occurrences, Sample, SignKind};
use crate::pattern::{Caseless, pattern, split_before};
use crate::program::Program;
use crate::quote::Quote;
use crate::reporter::Reporter;
use crate::severity::Severity;
use crate::source::Source;
use crate::values::Values;
use regex::Regex;

/// A rule that matches a clause.
struct Match {
    rule: &'static Rule,
    pattern: Option<&'static Regex>,
    error: Option<NetworkError>,
}

/// A quick test. If it is false, no rule matches the text.
pub(crate) fn may_match(text: &str) -> bool {
    catalogue().may_match(&Caseless::new(text))
}

pub(crate) fn has_sign(text: &str) -> bool {
    let is_sign = |found: &Match| found.rule.cause.is_some();
    may_match(text)
        && clauses(text).any(|clause| matches(&Caseless::new(clause), Reporter::Unknown).iter().any(is_sign))
}

/// Records what `message` shows, and returns the causes that it is a sign of.
pub(crate) fn apply(message: &str, source: &Source, evidence: &mut Evidence) -> Vec<Cause> {
    apply_to_error(message, source, None, evidence)
}

/// The same as [`apply`]. If `message` is an error of `program`, each clause that no rule explains is recorded too.
pub(crate) fn apply_to_error(
    message: &str,
    source: &Source,
    program: Option<Program>,
    evidence: &mut Evidence,
) -> Vec<Cause> {
    // If a status has clauses that start with a controller's condition type, only those can be unrecognised errors.
    // The rest is its heading, or the end of a message that has many lines.
    let has_controller_clauses = program.is_some() && source.is_status() && condition_type().is_match(message);
    let mut causes = Vec::new();
    for clause in clauses(message).map(Caseless::new) {
        let mut found = Vec::new();
        if catalogue().may_match(&clause) {
            progress::record(&clause, source, evidence);
            found = matches(&clause, source.reporter);
        }
        for one in &found {
            record(one, &clause, source, evidence);
            causes.extend(one.rule.cause);
        }
        let program = if found.is_empty() {
            program.filter(|_| !has_controller_clauses || condition_type().is_match(clause.original))
        } else if found.iter().all(|one| one.rule.wrapper) {
            program.or(Program::of_reporter(source.reporter))
        } else {
            None
        };
        if let Some(program) = program
            && !catalogue().is_harmless(&clause)
        {
            evidence.add_unrecognised(program, source, clause.original);
        }
    }
    causes
}

fn condition_type() -> &'static Regex {
    pattern!(r"\b[A-Z][A-Za-z_]+(Degraded|Available|Progressing): ")
}

/// An OpenShift operator joins its controllers' messages into one, and starts each with the type of its condition.
fn clauses(message: &str) -> impl Iterator<Item = &str> {
    message.lines().flat_map(|line| split_before(line, condition_type()))
}

/// Returns the first rule of each cause that matches, without those that another of them overrides.
fn matches(clause: &Caseless<'_>, reporter: Reporter) -> Vec<Match> {
    let catalogue = catalogue();
    let patterns = catalogue.matching_patterns(clause);
    // Whatever an unrelated operator cannot reach, login may not need.
    let error = network::error_in(clause).filter(|_| reporter != Reporter::Unrelated);
    let mut found: Vec<Match> = Vec::new();
    for rule in &catalogue.rules {
        let pattern = patterns.get(&rule.position).copied();
        // A rule that needs another may turn out not to count, so it does not keep later rules from matching.
        let is_first = || !found.iter().any(|other| other.rule.cause == rule.cause && other.rule.needs.is_empty());
        if (pattern.is_some() || rule.patterns.is_empty())
            && fits_network_error(rule, error)
            && (rule.from.is_empty() || rule.from.contains(&reporter))
            && is_first()
            && !catalogue.is_exception(rule, clause)
        {
            found.push(Match { rule, pattern, error });
        }
    }
    let overridden: Vec<Cause> = found.iter().flat_map(|one| one.rule.overrides.iter().copied()).collect();
    found.retain(|one| one.rule.cause.is_none_or(|cause| !overridden.contains(&cause)));
    // The words around an error count only if the error itself is neither known nor harmless.
    let is_known = found.iter().any(|one| one.rule.cause.is_some() && !one.rule.wrapper);
    found.retain(|one| !one.rule.wrapper || !(is_known || catalogue.is_harmless(clause)));
    found
}

fn fits_network_error(rule: &Rule, error: Option<NetworkError>) -> bool {
    if rule.to.is_empty() && rule.failure.is_empty() {
        return true;
    }
    error.is_some_and(|error| {
        (rule.to.is_empty() || rule.to.contains(&error.target))
            && (rule.failure.is_empty() || rule.failure.contains(&error.failure))
    })
}

fn record(found: &Match, clause: &Caseless<'_>, source: &Source, evidence: &mut Evidence) {
    let rule = found.rule;
    let sample = || sample(found, clause, source);
    let Some(cause) = rule.cause else {
        evidence.match_count += 1;
        // Every cluster's logs have some failed logins.
        if source.is_pasted && source.reporter != Reporter::Unrelated {
            evidence.failed_logins.entry(rule).or_insert_with(|| Occurrences::empty(source)).add(source, sample);
        }
        return;
    };
    evidence.platform.observe(clause.original);
    let severity = match source.reporter {
        Reporter::Unrelated => rule.severity.min(Severity::Partial),
        _ if rule.everyday && !source.is_pasted => Severity::Warning,
        _ => rule.severity,
    };
    let mut kind = SignKind::new(cause, severity, Basis::Rule(rule), source);
    let during_login = pattern!(
        r"AuthenticationError|Error authenticating|Error getting access token|verify auth code|webhook authenticator request"
    );
    kind.is_at_login |= during_login.is_match(clause.original);
    evidence.add_sample(kind, source, sample);
}

fn sample(found: &Match, clause: &Caseless<'_>, source: &Source) -> Sample {
    let pattern_start = found.pattern.and_then(|pattern| Some(pattern.find(clause.lowercase())?.start()));
    let start = pattern_start.or(found.error.map(|error| error.start)).unwrap_or(0);
    let mut values = found.pattern.map(|pattern| clause.named_groups(pattern)).unwrap_or_default();
    values.extend(common_values::in_clause(clause, found.error.map(|error| error.target)));
    Sample::new(Quote::around(source, clause.original, start), Values::found_in(clause.original, values))
}
