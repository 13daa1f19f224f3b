//! Decides whether login is healthy, and builds the report.

use super::candidates::Candidates;
use super::entry;
use super::root_causes::{self, Ranking, login_is_reported_down};
use crate::advice::{RemedyBuilder, sentence};
use crate::evidence::{Evidence, OperatorStatus, Sample};
use crate::quote::Quote;
use crate::report::{Quotation, Report, Unrecognised, Verdict, Warning};
use crate::reporter::Reporter;
use crate::values::Values;
use portcullis_api::clusters::MemberState;
use portcullis_health::LoginState;
use portcullis_health::remedy::Step;

const MAX_UNRECOGNISED: usize = 5;

impl Evidence {
    pub fn diagnose(&self) -> Report {
        match self.without_stale_statuses() {
            Some((evidence, why_stale)) => report(&evidence, Some(&why_stale)),
            None => report(self, None),
        }
    }
}

fn report(evidence: &Evidence, why_stale: Option<&str>) -> Report {
    let candidates = Candidates::in_evidence(evidence);
    let ranking = root_causes::rank(evidence, &candidates.current);
    let unrecognised = unrecognised(evidence);
    let verdict = if !ranking.roots.is_empty() {
        Verdict::Unhealthy
    } else if why_stale.is_none() && unrecognised.is_empty() && is_shown_to_work(evidence, &ranking) {
        Verdict::Healthy
    } else {
        Verdict::Unknown
    };
    let member_state = |(name, &is_disconnected): (&String, &bool)| match (why_stale, is_disconnected) {
        (Some(_), _) => (name.clone(), MemberState::Unknown),
        (None, true) => (name.clone(), MemberState::Disconnected),
        (None, false) => (name.clone(), MemberState::Connected),
    };
    Report {
        verdict,
        causes: ranking.roots.iter().map(|root| entry::current(evidence, root.candidate, &root.symptoms)).collect(),
        unrecognised,
        warnings: warnings(evidence, &ranking, why_stale),
        cleared: candidates.cleared.iter().map(|candidate| entry::cleared(evidence, candidate)).collect(),
        next: if verdict == Verdict::Unknown { steps_to_learn_more(evidence, why_stale.is_some()) } else { Vec::new() },
        members: evidence.member_is_disconnected.iter().map(member_state).collect(),
        warning_causes: ranking.warnings.iter().map(|candidate| candidate.cause).collect(),
        captured_at: evidence.times.captured_at(),
        portcullis_state: evidence.portcullis_state.clone(),
    }
}

fn is_shown_to_work(evidence: &Evidence, ranking: &Ranking<'_>) -> bool {
    if !evidence.failed_logins.is_empty() || evidence.portcullis_state.as_ref().is_some_and(LoginState::is_unknown) {
        return false;
    }
    evidence.latest_status(Reporter::Authentication).is_some_and(|status| {
        status.is_healthy() || (status.is_available == Some(true) && warning_may_explain(&status, ranking))
    })
}

/// An operator that is Degraded is taken to be so because of a fault in the warnings, unless it names another.
fn warning_may_explain(status: &OperatorStatus, ranking: &Ranking<'_>) -> bool {
    !ranking.warnings.is_empty() && !status.lacks_reason
}

fn unrecognised(evidence: &Evidence) -> Vec<Unrecognised> {
    let mut errors: Vec<Unrecognised> = Vec::new();
    for (&(program, ..), occurrences) in &evidence.unrecognised {
        let mut builder = RemedyBuilder::new(&evidence.platform);
        builder.add_named(&format!("unrecognised-by-{}", program.name()), &Values::default());
        let next = builder.finish();
        for quote in occurrences.samples.iter().map(|sample| &sample.quote) {
            if evidence.is_recent(program, &quote.source)
                && errors.iter().all(|known| known.quotation.text != quote.text)
            {
                errors.push(Unrecognised {
                    component: program.name(),
                    quotation: Quotation::from(quote),
                    next: next.clone(),
                });
            }
        }
    }
    errors.truncate(MAX_UNRECOGNISED);
    errors
}

fn warnings(evidence: &Evidence, ranking: &Ranking<'_>, why_stale: Option<&str>) -> Vec<Warning> {
    let mut texts = Vec::new();
    texts.extend(why_stale.map(|why| format!("The operators' healthy status is not believed, because {why}")));
    if ranking.roots.is_empty() {
        for (rule, occurrences) in &evidence.failed_logins {
            let described = |sample: &Sample| with_quote(&sentence(&rule.meaning, &sample.values), &sample.quote);
            texts.extend(occurrences.samples.first().map(described));
        }
        if let Some(status) = evidence.latest_status(Reporter::Authentication)
            && !status.is_healthy()
            && (login_is_reported_down(evidence) || !warning_may_explain(&status, ranking))
        {
            texts.push(with_quote(
                "The authentication operator is not healthy, and nothing here says why.",
                &status.quote,
            ));
        }
    }
    let mut warnings: Vec<_> = texts.into_iter().map(Warning::from).collect();
    warnings.extend(ranking.warnings.iter().map(|candidate| entry::warning(evidence, candidate)));
    warnings.extend(evidence.notes_to_show().into_iter().map(Warning::from));
    warnings
}

fn with_quote(warning: &str, quote: &Quote) -> String {
    format!("{warning} ({}: {})", quote.source.location(), quote.text)
}

fn steps_to_learn_more(evidence: &Evidence, is_stale: bool) -> Vec<Step> {
    if let Some(LoginState::Unknown(cause)) = &evidence.portcullis_state {
        return cause.remedy.clone();
    }
    let mut builder = RemedyBuilder::new(&evidence.platform);
    for (rule, occurrences) in &evidence.failed_logins {
        if let Some(sample) = occurrences.samples.first() {
            builder.add(&rule.remedy, &sample.values);
        }
    }
    if is_stale {
        builder.add_named("stale-status", &Values::default());
    }
    builder.add_named("gather-more", &Values::default());
    builder.finish()
}
