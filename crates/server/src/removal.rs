//! Deletes the tokens whose account, password or service account has gone.
//!
//! Reviews refuse them at once. Deleting them too means that a name or a password that comes back revives none.

use crate::endings::{Ending, Login};
use crate::replica::{Outage, Replica};
use crate::settings::Settings;
use crate::{clients, groups, reserved_names};
use jiff::Timestamp;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::user::User;
use portcullis_api::{Kind, Object, Resource, names};
use portcullis_store::{Error as StoreError, Index};
use std::collections::BTreeSet;
use std::time::Duration;
use tokio::time::{sleep, timeout};

const SWEEP_INTERVAL: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const GRANTS: [Kind; 2] = [Kind::OAuthAccessToken, Kind::OAuthClientAuthorization];

/// Never returns.
pub(crate) async fn sweep(replica: &Replica) {
    let report = |outcome: Result<(), Outage>| {
        if let Err(error) = outcome {
            tracing::debug!(%error, "the tokens of those who have left could not be swept");
        }
    };
    let people = async {
        let mut swaps = replica.swaps.subscribe();
        let mut reservations = reserved_names::Progress::default();
        let mut swept_at_revision = 0;
        loop {
            tokio::select! {
                _ = timeout(SWEEP_INTERVAL, swaps.changed()) => {}
                () = command_has_run(replica, swept_at_revision) => {}
            }
            swept_at_revision = replica.store.last_known_index().revision();
            // A replica that is stuck on an old bundle must not delete the tokens of everyone who was added since.
            if let Some(settings) = replica.newest_settings() {
                report(reservations.follow(replica, &settings).await);
                report(sweep_people(replica, &settings).await);
                report(groups::remove_lapsed(replica, &settings).await.map_err(Outage::from));
            }
        }
    };
    // Apart, since anyone with a namespace can make this one slow.
    let service_accounts = async {
        loop {
            sleep(SWEEP_INTERVAL).await;
            report(sweep_service_accounts(replica).await);
        }
    };
    tokio::join!(people, service_accounts);
}

/// Completes once a person has been removed, or a password retired, after `revision`.
async fn command_has_run(replica: &Replica, revision: u64) {
    let has_changed = |kind| {
        let changes = replica.store.last_known_index().changes_since(kind, revision);
        changes.is_some_and(|changes| !changes.is_empty())
    };
    loop {
        sleep(POLL_INTERVAL).await;
        if has_changed(Kind::RemovedUser) || has_changed(Kind::RetiredPasswords) {
            return;
        }
    }
}

async fn sweep_people(replica: &Replica, settings: &Settings) -> Result<(), Outage> {
    let now = Timestamp::now().as_second();
    let reason = |index: &Index, object: &Object| {
        let token = OAuthAccessToken::within(object)?;
        let ending = if index.is_removed(&token.user_name) {
            Ending::AccountRemoved
        } else if index.is_retired(&token.identity, &token.source.password) {
            Ending::PasswordChanged
        } else {
            let user = index.live::<User>(&token.user_name);
            settings.sources.ending(Login::of(token, token.metadata.created_second()), user.as_deref(), now)?
        };
        match ending {
            Ending::AccountRemoved => Some("account_removed"),
            Ending::PasswordChanged => Some("password_changed"),
            Ending::ProviderAbsent => None,
        }
    };
    let doomed = grants_where(replica, reason)?;
    if !doomed.is_empty() {
        replica.shelf.require_newest(&settings.name).await?;
    }
    Ok(revoke_all(replica, doomed).await?)
}

/// For an Identity or a consent that is deleted through the API.
pub(crate) async fn revoke_tokens_from(replica: &Replica, deleted: &Object) -> Result<(), StoreError> {
    let reason = |_: &Index, object: &Object| {
        let token = OAuthAccessToken::within(object)?;
        match deleted {
            Object::Identity(identity) => (token.identity == identity.metadata.name).then_some("account_removed"),
            Object::OAuthClientAuthorization(consent) => {
                let is_covered = token.user_name == consent.user_name && token.client_name == consent.client_name;
                is_covered.then_some("consent_withdrawn")
            }
            _ => None,
        }
    };
    revoke_where(replica, reason).await
}

async fn sweep_service_accounts(replica: &Replica) -> Result<(), Outage> {
    let client_of = |object: &Object| {
        let client = object.parties()?.client;
        names::service_account(client).map(|_| (client.to_owned(), object.client_uid().to_owned()))
    };
    let clients: BTreeSet<_> = {
        let index = replica.store.index()?;
        GRANTS.into_iter().flat_map(|kind| index.outlines(kind)).filter_map(|outline| client_of(&outline)).collect()
    };
    for client in clients {
        let account = clients::service_account(replica, &client.0).await?;
        // An imported token does not know its client's UID.
        if account.is_none_or(|account| !client.1.is_empty() && account.metadata.uid.as_ref() != Some(&client.1)) {
            let is_its_own = |object: &Object| client_of(object).as_ref() == Some(&client);
            revoke_where(replica, |_, object| is_its_own(object).then_some("client_removed")).await?;
        }
    }
    Ok(())
}

/// Revokes each token and consent for which there is a `reason`. There must then be one for its outline too.
pub(crate) async fn revoke_where(
    replica: &Replica,
    reason: impl Fn(&Index, &Object) -> Option<&'static str>,
) -> Result<(), StoreError> {
    revoke_all(replica, grants_where(replica, reason)?).await
}

fn grants_where(
    replica: &Replica,
    reason: impl Fn(&Index, &Object) -> Option<&'static str>,
) -> Result<Vec<(&'static str, Object)>, StoreError> {
    let index = replica.store.index()?;
    let is_doomed = |object: &Object| reason(&index, object).is_some();
    let kinds = GRANTS.into_iter().filter(|&kind| index.outlines(kind).any(|outline| is_doomed(&outline)));
    let suspects = kinds.flat_map(|kind| index.objects_like(kind, "", is_doomed));
    Ok(suspects.filter_map(|object| Some((reason(&index, &object)?, object))).collect())
}

async fn revoke_all(replica: &Replica, doomed: Vec<(&'static str, Object)>) -> Result<(), StoreError> {
    for (reason, object) in doomed {
        if let (true, Object::OAuthAccessToken(token)) = (replica.store.revoke(&object).await?, &object) {
            replica.audit_revocation(token, reason, None);
        }
    }
    Ok(())
}
