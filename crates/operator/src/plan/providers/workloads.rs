//! Checks `spec.workloadIdentities`. A rule that cannot be used is left out, and holds up nothing else.
//!
//! Unlike a provider, a broken rule does not keep its last good value, because the edit may have been meant to narrow
//! it.

use super::faults::{Unusable, report};
use super::inputs::Entry;
use crate::plan::installation::{Installation, WORKLOAD_RULES};
use crate::plan::pass::Pass;
use portcullis_api::bundle::Bundle;
use portcullis_api::kinds::CONFIG_MAP;
use portcullis_api::unknown_fields::FieldPath;
use portcullis_api::workload_identity::{MAX_RULES, WorkloadIdentity, WorkloadRule};
use portcullis_health::Reason;

const CA_KEY: &str = "ca.crt";

pub(super) fn configure(pass: &mut Pass<'_>, installation: &Installation<'_>, bundle: &mut Bundle) {
    let specs = &installation.spec.workload_identities;
    let in_force = std::mem::take(&mut bundle.workload_rules);
    for (position, spec) in specs.iter().enumerate() {
        let is_in_rule = |field: &&FieldPath| field.after(&["spec", WORKLOAD_RULES]) == Some(&position.to_string());
        let outcome = if let Some(field) = installation.unknown_fields.iter().find(is_in_rule) {
            Err(field.to_string().into())
        } else if position >= MAX_RULES {
            Err(format!("there may be at most {MAX_RULES} rules").into())
        } else if specs.iter().take(position).any(|earlier| earlier.name == spec.name) {
            Err("an earlier rule has its name".into())
        } else {
            read(pass, spec)
        };
        match outcome {
            Ok(rule) => bundle.workload_rules.push(rule),
            Err(Unusable::NotYetKnown) => {
                bundle.workload_rules.extend(in_force.iter().find(|rule| rule.spec == *spec).cloned());
            }
            Err(Unusable::Invalid(fault)) => {
                let message = format!("spec.workloadIdentities[{position}] ({:?}) is refused: {fault}", spec.name);
                report(pass, Reason::WorkloadIdentityInvalid, message);
            }
        }
    }
}

fn read(pass: &mut Pass<'_>, spec: &WorkloadIdentity) -> Result<WorkloadRule, Unusable> {
    spec.check()?;
    let ca = match spec.ca.name.as_str() {
        "" => String::new(),
        name => Entry::read(pass, CONFIG_MAP, "ca", name, CA_KEY)?.certificates()?,
    };
    Ok(WorkloadRule { spec: spec.clone(), ca })
}
