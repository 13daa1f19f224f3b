//! A client whose `grantMethod` is `prompt` gets only what the person has approved. Approvals are remembered.

use crate::audit::{Decision, Event, Facts, Reason};
use crate::authorization::AuthorizationRequest;
use crate::context::Context;
use crate::error_code::ErrorCode;
use crate::login::Authenticated;
use crate::refusal::Refusal;
use portcullis_api::meta::ObjectMeta;
use portcullis_api::oauth::{OAuthClient, OAuthClientAuthorization as Consent};
use portcullis_api::scope::{MAX_SCOPES, OFFLINE_ACCESS};
use portcullis_store::Error as StoreError;

const WRITE_ATTEMPTS: usize = 3;

pub(crate) async fn is_given(
    context: &Context,
    client: &OAuthClient,
    scopes: &[String],
    login: &Authenticated,
) -> Result<bool, StoreError> {
    if client.grant_method == "auto" {
        return Ok(true);
    }
    let covers_scopes = |consent: Option<&Consent>| {
        let approved = approved_scopes(consent, client, login);
        scopes.iter().all(|scope| approved.contains(scope))
    };
    let name = Consent::name_for(login.user_name(), &client.metadata.name);
    let indexed = context.store().index()?.live::<Consent>(&name);
    // The approval may have gone through another replica a moment ago.
    Ok(covers_scopes(indexed.as_deref()) || covers_scopes(context.store().fetch(&name).await?.as_deref()))
}

/// Records a person's answer, and returns the scopes that they approved, or `None` if they refused.
///
/// `ticked` are the scopes that they approved. It is empty if they said no.
pub async fn decide(
    context: &Context,
    request: &AuthorizationRequest,
    login: &Authenticated,
    ticked: &[&str],
) -> Result<Option<Vec<String>>, Refusal> {
    let client = request.redirect.client();
    let scopes: Vec<String> = request.scopes.iter().filter(|scope| ticked.contains(&scope.as_str())).cloned().collect();
    let facts = Facts { user: login.user_name(), client: &client.metadata.name, ..Facts::default() };
    // Alone, `offline_access` would be read as a request for everything.
    if scopes.iter().all(|scope| scope == OFFLINE_ACCESS) {
        let denied = Decision::Deny(Reason::Code(ErrorCode::AccessDenied));
        context.audit(Event::Consent, denied, Facts { scopes: &request.scopes, ..facts });
        return Ok(None);
    }
    remember(context, client, login, &scopes).await.map_err(|error| context.refuse(error))?;
    context.audit(Event::Consent, Decision::Allow, Facts { scopes: &scopes, ..facts });
    Ok(Some(scopes))
}

/// What this very person has approved for this very client. A namesake of either inherits nothing.
fn approved_scopes<'a>(consent: Option<&'a Consent>, client: &OAuthClient, login: &Authenticated) -> &'a [String] {
    let applies = |consent: &&Consent| {
        consent.metadata.is_live() && consent.user_uid == login.user_uid() && consent.client_uid == client.metadata.uid
    };
    consent.filter(applies).map_or(&[], |consent| &consent.scopes)
}

async fn remember(
    context: &Context,
    client: &OAuthClient,
    login: &Authenticated,
    scopes: &[String],
) -> Result<(), StoreError> {
    let store = context.store();
    let name = Consent::name_for(login.user_name(), &client.metadata.name);
    for _ in 0..WRITE_ATTEMPTS {
        let stored = store.fetch::<Consent>(&name).await?;
        let earlier = approved_scopes(stored.as_deref(), client, login).iter().filter(|scope| !scopes.contains(scope));
        let consent = Consent {
            metadata: stored.as_ref().map_or_else(|| ObjectMeta::named(&name), |stored| stored.metadata.clone()),
            client_name: client.metadata.name.clone(),
            client_uid: client.metadata.uid.clone(),
            user_name: login.user_name().to_owned(),
            user_uid: login.user_uid().to_owned(),
            scopes: scopes.iter().chain(earlier).take(MAX_SCOPES).cloned().collect(),
        };
        let written = if stored.is_some() { store.update(consent).await } else { store.create(consent).await };
        match written {
            Err(error) if error.is_lost_race() => {}
            outcome => return outcome.map(drop),
        }
    }
    Err(StoreError::Conflict)
}
