use crate::*;
use jiff::Timestamp;
use portcullis_api::meta::Condition;

#[derive(Default)]
struct History {
    was_proven: bool,
    summary: Vec<Condition>,
    nodes: Vec<Condition>,
    start_times: StartTimes,
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_000_000 + second).unwrap()
}

impl History {
    fn healthy() -> Self {
        let mut history = Self { was_proven: true, ..Self::default() };
        history.assess(&[], 0);
        history
    }

    fn assess(&mut self, findings: &[Finding], second: i64) -> [&str; 3] {
        self.assess_probed_at(findings, second, second)
    }

    /// Returns the statuses of Available, Progressing and Degraded.
    fn assess_probed_at(&mut self, findings: &[Finding], probed: i64, second: i64) -> [&str; 3] {
        let Self { was_proven, summary, nodes, start_times } = &*self;
        let observations = Observations {
            findings,
            unsupported_overrides: &[],
            was_proven: *was_proven,
            previous_summary: summary,
            previous_nodes: nodes,
            probed_at: at(probed),
            now: at(second),
        };
        let assessment = observations.assess(start_times);
        let applicable = findings.iter().map(|finding| (finding.component, true)).chain([(Component::Clients, false)]);
        let summary = assessment.summary();
        let nodes = assessment.nodes(&applicable.collect());
        *self = Self { was_proven: self.was_proven, summary, nodes, start_times: assessment.start_times };
        [0, 1, 2].map(|position| self.summary[position].status.as_str())
    }

    fn node(&self, kind: &str) -> (&str, &str) {
        self.nodes.iter().find(|node| node.r#type == kind).map(|node| (&*node.status, &*node.reason)).unwrap()
    }
}

#[test]
fn one_missing_api_server_holds_back_only_the_first_available() {
    let missing = [Finding::waiting(Component::ApiServers, Reason::APIServerDown, "apiserver-2")];
    let mut new = History::default();
    let mut old = History::healthy();
    for second in [1, 60, 1800] {
        assert_eq!(new.assess(&missing, second), ["False", "True", "False"]);
    }
    assert_eq!(new.assess(&missing, 1802), ["False", "True", "True"]);
    for second in [1, 1200] {
        assert_eq!(old.assess(&missing, second), ["True", "True", "False"]);
        assert_eq!(old.node("KubeAPIServersDegraded"), ("Unknown", "APIServerDown"));
    }
    assert_eq!(old.assess(&missing, 1202), ["True", "True", "True"]);
    old.start_times = StartTimes::default();
    assert_eq!(old.assess(&missing, 1203), ["True", "True", "True"], "a new operator cleared Degraded");
}

#[test]
fn an_outage_is_confirmed_by_later_probes_and_times_move_only_with_status() {
    let outage = [Finding::waiting(Component::Replicas, Reason::ReplicaDown, "server-0").blocking(true)];
    let mut history = History::healthy();
    for (probed, second) in [(0, 1), (2, 2), (0, 5)] {
        assert_eq!(history.assess_probed_at(&outage, probed, second), ["True", "True", "False"]);
    }
    for second in [6, 9] {
        assert_eq!(history.assess(&outage, second), ["False", "True", "False"]);
    }
    let times: Vec<_> = history.summary.iter().map(|condition| condition.last_transition_time.unwrap()).collect();
    assert_eq!(times, [6, 1, 0, 0].map(at));
    assert_eq!(history.node("OAuthServerDeploymentAvailable"), ("False", "NoPod"));
    assert_eq!(history.node("OAuthServerDeploymentDegraded"), ("Unknown", "UnavailablePod"));
    assert_eq!(history.node("OAuthClientsControllerDegraded"), ("Unknown", "PreconditionNotFulfilled"));
}

#[test]
fn the_cause_leads_and_a_symptom_gets_its_own_deadline_once_the_cause_clears() {
    let findings = [
        Finding::waiting(Component::Gateway, Reason::WellKnownNotServed, "no gateway").blocking(true),
        Finding::waiting(Component::Replicas, Reason::ReplicaDown, "no\u{1b} replica").blocking(true),
    ];
    let mut history = History::healthy();
    history.assess(&findings, 1);
    assert_eq!(history.assess(&findings, 400), ["False", "True", "True"]);
    for condition in &history.summary[..3] {
        assert_eq!((&*condition.reason, &*condition.message), ("ReplicaDown", "no  replica\nsymptom: no gateway"));
    }
    assert_eq!(why_not_converged(&history.summary).unwrap(), "no  replica");
    assert_eq!(history.assess(&findings[..1], 401), ["False", "True", "False"]);
}

#[test]
fn invalid_input_is_degraded_at_once_and_only_skipped_lines_still_converge() {
    let skipped = Finding::invalid(Component::Providers, Reason::HTPasswdLinesSkipped, "line 3");
    let mut history = History::default();
    assert_eq!(history.assess(std::slice::from_ref(&skipped), 1), ["True", "False", "True"]);
    assert_eq!((why_not_converged(&history.summary), headline(&history.summary)), (None, Some("line 3".to_owned())));
    history.assess(&[skipped, Finding::invalid(Component::Providers, Reason::IdentityProviderInvalid, "no Secret")], 2);
    assert_eq!(why_not_converged(&history.summary).unwrap(), "no Secret");
    assert_eq!(history.node("OAuthServerConfigObservationDegraded"), ("True", "Error"));
    assert!(why_not_converged(&[]).is_some());
}

#[test]
fn a_message_has_a_limit_whatever_it_quotes() {
    let mut history = History::default();
    history.assess(&vec![Finding::invalid(Component::Providers, Reason::OAuthInvalid, "é".repeat(9000)); 50], 1);
    let lines: Vec<_> = history.summary[2].message.lines().collect();
    assert_eq!((lines.len(), lines[0].chars().count(), lines[20]), (21, 1000, "and 30 more"));
}
