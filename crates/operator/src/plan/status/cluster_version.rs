//! `ClusterVersion/version`, on clusters that have no cluster-version operator and ask for the object.

use crate::object::{is_ours, metadata, number};
use crate::plan::pass::Pass;
use crate::snapshot::Key;
use jiff::Timestamp;
use portcullis_api::config::section;
use portcullis_api::installation::PortcullisSpec;
use portcullis_api::kinds;
use portcullis_api::meta::{Condition, whole_seconds};
use portcullis_api::status::{ClusterOperatorStatus, ClusterVersionStatus, Release, Update};
use portcullis_api::well_known::CLUSTER_OPERATOR;
use portcullis_health::Component::Installation;
use portcullis_health::{AVAILABLE, DEGRADED, Finding, PROGRESSING, Reason};
use serde_json::{Value, json};
use std::collections::BTreeMap;

const COMPLETED: &str = "Completed";
const MAX_HISTORY: usize = 20;
// The cluster-version operator's reasons.
const OPERATOR_NOT_AVAILABLE: &str = "ClusterOperatorNotAvailable";
const OPERATOR_DEGRADED: &str = "ClusterOperatorDegraded";

/// The status of each ClusterOperator, by name.
type Operators<'a> = BTreeMap<&'a str, ClusterOperatorStatus>;

fn key() -> Key {
    Key::new(kinds::CLUSTER_VERSION, "", "version")
}

pub(super) fn plan(pass: &mut Pass<'_>, spec: &PortcullisSpec) {
    let objects = pass.read_all(&Key::selected(kinds::CLUSTER_OPERATOR, "", ""), Installation);
    let Some(object) = read_or_create(pass) else { return };
    let Some(objects) = objects else { return };
    // Our own ClusterOperator is awaited even before it exists.
    let mut operators = Operators::from([(CLUSTER_OPERATOR, ClusterOperatorStatus::default())]);
    for (name, operator) in objects {
        operators.insert(name, section(operator, "status").unwrap_or_default());
    }

    let image = spec.workload().map(|workload| workload.image.clone()).unwrap_or_default();
    let desired = Release { version: pass.environment().release.clone(), image };
    let version = desired.version.as_str();
    let awaited = names(&operators, |status| !status.is(AVAILABLE) || status.version_of("operator") != Some(version));
    let previous: ClusterVersionStatus = section(object, "status").unwrap_or_default();
    let history = updated_history(previous.history.clone(), &desired, awaited.is_empty(), pass.now);
    let conditions = conditions(&history, version, &awaited, &operators)
        .map(|condition| condition.with_transition_time(&previous.conditions, pass.now));
    let status = ClusterVersionStatus {
        observed_generation: number(object, "/metadata/generation"),
        conditions: conditions.into(),
        desired,
        history,
        ..ClusterVersionStatus::default()
    };
    if status != previous {
        pass.write_status(&key(), Installation, object, json!(status));
    }
}

/// Returns the object only if it is ours.
fn read_or_create<'a>(pass: &mut Pass<'a>) -> Option<&'a Value> {
    let key = key();
    let kube_system = pass.read(&Key::new(kinds::NAMESPACE, "", "kube-system"), Installation);
    match pass.read(&key, Installation).known()? {
        None => {
            let cluster_id = metadata(kube_system.present()?, "uid");
            pass.ensure_owned(&key, Installation, json!({"spec": {"clusterID": cluster_id}}))
        }
        Some(object) if is_ours(object) => Some(object),
        Some(_) => {
            let message = format!("{key} belongs to another operator, and is left alone; turn spec.clusterVersion off");
            pass.report(Finding::invalid(Installation, Reason::ClusterVersionTaken, message));
            None
        }
    }
}

/// The names of the operators that match, separated by commas.
fn names(operators: &Operators<'_>, matches: impl Fn(&ClusterOperatorStatus) -> bool) -> String {
    let names: Vec<_> = operators.iter().filter(|(_, status)| matches(status)).map(|(name, _)| *name).collect();
    names.join(", ")
}

/// The history lists the latest update first.
fn updated_history(mut history: Vec<Update>, desired: &Release, is_rolled_out: bool, now: Timestamp) -> Vec<Update> {
    let now = whole_seconds(now);
    if history.first().is_none_or(|latest| latest.version != desired.version) {
        for update in &mut history {
            update.completion_time.get_or_insert(now);
        }
        let Release { version, image } = desired.clone();
        let update =
            Update { state: "Partial".to_owned(), version, image, started_time: Some(now), ..Update::default() };
        history.insert(0, update);
        history.truncate(MAX_HISTORY);
    }
    if is_rolled_out
        && let Some(latest) = history.first_mut()
        && latest.state != COMPLETED
    {
        latest.state = COMPLETED.to_owned();
        latest.completion_time = Some(now);
    }
    history
}

fn conditions(history: &[Update], version: &str, awaited: &str, operators: &Operators<'_>) -> [Condition; 3] {
    let as_expected = Reason::AsExpected.as_str();
    let available = match history.iter().find(|update| update.state == COMPLETED) {
        Some(update) => Condition::new(AVAILABLE, "True", as_expected, format!("Done applying {}", update.version)),
        None => Condition::new(AVAILABLE, "False", "Installing", "No version is complete yet"),
    };

    let is_complete = history.first().is_some_and(|latest| latest.state == COMPLETED);
    let unavailable = names(operators, |status| !status.is(AVAILABLE));
    let degraded = names(operators, |status| status.is(DEGRADED));
    let failure = if is_complete && !unavailable.is_empty() {
        Some((OPERATOR_NOT_AVAILABLE, format!("not available: {unavailable}")))
    } else if !degraded.is_empty() {
        Some((OPERATOR_DEGRADED, format!("degraded: {degraded}")))
    } else {
        None
    };

    let progressing = if !is_complete {
        let message = format!("Working towards {version}: waiting on {awaited}");
        Condition::new(PROGRESSING, "True", OPERATOR_NOT_AVAILABLE, message)
    } else if let Some((reason, what)) = &failure {
        Condition::new(PROGRESSING, "False", reason, format!("Cluster version is {version}, but operators are {what}"))
    } else {
        Condition::new(PROGRESSING, "False", as_expected, format!("Cluster version is {version}"))
    };
    let failure = failure.map(|(reason, what)| (reason, format!("Operators are {what}")));
    [available, progressing, portcullis_health::condition("Failing", false, failure)]
}
