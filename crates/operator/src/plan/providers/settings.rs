//! The login settings as a whole.

use super::faults::report;
use super::workloads;
use super::{chat_webhook, egress, kubeadmin, list, oauth, tokens};
use crate::plan::installation::Installation;
use crate::plan::pass::Pass;
use crate::plan::templates;
use portcullis_api::bundle::Bundle;
use portcullis_api::config::{OAuthSpec, section};
use portcullis_api::provider::{Provider, ProviderSettings};
use portcullis_api::unknown_fields;
use portcullis_health::{Component, Finding, Reason};
use serde_json::Value;

const PROVIDERS_PATH: [&str; 2] = ["spec", "identityProviders"];
const TOKEN_CONFIG_PATH: [&str; 2] = ["spec", "tokenConfig"];
/// This path is in `Portcullis/cluster`, and the others are in `OAuth/cluster`.
const OPTIONS_PATH: [&str; 3] = ["spec", "providers", "byName"];

/// Updates the login settings of `bundle`, which starts as the one in force. Returns false if an input is
/// not yet known.
pub(in crate::plan) fn configure(pass: &mut Pass<'_>, bundle: &mut Bundle, installation: &Installation<'_>) -> bool {
    let mut all_known = kubeadmin::configure(pass, bundle);
    chat_webhook::configure(pass, installation.spec.access.webhook.as_ref(), bundle);
    workloads::configure(pass, installation, bundle);
    let Some(oauth) = oauth::read(pass, bundle, &installation.spec).known() else { return false };
    if let Some(oauth) = oauth {
        all_known &= configure_from_oauth(pass, &oauth, installation, bundle);
    }
    all_known &= egress::configure(pass, bundle);
    if all_known && bundle.kubeadmin.is_none() && !bundle.providers.iter().any(may_have_accounts) {
        report_that_nobody_can_log_in(pass, bundle, installation);
    }
    all_known
}

pub(in crate::plan) fn may_have_accounts(provider: &Provider) -> bool {
    match &provider.settings {
        ProviderSettings::Htpasswd { file } => !file.is_empty(),
        ProviderSettings::External(_) => true,
    }
}

fn report_that_nobody_can_log_in(pass: &mut Pass<'_>, bundle: &Bundle, installation: &Installation<'_>) {
    // If a provider's fault explains this, that fault is the cause to name.
    if let Some(cause) = pass.findings.iter_mut().find(|finding| finding.reason == Reason::IdentityProviderInvalid) {
        cause.blocks_login = true;
        return;
    }
    let key = oauth::key();
    let message =
        format!("nobody can log in: {key} has no identity provider with an account, and there is no kubeadmin");
    let mut finding = Finding::waiting(Component::Providers, Reason::NoIdentityProvider, message).blocking(true);
    // During an install, the admin has simply not got as far as adding a provider.
    finding.needs_person = installation.status.proven_at.is_some() || !bundle.providers.is_empty();
    pass.report(finding);
}

/// Returns false if an input is not yet known.
fn configure_from_oauth(
    pass: &mut Pass<'_>,
    oauth: &Value,
    installation: &Installation<'_>,
    bundle: &mut Bundle,
) -> bool {
    let key = oauth::key();
    let spec = match section::<OAuthSpec>(oauth, "spec") {
        Ok(spec) => spec,
        Err(error) => {
            report(pass, Reason::OAuthInvalid, format!("{key}: spec: {error}"));
            return true;
        }
    };
    let unknown_fields = unknown_fields::OAUTH.unknown_in(oauth);
    for field in &unknown_fields {
        // A provider's unknown field is reported with that provider.
        if field.after(&PROVIDERS_PATH).is_none() {
            report(pass, Reason::OAuthInvalid, format!("{key}: {field}"));
        }
    }
    // A misspelt limit must not put the default in place of the limit in force.
    let has_misspelt_limit = unknown_fields.iter().any(|field| field.after(&TOKEN_CONFIG_PATH).is_some());
    let has_limit_in_force = bundle.token_max_age_seconds != 0;
    if !(has_misspelt_limit && has_limit_in_force) {
        tokens::configure(pass, &spec.token_config, bundle);
    }
    let templates_are_known = templates::configure(pass, &spec.templates, &mut bundle.templates);

    let unknown_field_of = |position: usize, name: &str| {
        let position = position.to_string();
        let in_oauth = unknown_fields.iter().find(|field| field.after(&PROVIDERS_PATH) == Some(&position));
        let in_options = installation.unknown_fields.iter().find(|field| field.after(&OPTIONS_PATH) == Some(name));
        in_oauth.or(in_options).cloned()
    };
    let providers_are_known = list::configure(pass, &spec.identity_providers, unknown_field_of, bundle);
    providers_are_known && templates_are_known
}
