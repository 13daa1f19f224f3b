//! Keeps the name of someone who has gone from passing to another person together with its rights.
//!
//! `portcullis user remove` writes its own [`RemovedUser`]. These are for the other two ways in which a holder goes.

use crate::endings::Departure;
use crate::replica::{Outage, Replica};
use portcullis_api::meta::ObjectMeta;
use portcullis_api::private::{RemovalCause, RemovedUser};
use portcullis_api::user::{Identity, User};
use portcullis_store::bindings::Binding;
use portcullis_store::{Error, Store};
use std::collections::HashSet;
use std::time::Duration;

const LIST_DEADLINE: Duration = Duration::from_secs(20);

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

/// Before a User is deleted through the API.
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

/// After lines were taken out of password files by hand.
pub(crate) async fn reserve_departed(replica: &Replica, departed: &[(&str, &Departure)]) -> Result<(), Outage> {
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
        Some(_) => return Ok(()),
    };
    match written {
        // Another replica has just done the same.
        Err(Error::AlreadyExists) => Ok(()),
        other => other.map(drop),
    }
}
