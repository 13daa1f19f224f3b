//! Adds or removes one provider, and leaves the others as they are written.

use super::pasted;
use crate::console::error::ConsoleError;
use crate::console::visitor::Visitor;
use crate::console::{rollout, sources};
use portcullis_api::login_settings::{add_provider, providers, remove_provider};
use portcullis_api::people::ReportedEvent;
use serde_json::{Value, json};

/// Returns a sentence that says what was done.
pub(super) async fn add(visitor: &Visitor<'_>, text: &str) -> Result<String, ConsoleError> {
    let checked = pasted::checked(text, &visitor.request.settings().bundle.newest_spec().providers);
    let (provider, config) =
        checked.map_err(|fault| ConsoleError::Invalid(format!("the provider cannot be used: {fault}")))?;
    let name = &config.name;

    let add = |spec: &mut Value| {
        if providers(spec).iter().any(|listed| listed["name"] == **name) {
            return Err(format!("there is a provider {name} already; `portcullis provider add --replace` changes it"));
        }
        add_provider(spec, &provider, false).map(drop)
    };
    edit(visitor, add).await?;
    let unreported =
        visitor.report(ReportedEvent::ProviderAdded, "", &format!("{name} ({}) added", config.r#type)).await;
    let is_in_force = rollout::await_settings(visitor, |settings| settings.provider(name).is_some()).await;
    Ok(format!("Added provider {name}. {} {}", rollout::caveat(is_in_force), unreported.unwrap_or_default()))
}

/// Returns a sentence that says what was done.
pub(super) async fn remove(visitor: &Visitor<'_>, name: &str) -> Result<String, ConsoleError> {
    let identity = visitor.session().await?.describe()?.identity;
    if identity.split_once(':').is_some_and(|(provider, _)| provider == name) {
        return Err(ConsoleError::invalid(
            "you are logged in through this provider, and would be locked out; log in through another one first",
        ));
    }
    edit(visitor, |spec| remove_provider(spec, name).map(drop)).await?;
    let unreported = visitor.report(ReportedEvent::ProviderRemoved, "", name).await;
    let is_in_force = rollout::await_settings(visitor, |settings| settings.provider(name).is_none()).await;
    Ok(format!("Removed provider {name}. {} {}", rollout::caveat(is_in_force), unreported.unwrap_or_default()))
}

async fn edit(visitor: &Visitor<'_>, change: impl Fn(&mut Value) -> Result<(), String>) -> Result<(), ConsoleError> {
    let patch_for = |object: &Value| {
        let mut spec = object.get("spec").cloned().unwrap_or_default();
        change(&mut spec).map_err(ConsoleError::Invalid)?;
        Ok(json!({"identityProviders": providers(&spec)}))
    };
    visitor.patch_spec(sources::providers_kind(&visitor.request.settings().bundle), patch_for).await
}
