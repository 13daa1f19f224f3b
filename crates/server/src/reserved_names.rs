//! Keeps the name of someone who has gone from passing to another person together with its rights.
//!
//! `portcullis user remove` writes its own [`RemovedUser`]. These are for the other ways in which a holder goes.

use crate::endings::Departure;
use crate::login_provider::Yields;
use crate::replica::{Outage, Replica};
use crate::settings::Settings;
use jiff::Timestamp;
use portcullis_api::meta::ObjectMeta;
use portcullis_api::private::{RemovalCause, RemovedUser};
use portcullis_api::provider::MappingMethod;
use portcullis_api::user::{Identity, User};
use portcullis_api::{Kind, Object, Resource};
use portcullis_store::bindings::Binding;
use portcullis_store::{Error, Store};
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

const LIST_DEADLINE: Duration = Duration::from_secs(20);
/// `user add` makes an Identity first, and a bundle has its line a moment later.
const NEW_ACCOUNT_SECONDS: i64 = 60;

/// Those of `names` that a Group or a role binding lists.
async fn with_rights(replica: &Replica, names: &HashSet<&str>) -> Result<HashSet<String>, Outage> {
    let listing = Binding::list(&replica.client, |binding| binding.users().any(|user| names.contains(user)));
    let bindings = tokio::time::timeout(LIST_DEADLINE, listing).await.map_err(Outage::cluster)?;
    let bindings = bindings.map_err(Outage::cluster)?;
    let index = replica.store.index()?;
    let members = names.iter().copied().filter(|name| !index.groups_of(name).is_empty());
    Ok(bindings.iter().flat_map(Binding::users).chain(members).map(str::to_owned).collect())
}

pub(crate) async fn has_rights(replica: &Replica, name: &str) -> Result<bool, Outage> {
    Ok(with_rights(replica, &HashSet::from([name])).await?.contains(name))
}

/// Before a User is deleted through the API, or loses its last Identity there.
pub(crate) async fn reserve_deleted(store: &Store, user: &User) -> Result<(), Error> {
    // Nobody has held a User that was only made in advance.
    if user.identities.is_empty() {
        return Ok(());
    }
    let removed = RemovedUser {
        metadata: ObjectMeta::named(&user.metadata.name),
        cause: RemovalCause::UserDeleted,
        user_uid: user.metadata.uid.clone(),
        identities: user.identities.clone(),
        password: String::new(),
    };
    reserve(store, removed).await
}

/// How far this replica has followed the password files. Each departure and each bundle is handled once.
#[derive(Default)]
pub(crate) struct Progress {
    departures_until: Timestamp,
    bundle: String,
}

impl Progress {
    /// Reserves the names of lines that were taken out by hand, and releases those whose line is back.
    pub async fn follow(&mut self, replica: &Replica, settings: &Settings) -> Result<(), Outage> {
        let departed: Vec<_> = settings.sources.left_since(self.departures_until).collect();
        if let Some(latest) = departed.iter().map(|(_, departure)| departure.at).max() {
            reserve_departed(replica, &departed).await?;
            self.departures_until = latest;
        }
        if self.bundle != settings.name {
            reserve_unseen(replica, settings).await?;
            self.bundle.clone_from(&settings.name);
        }
        release_returned(replica, settings).await
    }
}

/// For lines that went while no replica was watching. Their passwords are not known.
async fn reserve_unseen(replica: &Replica, settings: &Settings) -> Result<(), Outage> {
    // With `lookup`, an admin makes the Identity, perhaps long before the line.
    let is_made_in_advance = |identity: &Identity| {
        settings.provider(&identity.provider_name).is_some_and(|it| it.yields == Yields::Users(MappingMethod::Lookup))
    };
    let left_behind: Vec<Object> = {
        let index = replica.store.index()?;
        let is_left_behind = |identity: &Arc<Identity>| {
            settings.sources.lacks(&identity.metadata.name)
                && identity.metadata.created_second() + NEW_ACCOUNT_SECONDS < settings.published_at
                && !is_made_in_advance(identity)
                && index.has_user(&identity.user.name, &identity.user.uid)
                && index.live::<RemovedUser>(&identity.user.name).is_none()
        };
        index.objects(Kind::Identity, "").filter(|it| Identity::within(it).is_some_and(is_left_behind)).collect()
    };
    if left_behind.is_empty() {
        return Ok(());
    }
    replica.shelf.require_newest(&settings.name).await?;
    let departure = Departure { password: String::new(), at: Timestamp::now() };
    reserve_departed(replica, &Vec::from_iter(left_behind.iter().map(|it| (it.name(), &departure)))).await
}

/// Left in place, such a reservation would shut its own holder out after a change of password.
async fn release_returned(replica: &Replica, settings: &Settings) -> Result<(), Outage> {
    let has_returned = |removed: &Arc<RemovedUser>| {
        removed.cause == RemovalCause::LeftPasswordFile
            && removed.identities.iter().any(|identity| settings.sources.has_password(identity, &removed.password))
    };
    let returned: Vec<Object> = {
        let index = replica.store.index()?;
        index.objects(Kind::RemovedUser, "").filter(|it| RemovedUser::within(it).is_some_and(has_returned)).collect()
    };
    for reservation in returned {
        replica.shelf.require_newest(&settings.name).await?;
        replica.store.delete(&reservation).await?;
    }
    Ok(())
}

async fn reserve_departed(replica: &Replica, departed: &[(&str, &Departure)]) -> Result<(), Outage> {
    let mut reservations = Vec::new();
    {
        let index = replica.store.index()?;
        for &(identity, departure) in departed.iter().filter(|(name, it)| !index.is_retired(name, &it.password)) {
            let mapped = index.live::<Identity>(identity).map(|identity| identity.user.name.clone());
            let account = identity.split_once(':').map_or("", |(_, account)| account);
            let name = mapped.filter(|name| !name.is_empty()).unwrap_or_else(|| account.to_owned());
            let user = index.live::<User>(&name);
            let is_anothers = user.as_ref().is_some_and(|user| {
                user.metadata.created_second() > departure.at.as_second()
                    || !(user.identities.is_empty() || user.identities.iter().any(|listed| listed == identity))
            });
            reservations.extend((!is_anothers).then(|| RemovedUser {
                metadata: ObjectMeta::named(name),
                cause: RemovalCause::LeftPasswordFile,
                user_uid: user.map(|user| user.metadata.uid.clone()).unwrap_or_default(),
                identities: vec![identity.to_owned()],
                password: departure.password.clone(),
            }));
        }
    }
    // A name without a User matters only if it has rights. A whole file of such names then costs no write.
    let unused = reservations.iter().filter(|it| it.user_uid.is_empty());
    let unused: HashSet<&str> = unused.map(|it| it.metadata.name.as_str()).collect();
    let bound = if unused.is_empty() { HashSet::new() } else { with_rights(replica, &unused).await? };
    for removed in reservations.into_iter().filter(|it| !it.user_uid.is_empty() || bound.contains(&it.metadata.name)) {
        reserve(&replica.store, removed).await?;
    }
    Ok(())
}

/// An earlier reservation stands if it is the stricter one.
async fn reserve(store: &Store, mut removed: RemovedUser) -> Result<(), Error> {
    let written = match store.fetch::<RemovedUser>(&removed.metadata.name).await? {
        None => store.create(removed).await,
        Some(earlier) if earlier.cause == RemovalCause::UserDeleted => {
            removed.metadata = earlier.metadata.clone();
            store.update(removed).await
        }
        // The replica that saw the line go knows its password.
        Some(earlier)
            if earlier.cause == removed.cause && earlier.password.is_empty() && !removed.password.is_empty() =>
        {
            removed.metadata = earlier.metadata.clone();
            store.update(removed).await
        }
        Some(_) => return Ok(()),
    };
    match written {
        // Another replica has just done the same.
        Err(Error::AlreadyExists) => Ok(()),
        other => other.map(drop),
    }
}
