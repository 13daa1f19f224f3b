//! Portcullis's own status, read as `wait` and the console read it.

use super::fields::{items, text, truth};
use crate::evidence::{Evidence, Party, Voice, Weight};
use crate::rules;
use portcullis_api::meta::Condition;
use portcullis_api::replica::StorageFault;
use portcullis_api::well_known::STOOD_DOWN;
use portcullis_health::{Finding, LoginState};
use serde_json::Value;

/// Whether Portcullis wrote this ClusterOperator's status.
pub(super) fn is_ours(object: &Value) -> bool {
    ["/status/extension/provenAt", "/status/extension/headline"].iter().any(|field| object.pointer(field).is_some())
        || items(object, "/status/conditions").iter().any(|condition| condition["reason"] == STOOD_DOWN)
}

/// As of when it was written.
pub(super) fn state(object: &Value) -> LoginState {
    let read = |entry: &Value| {
        let status = truth(text(entry, "/status")).map_or("Unknown", |is_true| if is_true { "True" } else { "False" });
        Condition::new(text(entry, "/type"), status, text(entry, "/reason"), text(entry, "/message"))
    };
    LoginState::of(&items(object, "/status/conditions").iter().map(read).collect::<Vec<_>>())
}

/// For when status cannot tell.
pub(super) fn take_replicas_word(fault: &StorageFault, evidence: &mut Evidence) {
    let finding = Finding::from(fault);
    let cause = rules::cause_of_portcullis(finding.reason.as_str(), &finding.message);
    let voice = Voice::new("the issuer's /statusz".into(), Party::Client);
    evidence.sight(cause, Weight::Blocking, &voice, &finding.line(), 0);
    evidence.own_state = evidence.own_state.take().map(|state| state.or_replicas_word(Some(fault)));
}
