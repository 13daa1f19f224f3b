//! Decides whether login is healthy, and builds the report.

use super::candidates::Candidates;
use super::entry;
use super::root_causes::{self, Ranking, login_is_reported_down};
use crate::evidence::{Evidence, OperatorStatus};
use crate::quote::Quote;
use crate::report::{Report, Verdict};
use crate::reporter::Reporter;
use portcullis_health::LoginState;

const ASK_THE_CLUSTER: &str = "portcullis doctor --kubeconfig ADMIN_KUBECONFIG";
const GATHER_ON_OPENSHIFT: [&str; 3] = [
    "oc get clusteroperators,nodes,csr -o yaml | portcullis doctor -",
    "oc -n openshift-authentication logs deployment/oauth-openshift --tail=200 | portcullis doctor -",
    "oc adm must-gather --dest-dir=must-gather && portcullis doctor must-gather",
];

impl Evidence {
    pub fn diagnose(&self) -> Report {
        let candidates = Candidates::in_evidence(self);
        let ranking = root_causes::rank(self, &candidates.current);
        let verdict = verdict(self, &ranking);
        Report {
            verdict,
            causes: ranking.roots.iter().map(|root| entry::current(self, root.candidate, &root.symptoms)).collect(),
            warnings: warnings(self, &ranking),
            cleared: candidates.cleared.iter().map(|candidate| entry::cleared(self, candidate)).collect(),
            next: if verdict == Verdict::Unknown { commands_to_gather_more(self) } else { Vec::new() },
            warning_causes: ranking.warnings.iter().map(|candidate| candidate.cause).collect(),
            captured_at: self.times.captured_at(),
            portcullis_state: self.portcullis_state.clone(),
        }
    }
}

fn verdict(evidence: &Evidence, ranking: &Ranking<'_>) -> Verdict {
    if !ranking.roots.is_empty() {
        return Verdict::Unhealthy;
    }
    if evidence.failed_login.is_some() || evidence.portcullis_state.as_ref().is_some_and(LoginState::is_unknown) {
        return Verdict::Unknown;
    }
    let Some(status) = evidence.latest_status(Reporter::Authentication) else { return Verdict::Unknown };
    let is_only_degraded = status.is_available == Some(true) && warning_may_explain(status, ranking);
    if status.is_healthy() || is_only_degraded { Verdict::Healthy } else { Verdict::Unknown }
}

/// An operator that is Degraded is taken to be so because of a fault in the warnings, unless it names another.
fn warning_may_explain(status: &OperatorStatus, ranking: &Ranking<'_>) -> bool {
    !ranking.warnings.is_empty() && !status.lacks_reason
}

fn warnings(evidence: &Evidence, ranking: &Ranking<'_>) -> Vec<String> {
    let mut warnings = Vec::new();
    if ranking.roots.is_empty() {
        if let Some(quote) = &evidence.failed_login {
            warnings.push(with_quote("A login failed, and only the OAuth server's log can say why", quote));
        }
        if let Some(status) = evidence.latest_status(Reporter::Authentication)
            && !status.is_healthy()
            && (login_is_reported_down(evidence) || !warning_may_explain(status, ranking))
        {
            let warning = "The authentication operator is not healthy, and nothing here says why";
            warnings.push(with_quote(warning, &status.quote));
        }
    }
    warnings.extend(ranking.warnings.iter().map(|candidate| entry::warning(candidate)));
    warnings.extend(evidence.notes.iter().cloned());
    if evidence.notes_left_out > 0 {
        warnings.push(format!("{} more things could not be read", evidence.notes_left_out));
    }
    warnings
}

fn with_quote(warning: &str, quote: &Quote) -> String {
    format!("{warning} ({}: {})", quote.source.location(), quote.text)
}

fn commands_to_gather_more(evidence: &Evidence) -> Vec<String> {
    let mut commands = vec![ASK_THE_CLUSTER.to_owned()];
    if !evidence.is_portcullis {
        commands.extend(GATHER_ON_OPENSHIFT.map(str::to_owned));
    }
    commands
}
