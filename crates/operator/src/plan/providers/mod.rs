//! Turns `OAuth/cluster`, its Secrets and kubeadmin's into settings. What is broken keeps its last good value.

mod egress;
mod external;
mod htpasswd;
mod inputs;
mod kubeadmin;
mod oauth;

pub(crate) use htpasswd::CheckedFile;

use super::Pass;
use super::installation::Installation;
use crate::snapshot::Key;
use jiff::SignedDuration;
use portcullis_api::bundle::Bundle;
use portcullis_api::config::{IdentityProvider, OAuthSpec, TokenConfig, section};
use portcullis_api::oauth::MIN_INACTIVITY_TIMEOUT;
use portcullis_api::provider::{MappingMethod, Provider, ProviderSettings};
use portcullis_api::provider_options::{Extras, ProviderOptions};
use portcullis_api::unknown_fields::{self, FieldPath};
use portcullis_api::{kinds, names};
use portcullis_health::{Component, Finding, Reason};
use serde_json::Value;

const DEFAULT_TOKEN_SECONDS: i32 = 86_400;
const RATIONED_PROVIDERS: usize = 32;
const RATIONED_BYTES: usize = 2 * 1024 * 1024;
const IN_PROVIDERS: [&str; 2] = ["spec", "identityProviders"];
const IN_OPTIONS: [&str; 3] = ["spec", "providers", "byName"];

enum Unusable {
    NotYetKnown,
    Invalid(String),
}

impl<T: Into<String>> From<T> for Unusable {
    fn from(fault: T) -> Self {
        Self::Invalid(fault.into())
    }
}

/// Updates the login settings of `bundle`, which starts as the one in force. False if an input is not yet known.
pub(super) fn configure(pass: &mut Pass<'_>, bundle: &mut Bundle, installation: &Installation<'_>) -> bool {
    let kubeadmin_is_known = kubeadmin::configure(pass, bundle);
    let key = Key::singleton(kinds::OAUTH);
    let Some(object) = oauth::read(pass, bundle, &installation.spec).known() else { return false };
    let providers_are_known = object.is_none_or(|object| configure_from(pass, &object, installation, bundle));
    let is_known = egress::configure(pass, bundle) && kubeadmin_is_known && providers_are_known;
    let has_accounts = |provider: &Provider| match &provider.settings {
        ProviderSettings::Htpasswd { file } => !file.is_empty(),
        ProviderSettings::External(_) => true,
    };
    if is_known && bundle.kubeadmin.is_none() && !bundle.providers.iter().any(has_accounts) {
        // If a provider's fault explains this, that fault is the cause to lead with.
        match pass.findings.iter_mut().find(|finding| finding.reason == Reason::IdentityProviderInvalid) {
            Some(cause) => cause.blocks_login = true,
            None => {
                let message = format!(
                    "nobody can log in: {key} has no identity provider with an account, and there is no kubeadmin"
                );
                // During an install, the admin has just not got that far.
                let needs_person = installation.status.proven_at.is_some() || !bundle.providers.is_empty();
                let finding = Finding::waiting(Component::Providers, Reason::NoIdentityProvider, message);
                pass.report(Finding { needs_person, ..finding.blocking(true) });
            }
        }
    }
    is_known
}

fn configure_from(pass: &mut Pass<'_>, oauth: &Value, installation: &Installation<'_>, bundle: &mut Bundle) -> bool {
    let key = Key::singleton(kinds::OAUTH);
    let spec = match section::<OAuthSpec>(oauth, "spec") {
        Ok(spec) => spec,
        Err(error) => {
            invalid(pass, Reason::OAuthInvalid, format!("{key}: spec: {error}"));
            return true;
        }
    };
    let unknown = unknown_fields::OAUTH.unknown_in(oauth);
    for field in unknown.iter().filter(|field| field.after(&IN_PROVIDERS).is_none()) {
        invalid(pass, Reason::OAuthInvalid, format!("{key}: {field}"));
    }
    // A misspelt limit must not put the default in place of the limit in force.
    let has_misspelt_limit = unknown.iter().any(|field| field.after(&["spec", "tokenConfig"]).is_some());
    if !has_misspelt_limit || bundle.token_max_age_seconds == 0 {
        configure_tokens(pass, &spec.token_config, bundle);
    }
    let templates_are_known = super::templates::configure(pass, &spec.templates, &mut bundle.templates);
    let misspelt_field = |position: usize, name: &str| {
        let in_settings = unknown.iter().find(|field| field.after(&IN_PROVIDERS) == Some(&position.to_string()));
        in_settings.or(installation.unknown_fields.iter().find(|field| field.after(&IN_OPTIONS) == Some(name))).cloned()
    };
    configure_providers(pass, &spec.identity_providers, misspelt_field, bundle) && templates_are_known
}

fn invalid(pass: &mut Pass<'_>, reason: Reason, message: String) {
    pass.report(Finding::invalid(Component::Providers, reason, message));
}

fn configure_tokens(pass: &mut Pass<'_>, config: &TokenConfig, bundle: &mut Bundle) {
    let mut refuse =
        |rule: &str| invalid(pass, Reason::TokenConfigInvalid, format!("OAuth cluster: spec.tokenConfig.{rule}"));
    match config.access_token_max_age_seconds {
        0 => bundle.token_max_age_seconds = DEFAULT_TOKEN_SECONDS,
        seconds @ 1.. => bundle.token_max_age_seconds = seconds,
        _ => refuse("accessTokenMaxAgeSeconds must not be negative"),
    }
    // With no earlier value to keep, 0 would mean tokens that never expire.
    if bundle.token_max_age_seconds == 0 {
        bundle.token_max_age_seconds = DEFAULT_TOKEN_SECONDS;
    }
    let seconds = |text: &str| i32::try_from(text.parse::<SignedDuration>().ok()?.as_secs()).ok();
    match config
        .access_token_inactivity_timeout
        .as_deref()
        .filter(|text| !matches!(*text, "" | "0"))
        .map_or(Some(0), seconds)
    {
        Some(seconds @ (0 | MIN_INACTIVITY_TIMEOUT..)) => bundle.inactivity_timeout_seconds = seconds,
        _ => refuse("accessTokenInactivityTimeout must be a duration of at least 5m, such as 10m or 1h30m"),
    }
}

fn configure_providers(
    pass: &mut Pass<'_>,
    configured: &[IdentityProvider],
    misspelt_field: impl Fn(usize, &str) -> Option<FieldPath>,
    bundle: &mut Bundle,
) -> bool {
    let last_good = std::mem::take(&mut bundle.providers);
    let options = bundle.configured.as_ref().map(|spec| spec.providers.clone()).unwrap_or_default();
    report_idle_options(pass, &options, configured);
    let (mut all_known, mut gathered) = (true, 0);
    for (position, config) in configured.iter().enumerate() {
        if pass.is_rationed && (position == RATIONED_PROVIDERS || gathered > RATIONED_BYTES) {
            let rule = format!("a guest may have {RATIONED_PROVIDERS} identity providers, with 2 MiB of settings");
            invalid(
                pass,
                Reason::IdentityProviderInvalid,
                format!("{rule}; {:?} and those after it are left out", config.name),
            );
            break;
        }
        let label = format!("identity provider {:?}", config.name);
        if configured.iter().take(position).any(|earlier| earlier.name == config.name) {
            invalid(pass, Reason::IdentityProviderInvalid, format!("{label} is listed twice; the second is ignored"));
            continue;
        }
        let read = provider(pass, config, options.by_name.get(&config.name).cloned().unwrap_or_default(), &label);
        let kept = last_good.iter().find(|provider| provider.name == config.name);
        let is_only_copy =
            read.is_err() && kept.is_some_and(|it| matches!(it.settings, ProviderSettings::Htpasswd { .. }));
        // The field may have been meant to keep people out, whom the last good settings would still let in.
        if let Some(field) = misspelt_field(position, &config.name).filter(|_| !is_only_copy) {
            invalid(pass, Reason::IdentityProviderInvalid, format!("{label}: {field}; it is left out"));
            continue;
        }
        match read {
            Ok(provider) => {
                if pass.is_rationed {
                    gathered += serde_json::to_vec(&provider).map_or(0, |json| json.len());
                }
                bundle.providers.push(provider);
            }
            Err(Unusable::NotYetKnown) => all_known = false,
            Err(Unusable::Invalid(fault)) => {
                let consequence =
                    if kept.is_some() { "its last good settings stay in force" } else { "it is left out" };
                invalid(pass, Reason::IdentityProviderInvalid, format!("{label}: {fault}; {consequence}"));
                bundle.providers.extend(kept.cloned());
            }
        }
    }
    all_known
}

fn report_idle_options(pass: &mut Pass<'_>, options: &ProviderOptions, configured: &[IdentityProvider]) {
    for (name, extras) in &options.by_name {
        let faults = match configured.iter().find(|config| config.name == *name) {
            Some(IdentityProvider { r#type, .. }) => extras
                .inapplicable_fields(r#type)
                .map(|field| format!("{field} is not for the type {type:?}"))
                .collect(),
            None => vec!["OAuth cluster has no provider of that name".to_owned()],
        };
        for fault in faults {
            let message = format!("Portcullis cluster: spec.providers.byName[{name:?}]: {fault}; it has no effect");
            invalid(pass, Reason::IdentityProviderSettingTidied, message);
        }
    }
}

fn provider(pass: &mut Pass<'_>, config: &IdentityProvider, extras: Extras, label: &str) -> Result<Provider, Unusable> {
    names::colon_free(&config.name).map_err(|rule| format!("its name {rule}"))?;
    let mapping_method = match config.mapping_method.as_str() {
        "" | "claim" => MappingMethod::Claim,
        "lookup" => MappingMethod::Lookup,
        "add" => MappingMethod::Add,
        "generate" => MappingMethod::Generate,
        _ => return Err("mappingMethod must be claim, lookup, add or generate".into()),
    };
    let settings = match config.r#type.as_str() {
        "HTPasswd" => htpasswd::settings(pass, config, label)?,
        _ => ProviderSettings::External(Box::new(external::settings(pass, config, extras, label)?)),
    };
    Ok(Provider { name: config.name.clone(), mapping_method, settings })
}
