//! An admin's own pages.

use super::Pass;
use portcullis_api::config::NameReference;
use portcullis_api::template::Templates;
use portcullis_health::{Component, Finding};
use std::collections::BTreeMap;

pub(super) const TEMPLATE_INVALID: &str = "TemplatesUnsupported";

/// Updates `in_force`. False if an input is not yet known.
pub(super) fn configure(
    pass: &mut Pass<'_>,
    named: &BTreeMap<String, NameReference>,
    in_force: &mut Templates,
) -> bool {
    for (page, _) in named.iter().filter(|(_, secret)| !secret.name.is_empty()) {
        let message = format!("OAuth cluster: spec.templates.{page} is not supported, and is ignored");
        pass.report(Finding::invalid(Component::Providers, TEMPLATE_INVALID, message));
    }
    *in_force = Templates::default();
    true
}
