//! Turns `OAuth/cluster`, its Secrets and kubeadmin's into settings. What is broken keeps its last good value.

use super::Pass;
use super::pass::revision;
use crate::object::{metadata, secret_text, secret_value};
use crate::snapshot::{Input, Key};
use jiff::{SignedDuration, Timestamp};
use portcullis_api::bundle::{Bundle, Kubeadmin};
use portcullis_api::config::{IdentityProvider, OAuthSpec, TokenConfig, section};
use portcullis_api::oauth::MIN_INACTIVITY_TIMEOUT;
use portcullis_api::provider::{MappingMethod, Provider, ProviderSettings};
use portcullis_api::well_known::{CONFIG_NAMESPACE, HTPASSWD_KEY, KUBEADMIN, KUBEADMIN_NAMESPACE};
use portcullis_api::{Secret, kinds, names};
use portcullis_health::{Component, Finding, LINES_SKIPPED};
use portcullis_pki::token::sha256_base64url;
use portcullis_providers::htpasswd::{PasswordFile, PasswordHash};
use serde_json::Value;
use std::sync::Arc;

const DEFAULT_TOKEN_SECONDS: i32 = 86_400;
/// As in OpenShift: later than this, write access to `kube-system` Secrets must not yield a cluster-admin login.
const KUBEADMIN_WINDOW: SignedDuration = SignedDuration::from_hours(1);

pub(crate) struct CheckedFile {
    cleaned: Secret,
    faults: Option<String>,
}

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
pub(super) fn configure(pass: &mut Pass<'_>, bundle: &mut Bundle, has_served: bool) -> bool {
    let kubeadmin_is_known = configure_kubeadmin(pass, bundle);
    let key = Key::singleton(kinds::OAUTH);
    let spec = match pass.read(&key, Component::Providers) {
        Input::Unknown => return false,
        Input::Absent => Ok(OAuthSpec::default()),
        Input::Present(object) => section::<OAuthSpec>(object, "spec"),
    };
    let providers_are_known = match spec {
        Ok(spec) => {
            configure_tokens(pass, &spec.token_config, bundle);
            let templates_are_known = super::templates::configure(pass, &spec.templates, &mut bundle.templates);
            configure_providers(pass, &spec.identity_providers, bundle) && templates_are_known
        }
        Err(error) => {
            invalid(pass, "OAuthInvalid", format!("{key}: spec: {error}"));
            true
        }
    };
    let is_known = kubeadmin_is_known && providers_are_known;
    let has_accounts = |Provider { settings: ProviderSettings::Htpasswd { file }, .. }: &Provider| !file.is_empty();
    if is_known && bundle.kubeadmin.is_none() && !bundle.providers.iter().any(has_accounts) {
        // If a provider's fault explains this, that fault is the cause to lead with.
        match pass.findings.iter_mut().find(|finding| finding.reason == "IdentityProviderInvalid") {
            Some(cause) => cause.blocks_login = true,
            None => {
                let message = format!(
                    "nobody can log in: {key} has no identity provider with an account, and there is no kubeadmin"
                );
                // During an install, the admin has just not got that far.
                let needs_person = has_served || !bundle.providers.is_empty();
                let finding = Finding::waiting(Component::Providers, "NoIdentityProvider", message);
                pass.report(Finding { needs_person, ..finding.blocking(true) });
            }
        }
    }
    is_known
}

fn invalid(pass: &mut Pass<'_>, reason: &'static str, message: String) {
    pass.report(Finding::invalid(Component::Providers, reason, message));
}

fn configure_tokens(pass: &mut Pass<'_>, config: &TokenConfig, bundle: &mut Bundle) {
    let mut refuse =
        |rule: &str| invalid(pass, "TokenConfigInvalid", format!("OAuth cluster: spec.tokenConfig.{rule}"));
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

fn configure_providers(pass: &mut Pass<'_>, configured: &[IdentityProvider], bundle: &mut Bundle) -> bool {
    let last_good = std::mem::take(&mut bundle.providers);
    let mut all_known = true;
    for (position, config) in configured.iter().enumerate() {
        let label = format!("identity provider {:?}", config.name);
        if configured.iter().take(position).any(|earlier| earlier.name == config.name) {
            invalid(pass, "IdentityProviderInvalid", format!("{label} is listed twice; the second is ignored"));
            continue;
        }
        match provider(pass, config, &label) {
            Ok(provider) => bundle.providers.push(provider),
            Err(Unusable::NotYetKnown) => all_known = false,
            Err(Unusable::Invalid(fault)) => {
                let kept = last_good.iter().find(|provider| provider.name == config.name);
                let consequence =
                    if kept.is_some() { "its last good settings stay in force" } else { "it is left out" };
                invalid(pass, "IdentityProviderInvalid", format!("{label}: {fault}; {consequence}"));
                bundle.providers.extend(kept.cloned());
            }
        }
    }
    all_known
}

fn provider(pass: &mut Pass<'_>, config: &IdentityProvider, label: &str) -> Result<Provider, Unusable> {
    names::colon_free(&config.name).map_err(|rule| format!("its name {rule}"))?;
    let mapping_method = match config.mapping_method.as_str() {
        "" | "claim" => MappingMethod::Claim,
        "lookup" => MappingMethod::Lookup,
        "add" => MappingMethod::Add,
        "generate" => MappingMethod::Generate,
        _ => return Err("mappingMethod must be claim, lookup, add or generate".into()),
    };
    let settings = match config.r#type.as_str() {
        "HTPasswd" => htpasswd(pass, config, label)?,
        other => return Err(format!("type {other:?} is not supported; this release has HTPasswd").into()),
    };
    Ok(Provider { name: config.name.clone(), mapping_method, settings })
}

fn htpasswd(pass: &mut Pass<'_>, config: &IdentityProvider, label: &str) -> Result<ProviderSettings, Unusable> {
    let name = config.htpasswd.as_ref().map_or("", |settings| &settings.file_data.name);
    names::dns_subdomain(name)
        .map_err(|_| format!("htpasswd.fileData.name must name a Secret in {CONFIG_NAMESPACE}"))?;
    let key = Key::secret(CONFIG_NAMESPACE, name);
    let secret = pass.read(&key, Component::Providers).known().ok_or(Unusable::NotYetKnown)?;
    let secret = secret.ok_or_else(|| format!("{key} does not exist"))?;
    let file = match pass.memory.password_files.get(&revision(secret)) {
        Some(file) => file.clone(),
        None => {
            let saved = secret_value(secret, HTPASSWD_KEY).ok_or_else(|| format!("{key} has no key {HTPASSWD_KEY}"))?;
            let file = PasswordFile::parse(&saved);
            Arc::new(CheckedFile { cleaned: file.cleaned(), faults: file.describe_faults() })
        }
    };
    pass.plan.memory.password_files.insert(revision(secret), file.clone());
    // Even a file without one good line takes effect: otherwise a removed person's password would live on.
    if let Some(faults) = &file.faults {
        invalid(pass, LINES_SKIPPED, format!("{label}: {key}, key {HTPASSWD_KEY}: {faults}"));
    }
    Ok(ProviderSettings::Htpasswd { file: file.cleaned.clone() })
}

/// A broken kubeadmin Secret keeps nothing: it turns that login off.
fn configure_kubeadmin(pass: &mut Pass<'_>, bundle: &mut Bundle) -> bool {
    let key = Key::secret(KUBEADMIN_NAMESPACE, KUBEADMIN);
    let namespace = pass.read(&Key::new(kinds::NAMESPACE, "", KUBEADMIN_NAMESPACE), Component::Providers);
    bundle.kubeadmin = match (pass.read(&key, Component::Providers), namespace) {
        (Input::Absent, _) => None,
        (Input::Present(secret), _) if !metadata(secret, "deletionTimestamp").is_empty() => None,
        (Input::Present(secret), Input::Present(namespace)) => kubeadmin(secret, namespace)
            .inspect_err(|fault| invalid(pass, "KubeadminInvalid", format!("{key} is ignored: {fault}")))
            .ok(),
        _ => return false,
    };
    true
}

fn kubeadmin(secret: &Value, namespace: &Value) -> Result<Kubeadmin, &'static str> {
    let created = |object| metadata(object, "creationTimestamp").parse::<Timestamp>().ok();
    if created(secret)
        .zip(created(namespace))
        .is_none_or(|(secret, cluster)| secret.duration_since(cluster) > KUBEADMIN_WINDOW)
    {
        return Err("it was created more than an hour after the cluster");
    }
    let text = secret_text(secret, KUBEADMIN).unwrap_or_default();
    let hash = text.trim();
    if !PasswordHash::parse(hash).is_ok_and(|parsed| parsed.is_bcrypt()) {
        return Err("its key kubeadmin holds no bcrypt hash");
    }
    let identifying = format!("{} {} {hash}", metadata(secret, "uid"), metadata(secret, "resourceVersion"));
    Ok(Kubeadmin { password_hash: hash.into(), fingerprint: sha256_base64url(identifying.as_bytes()) })
}
