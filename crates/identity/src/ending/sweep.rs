//! Deletes the tokens whose account, password, parent, rule, hub or service account has gone.

use super::prune::ORPHAN_GRACE;
use super::reasons::ending_of_login;
use super::revoke::{GRANT_KINDS, find_grants, revoke_all, revoke_where};
use crate::accounts::reserved_names::PasswordFileFollower;
use crate::audit::RevocationReason;
use crate::core::Core;
use crate::groups;
use crate::outage::Outage;
use crate::provider::{Ending, LoginOrigin};
use crate::settings::Settings;
use crate::workloads;
use portcullis_api::oauth::{OAuthAccessToken, Outsider};
use portcullis_api::user::User;
use portcullis_api::user_state::UserState;
use portcullis_api::{Kind, Object, Resource, names};
use portcullis_store::{Change, Index};
use std::collections::BTreeSet;
use std::time::Duration;
use tokio::time::{sleep, timeout};

const SWEEP_INTERVAL: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Never returns.
pub(crate) async fn keep_sweeping(core: &Core) {
    // These run apart, because anyone with a namespace can make the second slow.
    tokio::join!(keep_sweeping_people(core), keep_sweeping_service_accounts(core));
}

fn log_failure(outcome: Result<(), impl Into<Outage>>) {
    if let Err(error) = outcome.map_err(Into::into) {
        tracing::debug!(%error, "the tokens of those who have left could not be swept");
    }
}

async fn keep_sweeping_people(core: &Core) {
    let mut settings_changes = core.settings_changes();
    let mut password_files = PasswordFileFollower::default();
    let mut swept_at_revision = 0;
    loop {
        tokio::select! {
            _ = timeout(SWEEP_INTERVAL, settings_changes.changed()) => {}
            () = wait_for_admin_command(core, swept_at_revision) => {}
        }
        swept_at_revision = core.store.last_known_index().revision();
        // A replica that is stuck on an old bundle must not delete the tokens of everyone who was added since.
        if let Some(settings) = core.newest_settings() {
            log_failure(password_files.catch_up(core, &settings).await);
            log_failure(sweep_people(core, &settings).await);
            log_failure(groups::remove_lapsed_members(core, &settings).await);
        }
    }
}

/// Completes once a person has been removed, a password retired, or someone's sessions ended, after `revision`.
async fn wait_for_admin_command(core: &Core, revision: u64) {
    let changes = |kind| core.store.last_known_index().changes_since(kind, revision).unwrap_or_default();
    let revocations = |state: Option<&Object>| state.and_then(UserState::within).map_or(0, |state| state.revocations);
    let ends_sessions = |change: &Change| revocations(change.before.as_ref()) != revocations(change.after.as_ref());
    loop {
        sleep(POLL_INTERVAL).await;
        if !changes(Kind::RemovedUser).is_empty()
            || !changes(Kind::RetiredPasswords).is_empty()
            || changes(Kind::UserState).iter().any(ends_sessions)
        {
            return;
        }
    }
}

async fn sweep_people(core: &Core, settings: &Settings) -> Result<(), Outage> {
    let now = core.now();
    let hub = core.hub.view();
    let reason_for = |index: &Index, object: &Object| {
        let token = OAuthAccessToken::within(object)?;
        let is_settled = now - token.metadata.created_second() >= ORPHAN_GRACE;
        if token.is_child()
            && is_settled
            && index.token(&token.parent).is_none_or(|parent| parent.uid() != &*token.source.parent_uid)
        {
            return Some(RevocationReason::ParentEnded);
        }
        match token.outsider() {
            Some(Outsider::Workload(_)) => {
                return workloads::of_token(index, settings, token).is_err().then_some(RevocationReason::RuleRemoved);
            }
            Some(Outsider::Hub(login)) => return hub.reason_to_revoke(index, login, now),
            None => {}
        }
        let login = LoginOrigin::of(token, token.metadata.created_second());
        let user = index.live::<User>(&token.user_name);
        match ending_of_login(index, &settings.history, login, &token.user_name, user.as_deref(), now)? {
            Ending::AccountRemoved => Some(RevocationReason::AccountRemoved),
            Ending::PasswordChanged => Some(RevocationReason::PasswordChanged),
            Ending::UserDisabled => Some(RevocationReason::UserDisabled),
            Ending::SessionsEnded => Some(RevocationReason::SessionsEnded),
            Ending::ProviderAbsent | Ending::StateUnreadable => None,
        }
    };
    let ended = find_grants(&*core.store.index()?, reason_for);
    if !ended.is_empty() {
        core.confirm_newest(settings).await?;
    }
    Ok(revoke_all(core, ended).await?)
}

async fn keep_sweeping_service_accounts(core: &Core) {
    loop {
        sleep(SWEEP_INTERVAL).await;
        log_failure(sweep_service_accounts(core).await);
    }
}

/// The name and UID of the client that a token or a consent is for.
fn client_of(grant: &Object) -> Option<(&str, &str)> {
    Some((grant.parties()?.client, grant.client_uid()))
}

async fn sweep_service_accounts(core: &Core) -> Result<(), Outage> {
    let mut clients = BTreeSet::new();
    for kind in GRANT_KINDS {
        for outline in core.store.index()?.outlines(kind) {
            let service_account = client_of(&outline).filter(|(name, _)| names::service_account(name).is_some());
            clients.extend(service_account.map(|(name, uid)| (name.to_owned(), uid.to_owned())));
        }
    }
    for (client_name, client_uid) in clients {
        let Some((namespace, name)) = names::service_account(&client_name) else { continue };
        let account = core.cluster.service_account(namespace, name).await?;
        // An imported token does not know its client's UID.
        let exists = account.is_some_and(|account| client_uid.is_empty() || account.uid == client_uid);
        if !exists {
            let is_its_own = |grant: &Object| client_of(grant) == Some((&client_name, &client_uid));
            revoke_where(core, |_, grant| is_its_own(grant).then_some(RevocationReason::ClientRemoved)).await?;
        }
    }
    Ok(())
}
