//! Ends the access of people who have left a password file, and of service accounts that were deleted.
//!
//! Their tokens are refused at once, and then deleted, so that a namesake who is added later revives none.

use crate::clients;
use crate::login_provider::LoginProvider;
use crate::replica::{Outage, Replica};
use crate::settings::Settings;
use jiff::Timestamp;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::user::User;
use portcullis_api::{Kind, Object, Resource, names};
use portcullis_store::Index;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

const SWEEP_INTERVAL: Duration = Duration::from_secs(10);
/// A token younger than this may come from a replica with a newer file, which lists its account.
const ROLLOUT_SECONDS: i64 = 15;
const GRANTS: [Kind; 2] = [Kind::OAuthAccessToken, Kind::OAuthClientAuthorization];

/// Those whom this replica has seen leave.
#[derive(Default)]
pub(crate) struct Departed {
    identities: HashSet<String>,
    /// The UIDs of Users who have no other Identity. This catches tokens that name none.
    users: HashSet<String>,
}

fn lists(providers: &[Arc<LoginProvider>], identity: &str) -> Option<bool> {
    let (provider, account) = identity.split_once(':')?;
    providers.iter().find(|candidate| candidate.name == provider)?.source.lists(account)
}

impl Departed {
    pub fn between(earlier: &Settings, providers: &[Arc<LoginProvider>], index: &Index) -> Self {
        let has_left = |identity: &str| {
            lists(providers, identity) == Some(false)
                && (lists(&earlier.providers, identity) == Some(true) || earlier.departed.identities.contains(identity))
        };
        let mut departed = Self::default();
        for user in index.objects(Kind::User, "").filter_map(|object| User::within(&object).cloned()) {
            let left: Vec<&String> = user.identities.iter().filter(|identity| has_left(identity)).collect();
            if !left.is_empty() && left.len() == user.identities.len() {
                departed.users.insert(user.metadata.uid.clone());
            }
            departed.identities.extend(left.into_iter().cloned());
        }
        departed
    }
}

impl Settings {
    pub fn has_seen_leave(&self, identity: &str) -> bool {
        self.departed.identities.contains(identity)
    }

    pub fn account_is_gone(&self, token: &OAuthAccessToken, created: i64) -> bool {
        if token.identity.is_empty() {
            return self.departed.users.contains(&token.user_uid);
        }
        lists(&self.providers, &token.identity) == Some(false)
            && (self.has_seen_leave(&token.identity) || Timestamp::now().as_second() - created > ROLLOUT_SECONDS)
    }
}

/// Never returns.
pub(crate) async fn sweep(replica: &Replica) {
    let report = |outcome: Result<(), Outage>| {
        if let Err(error) = outcome {
            tracing::debug!(%error, "the tokens of those who have left could not be swept");
        }
    };
    let people = async {
        let mut swaps = replica.swaps.subscribe();
        loop {
            tokio::time::timeout(SWEEP_INTERVAL, swaps.changed()).await.ok();
            report(sweep_people(replica).await);
        }
    };
    // Apart, since anyone with a namespace can make this one slow.
    let service_accounts = async {
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            report(sweep_service_accounts(replica).await);
        }
    };
    tokio::join!(people, service_accounts);
}

async fn sweep_people(replica: &Replica) -> Result<(), Outage> {
    // A replica that is stuck on an old bundle must not delete the tokens of everyone who was added since.
    if !*replica.swaps.borrow() {
        return Ok(());
    }
    let settings = replica.settings()?;
    let is_doomed = |object: &Object| {
        OAuthAccessToken::within(object).is_some_and(|it| settings.account_is_gone(it, it.metadata.created_second()))
    };
    revoke_where(replica, "account_removed", is_doomed).await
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
            revoke_where(replica, "client_removed", |object| client_of(object).as_ref() == Some(&client)).await?;
        }
    }
    Ok(())
}

/// `is_doomed` must also hold for the outline of each grant for which it holds.
async fn revoke_where(
    replica: &Replica,
    reason: &'static str,
    is_doomed: impl Fn(&Object) -> bool,
) -> Result<(), Outage> {
    let doomed: Vec<Object> = {
        let index = replica.store.index()?;
        let kinds = GRANTS.into_iter().filter(|&kind| index.outlines(kind).any(|outline| is_doomed(&outline)));
        kinds.flat_map(|kind| index.objects_like(kind, "", &is_doomed)).filter(&is_doomed).collect()
    };
    for object in doomed {
        if let (true, Object::OAuthAccessToken(token)) = (replica.store.revoke(&object).await?, &object) {
            replica.audit_revocation(token, reason, None);
        }
    }
    Ok(())
}
