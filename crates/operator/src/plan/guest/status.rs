//! The conditions that report a guest's login on its HostedControlPlane.

use super::config::{Guest, PROVEN_AT, proven_at};
use super::locations::with_real_locations;
use crate::plan::controls::Controls;
use crate::plan::pass::Pass;
use crate::plan::write::Action;
use crate::plan::{bundle, probe_results, stand_down};
use portcullis_api::hosted::LOGIN_CONDITION;
use portcullis_api::meta::{Condition, whole_seconds};
use portcullis_health::{Component, Observations, UPGRADEABLE};
use serde_json::{Value, json};

/// Returns the conditions, and whether login is proven now. `pointer` is the ConfigMap that names the bundle.
pub(super) fn plan(
    pass: &mut Pass<'_>,
    guest: &Guest<'_>,
    controls: &Controls<'_>,
    pointer: Option<&Value>,
) -> (Vec<Condition>, bool) {
    let is_standing_down = controls.must_stand_down();
    let mut findings = std::mem::take(&mut pass.findings);
    for finding in &mut findings {
        finding.message = with_real_locations(&finding.message, &guest.control_plane.namespace);
        finding.blocks_login &= !is_standing_down;
    }
    // The HostedControlPlane has HyperShift's conditions too, so the types of ours carry a prefix.
    let mut previous = guest.reported.to_vec();
    for condition in &mut previous {
        condition.r#type = condition.r#type.trim_start_matches(LOGIN_CONDITION).to_owned();
    }
    let was_proven = proven_at(pointer).is_some() || is_standing_down;
    let observations = Observations {
        findings: &findings,
        unsupported_overrides: &[],
        was_proven,
        previous_summary: &previous,
        previous_nodes: &[],
        probed_at: probe_results::recent(pass).map_or(pass.now, |results| results.started),
        now: pass.now,
    };
    let assessment = observations.assess(&pass.memory.start_times);

    let mut conditions = assessment.summary();
    conditions.retain(|condition| condition.r#type != UPGRADEABLE);
    if is_standing_down {
        stand_down::explain_in_conditions(controls, &mut conditions);
    }
    for condition in &mut conditions {
        condition.r#type.insert_str(0, LOGIN_CONDITION);
    }
    let is_proven = assessment.is_proven() && pass.has_all_inputs;
    if is_proven
        && !was_proven
        && let Some(mut pointer) = pointer.cloned()
    {
        json_patch::merge(&mut pointer, &json!({"metadata": {"annotations": {PROVEN_AT: whole_seconds(pass.now)}}}));
        pass.write(&bundle::pointer_key(), Component::Bundle, Action::Put(pointer));
    }
    pass.plan.memory.start_times = assessment.start_times;
    (conditions, is_proven)
}
