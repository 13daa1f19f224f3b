//! `ClusterVersion/version`, on clusters that have no cluster-version operator and ask for it.

use crate::object::{is_ours, metadata, number};
use crate::plan::Pass;
use crate::snapshot::Key;
use portcullis_api::config::section;
use portcullis_api::installation::PortcullisSpec;
use portcullis_api::kinds;
use portcullis_api::meta::{Condition, whole_seconds};
use portcullis_api::status::{ClusterOperatorStatus, ClusterVersionStatus, Release, Update};
use portcullis_api::well_known::CLUSTER_OPERATOR;
use portcullis_health::Component::Installation;
use portcullis_health::{Finding, Reason};
use serde_json::json;
use std::collections::BTreeMap;

const COMPLETED: &str = "Completed";
const MAX_HISTORY: usize = 20;

pub(super) fn plan(pass: &mut Pass<'_>, spec: &PortcullisSpec) -> Option<()> {
    let key = Key::new(kinds::CLUSTER_VERSION, "", "version");
    let operators = pass.read_all(&Key::selected(kinds::CLUSTER_OPERATOR, "", ""), Installation);
    let system = pass.read(&Key::new(kinds::NAMESPACE, "", "kube-system"), Installation);
    let object = match pass.read(&key, Installation).known()? {
        None => pass.keep(&key, Installation, json!({"spec": {"clusterID": metadata(system.present()?, "uid")}}))?,
        Some(object) if is_ours(object) => object,
        Some(_) => {
            let message = format!("{key} belongs to another operator, and is left alone; turn spec.clusterVersion off");
            pass.report(Finding::invalid(Installation, Reason::ClusterVersionTaken, message));
            return None;
        }
    };
    let mut operators: BTreeMap<&str, ClusterOperatorStatus> = operators?
        .iter()
        .map(|(name, object)| (name.as_str(), section(object, "status").unwrap_or_default()))
        .collect();
    operators.entry(CLUSTER_OPERATOR).or_default();
    let image = spec.workload().map(|workload| workload.image.clone()).unwrap_or_default();
    let desired = Release { version: pass.environment().release.clone(), image };
    let previous: ClusterVersionStatus = section(object, "status").unwrap_or_default();
    let observed_generation = number(object, "/metadata/generation");
    let status = ClusterVersionStatus { observed_generation, ..advance(pass, &previous, desired, &operators) };
    if status != previous {
        pass.write_status(&key, Installation, object, json!(status));
    }
    Some(())
}

fn advance(
    pass: &Pass<'_>,
    previous: &ClusterVersionStatus,
    desired: Release,
    operators: &BTreeMap<&str, ClusterOperatorStatus>,
) -> ClusterVersionStatus {
    let (version, now) = (&desired.version, Some(whole_seconds(pass.now)));
    let names = |is_chosen: &dyn Fn(&ClusterOperatorStatus) -> bool| {
        operators.iter().filter(|(_, status)| is_chosen(status)).map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
    };
    let awaited = names(&|status| !status.is("Available") || status.version_of("operator") != Some(version));
    let mut history = previous.history.clone();
    if history.first().is_none_or(|latest| latest.version != *version) {
        history.iter_mut().for_each(|update| update.completion_time = update.completion_time.or(now));
        let Release { version, image } = desired.clone();
        history
            .insert(0, Update { state: "Partial".to_owned(), version, image, started_time: now, ..Update::default() });
        history.truncate(MAX_HISTORY);
    }
    if let Some(latest) = history.first_mut().filter(|latest| latest.state != COMPLETED && awaited.is_empty()) {
        (latest.state, latest.completion_time) = (COMPLETED.to_owned(), now);
    }
    let is_complete = history.first().is_some_and(|latest| latest.state == COMPLETED);
    let (degraded, down) = (names(&|status| status.is("Degraded")), names(&|status| !status.is("Available")));
    let failure = match () {
        () if is_complete && !down.is_empty() => {
            Some(("ClusterOperatorNotAvailable", format!("not available: {down}")))
        }
        () if !degraded.is_empty() => Some(("ClusterOperatorDegraded", format!("degraded: {degraded}"))),
        () => None,
    };
    let progress = match &failure {
        _ if !is_complete => {
            ("True", "ClusterOperatorNotAvailable", format!("Working towards {version}: waiting on {awaited}"))
        }
        Some((reason, what)) => ("False", *reason, format!("Cluster version is {version}, but operators are {what}")),
        None => ("False", "AsExpected", format!("Cluster version is {version}")),
    };
    let conditions = [
        match history.iter().find(|update| update.state == COMPLETED) {
            Some(update) => {
                Condition::new("Available", "True", "AsExpected", format!("Done applying {}", update.version))
            }
            None => Condition::new("Available", "False", "Installing", "No version is complete yet"),
        },
        Condition::new("Progressing", progress.0, progress.1, progress.2),
        portcullis_health::condition(
            "Failing",
            false,
            failure.map(|(reason, what)| (reason, format!("Operators are {what}"))),
        ),
    ];
    let conditions = conditions.map(|condition| condition.with_transition_time(&previous.conditions, pass.now)).into();
    ClusterVersionStatus { conditions, desired, history, ..ClusterVersionStatus::default() }
}
