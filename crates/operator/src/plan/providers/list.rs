//! The list of identity providers. A fault in one does not affect the others.

use super::faults::{Unusable, label, report, report_refused};
use super::{external, htpasswd};
use crate::plan::pass::Pass;
use portcullis_api::bundle::Bundle;
use portcullis_api::config::{IdentityProvider, ProviderType};
use portcullis_api::names;
use portcullis_api::provider::{MappingMethod, Provider, ProviderSettings};
use portcullis_api::provider_options::{Extras, ProviderOptions};
use portcullis_api::unknown_fields::FieldPath;
use portcullis_health::Reason;

const MAX_TENANT_PROVIDERS: usize = 32;
const MAX_TENANT_BYTES: usize = 2 * 1024 * 1024;

/// Replaces the providers in `bundle`, and returns false if an input is not yet known. `unknown_field_of` takes a
/// provider's position and name.
pub(super) fn configure(
    pass: &mut Pass<'_>,
    configured: &[IdentityProvider],
    unknown_field_of: impl Fn(usize, &str) -> Option<FieldPath>,
    bundle: &mut Bundle,
) -> bool {
    let previous = std::mem::take(&mut bundle.providers);
    let options = bundle.configured.as_ref().map(|spec| spec.providers.clone()).unwrap_or_default();
    report_options_without_effect(pass, &options, configured);
    let mut all_known = true;
    let mut total_bytes = 0;
    for (position, config) in configured.iter().enumerate() {
        let name = &config.name;
        if pass.has_tenant_limits && position == MAX_TENANT_PROVIDERS {
            report_over_tenant_limit(pass, name);
            break;
        }
        if configured.iter().take(position).any(|earlier| earlier.name == *name) {
            let message = format!("{} is listed twice; the second is ignored", label(name));
            report(pass, Reason::IdentityProviderInvalid, message);
            continue;
        }
        let resolved = resolve(pass, config, options.by_name.get(name).cloned().unwrap_or_default());
        let last_good = previous.iter().find(|provider| provider.name == *name);
        if pass.has_tenant_limits {
            total_bytes += bytes_of(&resolved, last_good);
            if total_bytes > MAX_TENANT_BYTES {
                report_over_tenant_limit(pass, name);
                break;
            }
        }

        // A misspelt field may have been meant to keep people out, whom the last good settings would still let in. So
        // the provider is dropped, unless that would lose the only copy of a password file.
        let has_only_copy = resolved.is_err()
            && last_good.is_some_and(|provider| matches!(provider.settings, ProviderSettings::Htpasswd { .. }));
        if !has_only_copy && let Some(field) = unknown_field_of(position, name) {
            report_refused(pass, name, &field.to_string(), "it is left out");
            continue;
        }
        match (resolved, last_good) {
            (Ok(provider), _) => bundle.providers.push(provider),
            (Err(Unusable::NotYetKnown), _) => all_known = false,
            (Err(Unusable::Invalid(fault)), None) => report_refused(pass, name, &fault, "it is left out"),
            (Err(Unusable::Invalid(fault)), Some(last_good)) => {
                report_refused(pass, name, &fault, "its last good settings stay in force");
                bundle.providers.push(last_good.clone());
            }
        }
    }
    all_known
}

/// Last good settings count too, or a tenant could pile them up by breaking one provider after another.
fn bytes_of(resolved: &Result<Provider, Unusable>, last_good: Option<&Provider>) -> usize {
    let provider = match resolved {
        Ok(provider) => Some(provider),
        Err(Unusable::Invalid(_)) => last_good,
        Err(Unusable::NotYetKnown) => None,
    };
    provider.and_then(|provider| serde_json::to_vec(provider).ok()).map_or(0, |json| json.len())
}

fn report_over_tenant_limit(pass: &mut Pass<'_>, name: &str) {
    let rule = format!("a guest may have {MAX_TENANT_PROVIDERS} identity providers, with 2 MiB of settings");
    report(pass, Reason::IdentityProviderInvalid, format!("{rule}; {name:?} and those after it are left out"));
}

fn report_options_without_effect(pass: &mut Pass<'_>, options: &ProviderOptions, configured: &[IdentityProvider]) {
    for (name, extras) in &options.by_name {
        let mut warn = |fault: &str| {
            let message = format!("Portcullis cluster: spec.providers.byName[{name:?}]: {fault}; it has no effect");
            report(pass, Reason::IdentityProviderSettingTidied, message);
        };
        let Some(config) = configured.iter().find(|config| config.name == *name) else {
            warn("OAuth cluster has no provider of that name");
            continue;
        };
        // An unknown type is reported as a fault of the provider itself.
        let Ok(provider_type) = config.provider_type() else { continue };
        for field in extras.inapplicable_fields(provider_type) {
            warn(&format!("{field} is not for the type {:?}", config.r#type));
        }
    }
}

/// Checks one provider, and reads the objects that it names.
fn resolve(pass: &mut Pass<'_>, config: &IdentityProvider, extras: Extras) -> Result<Provider, Unusable> {
    names::colon_free(&config.name).map_err(|rule| format!("its name {rule}"))?;
    let mapping_method = match config.mapping_method.as_str() {
        "" | "claim" => MappingMethod::Claim,
        "lookup" => MappingMethod::Lookup,
        "add" => MappingMethod::Add,
        "generate" => MappingMethod::Generate,
        _ => return Err("mappingMethod must be claim, lookup, add or generate".into()),
    };
    let settings = match config.provider_type()? {
        ProviderType::Htpasswd => htpasswd::settings(pass, config)?,
        _ => ProviderSettings::External(Box::new(external::settings(pass, config, extras)?)),
    };
    Ok(Provider { name: config.name.clone(), mapping_method, settings })
}
