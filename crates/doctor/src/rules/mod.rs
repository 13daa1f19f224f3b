//! Finds signs in a message, one clause at a time.

mod messages;
mod network;

use crate::cause::Cause;
use crate::evidence::{Evidence, Party, Quote, Voice, Weight};
use crate::{compile, pattern};
use network::{FAILURES, TARGETS, Target};
use regex::Regex;
use std::sync::LazyLock;

pub(crate) struct Sign {
    pub cause: Cause,
    pub weight: Weight,
    /// Where in the clause it is.
    focus: usize,
}

struct Rules {
    /// Matches whatever any rule might, so that most lines cost one search.
    any: Regex,
    signs: Vec<Regex>,
    endings: Vec<Regex>,
    well: Vec<Regex>,
    failures: Vec<Regex>,
    targets: Vec<Regex>,
    rollout: Regex,
    given_up: Regex,
    failed_login: Regex,
}

static RULES: LazyLock<Rules> = LazyLock::new(|| {
    // Classes and case are ASCII's, which keeps the automata small.
    let ascii = |source: &str| {
        compile(&format!(
            "(?i){}",
            source
                .replace(r"\d", "[0-9]")
                .replace(r"\w", "[0-9A-Za-z_]")
                .replace(r"\W", "[^0-9A-Za-z_]")
                .replace(r"\S", "[^ ]")
        ))
    };
    let signs: Vec<&str> = messages::SIGNS.iter().map(|rule| rule.2).collect();
    let endings: Vec<&str> = messages::ENDINGS.iter().map(|rule| rule.1).collect();
    let well: Vec<&str> = messages::WELL.iter().map(|rule| rule.2).collect();
    let failures: Vec<&str> = FAILURES.iter().map(|rule| rule.1).collect();
    let each = |sources: &[&str]| sources.iter().map(|source| ascii(source)).collect();
    Rules {
        any: ascii(
            &[&signs[..], &endings, &well, &failures, &[messages::ROLLOUT, messages::GIVEN_UP, messages::FAILED_LOGIN]]
                .concat()
                .join("|"),
        ),
        signs: each(&signs),
        endings: each(&endings),
        well: each(&well),
        failures: each(&failures),
        targets: TARGETS.iter().map(|rule| ascii(rule.1)).collect(),
        rollout: ascii(messages::ROLLOUT),
        failed_login: ascii(messages::FAILED_LOGIN),
        given_up: ascii(messages::GIVEN_UP),
    }
});

/// Each part of `text`, cut before every match of `starts`.
pub(crate) fn split_before<'a>(text: &'a str, starts: &Regex) -> Vec<&'a str> {
    let cuts: Vec<usize> =
        [0].into_iter().chain(starts.find_iter(text).map(|found| found.start())).chain([text.len()]).collect();
    cuts.iter()
        .zip(cuts.iter().skip(1))
        .filter_map(|(&from, &to)| text.get(from..to))
        .filter(|part| !part.trim().is_empty())
        .collect()
}

/// An operator joins its controllers' messages, each behind its own type.
fn clauses(message: &str) -> impl Iterator<Item = &str> {
    message
        .lines()
        .flat_map(|line| split_before(line, pattern!(r"\b[A-Z][A-Za-z_]+(Degraded|Available|Progressing): ")))
}

fn network_sign(clause: &str, known_target: Option<Target>) -> Option<Sign> {
    // Where both ways failed, the proxy is not to blame.
    let start = clause.find("and without proxy(").unwrap_or(0);
    let (failure, found) = FAILURES
        .iter()
        .zip(&RULES.failures)
        .find_map(|(rule, pattern)| Some((rule.0, pattern.find_at(clause, start)?)))?;
    // The name that a certificate is valid for is not whom the request was for.
    let aimed_at = clause.split_once("certificate is valid for").map_or(clause, |(before, _)| before);
    let target = [aimed_at, clause]
        .into_iter()
        .find_map(|text| TARGETS.iter().zip(&RULES.targets).find(|(_, pattern)| pattern.is_match(text)));
    let (cause, weight) = network::meaning(known_target.or(target.map(|(rule, _)| rule.0))?, failure)?;
    Some(Sign { cause, weight, focus: found.start() })
}

fn signs(clause: &str, party: Party) -> Vec<Sign> {
    let found = messages::SIGNS.iter().zip(&RULES.signs).filter_map(|(&(cause, weight, _), pattern)| {
        pattern.find(clause).map(|found| Sign { cause, weight, focus: found.start() })
    });
    let mut signs: Vec<Sign> = found.chain(network_sign(clause, None).filter(|_| party != Party::Bystander)).collect();
    // These share their words with every other static pod and API server.
    if party == Party::KubeApiServer && pattern!(r"\b0 nodes are active|nodes are failing on revision").is_match(clause)
    {
        let weight = if clause.contains("0 nodes are active") { Weight::Blocking } else { Weight::Partial };
        signs.push(Sign { cause: Cause::ApiServer, weight, focus: 0 });
    }
    // A node that waits for the network plugin is not at fault itself, and a master is not a worker.
    let has = |signs: &[Sign], cause| signs.iter().any(|sign| sign.cause == cause);
    let (lacks_plugin, is_master) = (has(&signs, Cause::NetworkPlugin), has(&signs, Cause::ControlPlaneNode));
    signs.retain(|sign| {
        (sign.cause == Cause::NetworkPlugin || !lacks_plugin) && !(is_master && sign.cause == Cause::WorkerNode)
    });
    // These say exactly what is wrong, in words that wider rules match too.
    if has(&signs, Cause::HostedMismatch) {
        signs.retain(|sign| sign.cause != Cause::CertificateUntrusted);
    }
    if clause.contains("spec.providers.byName") {
        signs.retain(|sign| sign.cause != Cause::Portcullis);
    }
    match party {
        // `oc login` often names no host. Of the two that it calls, the route fails far more often.
        Party::Client
            if signs.is_empty() && pattern!(r"x509: |:443\b|unexpected response: 50[23]").is_match(clause) =>
        {
            signs
                .extend(network_sign(clause, Some(Target::Route)).map(|sign| Sign { weight: Weight::Symptom, ..sign }));
        }
        // The resolver that failed is then not the cluster's.
        Party::Client => {
            signs.iter_mut().filter(|sign| sign.cause == Cause::Network).for_each(|sign| sign.cause = Cause::IngressDns)
        }
        Party::Bystander => signs
            .iter_mut()
            .filter(|sign| sign.cause == Cause::Etcd)
            .for_each(|sign| sign.weight = sign.weight.min(Weight::Partial)),
        _ => {}
    }
    signs
}

pub(crate) fn has_sign(text: &str) -> bool {
    may_matter(text) && clauses(text).any(|clause| !signs(clause, Party::Unknown).is_empty())
}

pub(crate) fn may_matter(text: &str) -> bool {
    RULES.any.is_match(text)
}

/// Records what `message` shows, and returns the causes that it is a sign of.
pub(crate) fn apply(message: &str, voice: &Voice, evidence: &mut Evidence) -> Vec<Cause> {
    let mut causes = Vec::new();
    for clause in clauses(message).filter(|clause| may_matter(clause)) {
        for Sign { cause, weight, focus } in signs(clause, voice.party) {
            evidence.sight(cause, weight, voice, clause, focus);
            causes.push(cause);
        }
        for ((cause, _), _) in
            messages::ENDINGS.iter().zip(&RULES.endings).filter(|(_, pattern)| pattern.is_match(clause))
        {
            evidence.end(*cause, voice, clause);
        }
        let well = messages::WELL.iter().zip(&RULES.well).filter(|((_, party, _), pattern)| {
            *party == voice.party && voice.time.is_none() && pattern.is_match(clause)
        });
        evidence.has_a_well_member.extend(well.map(|((cause, ..), _)| *cause));
        note_rollout(clause, voice, evidence);
        if voice.time.is_none() && RULES.failed_login.is_match(clause) {
            evidence.failed_login = Some(Quote::new(voice, clause, 0));
        }
        if RULES.given_up.is_match(clause) {
            evidence.given_up = Some(Quote::new(voice, clause, 0));
        }
    }
    causes
}

pub(crate) fn note_rollout(text: &str, voice: &Voice, evidence: &mut Evidence) {
    let concerns_login = matches!(voice.party, Party::KubeApiServer | Party::Authentication | Party::Ingress);
    if voice.time.is_none() && concerns_login && RULES.rollout.is_match(text) {
        // The youngest rollout is the one that may still be under way.
        evidence.rollout.take_if(|earlier| earlier.voice.since < voice.since);
        evidence.rollout.get_or_insert_with(|| Quote::new(voice, text, 0));
    }
}

/// What it means that a request for the login address failed with `error`.
pub(crate) fn cause_at_issuer(error: &str) -> Cause {
    network_sign(error, Some(Target::Route)).map_or(Cause::IngressUnreachable, |sign| sign.cause)
}

/// The same for the API server.
pub(crate) fn cause_at_api_server(error: &str) -> Cause {
    network_sign(error, Some(Target::ApiServer)).map_or(Cause::ApiServer, |sign| sign.cause)
}

/// The cause that leads one of Portcullis's conditions.
pub(crate) fn cause_of_portcullis(reason: &str, first_line: &str) -> Cause {
    let listed = messages::PORTCULLIS_REASONS.iter().find(|(_, reasons)| reasons.contains(&reason));
    match listed.map_or(Cause::Portcullis, |(cause, _)| *cause) {
        Cause::IngressUnreachable => cause_at_issuer(first_line),
        Cause::CertificateUntrusted if first_line.contains(" expired at ") => Cause::CertificateExpired,
        other => other,
    }
}
