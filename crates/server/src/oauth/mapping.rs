//! Finds or makes the User that an account logs in as.
//!
//! The User is written before the Identity, and already lists it. So a login that is cut short, or that races on
//! another replica, leaves only what the next attempt recognises as its own.

use super::authenticate::Person;
use crate::lanes::Lanes;
use portcullis_api::meta::{ObjectMeta, ObjectReference};
use portcullis_api::names::{self, encode_account, shell_word};
use portcullis_api::provider::MappingMethod;
use portcullis_api::user::{Identity, User};
use portcullis_providers::Account;
use portcullis_store::{Error as StoreError, Store};
use std::sync::Arc;

const ATTEMPTS: usize = 5;
const MAX_GENERATED_NAMES: usize = 100;
/// For what a provider says of an account, such as its owner's name.
const MAX_DETAIL_CHARACTERS: usize = 256;

/// Shown to someone who gave the right password, so it may name their Identity.
#[derive(Debug, thiserror::Error)]
pub(super) enum MappingFault {
    #[error(
        "Identity {identity:?} is left over from a User {user:?} that was deleted. \
         To let you in again, an administrator can run: oc delete identity {}", shell_word(.identity)
    )]
    Leftover { identity: String, user: String },
    #[error(
        "Identity {identity:?} is not mapped to a User. \
         An administrator can run: oc create useridentitymapping {} USER", shell_word(.identity)
    )]
    Unmapped { identity: String },
    #[error(
        "Identity {identity:?} does not exist, and its provider's mappingMethod is lookup. An administrator can run: \
         oc create identity {0}; oc create user USER; oc create useridentitymapping {0} USER", shell_word(.identity)
    )]
    Unknown { identity: String },
    #[error(
        "User {user:?} already belongs to another identity, so {identity:?} cannot claim it. If both are the same \
         person, an administrator can run: oc create identity {0}; oc create useridentitymapping {0} {1}",
        shell_word(.identity), shell_word(.user)
    )]
    Taken { identity: String, user: String },
    #[error("The provider gives this account an ID or a user name that is empty or longer than 1,024 bytes.")]
    Unnameable,
}

impl MappingFault {
    /// The login form's `reason`.
    pub fn reason(&self) -> &'static str {
        if matches!(self, Self::Taken { .. }) { "mapping_claim_error" } else { "mapping_lookup_error" }
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum MappingError {
    #[error(transparent)]
    Fault(#[from] MappingFault),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Lets one login per Identity provision at a time, so that a burst costs the cluster no more than one does.
#[derive(Default)]
pub(super) struct Mapper {
    lanes: Lanes,
}

pub(super) fn identity_name(provider: &str, account: &Account) -> String {
    Identity::name_for(provider, &encode_account(&account.id))
}

fn details(account: &Account) -> impl Iterator<Item = (String, String)> {
    let tidy =
        |text: &str| text.chars().filter(|character| !character.is_control()).take(MAX_DETAIL_CHARACTERS).collect();
    [("name", &account.name), ("email", &account.email), ("preferred_username", &account.preferred_username)]
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(move |(key, value)| (key.to_owned(), tidy(value)))
}

impl Mapper {
    pub async fn person_for(
        &self,
        store: &Store,
        provider: &str,
        method: MappingMethod,
        account: &Account,
    ) -> Result<Person, MappingError> {
        let name = identity_name(provider, account);
        if let Some(person) = indexed(store, &name)? {
            return Ok(person);
        }
        let wanted = encode_account(if account.preferred_username.is_empty() {
            &account.id
        } else {
            &account.preferred_username
        });
        if account.id.is_empty() || names::path_segment(&name).and(names::user(&wanted)).is_err() {
            return Err(MappingFault::Unnameable.into());
        }
        let _turn = self.lanes.turn(&name).await;
        let identity = Identity {
            metadata: ObjectMeta::named(&name),
            provider_name: provider.to_owned(),
            provider_user_name: encode_account(&account.id),
            extra: details(account).collect(),
            ..Identity::default()
        };
        for _ in 0..ATTEMPTS {
            if let Some(person) = indexed(store, &name)? {
                return Ok(person);
            }
            match provision(store, &identity, method, &wanted).await {
                Err(MappingError::Store(error)) if error.is_lost_race() => {}
                settled => return settled,
            }
        }
        Err(StoreError::Conflict.into())
    }
}

pub(super) fn indexed(store: &Store, name: &str) -> Result<Option<Person>, StoreError> {
    let index = store.index()?;
    Ok(index
        .live::<Identity>(name)
        .and_then(|identity| follow(&identity, index.live(&identity.user.name).as_ref()).ok()))
}

/// A link counts only if both ends agree on it.
fn follow(identity: &Identity, user: Option<&Arc<User>>) -> Result<Person, MappingFault> {
    let name = || identity.metadata.name.clone();
    if identity.user.name.is_empty() || !identity.metadata.is_live() {
        return Err(MappingFault::Unmapped { identity: name() });
    }
    match user.filter(|user| user.metadata.is_live() && user.metadata.uid == identity.user.uid) {
        None => Err(MappingFault::Leftover { identity: name(), user: identity.user.name.clone() }),
        Some(user) if !user.identities.contains(&identity.metadata.name) => {
            Err(MappingFault::Unmapped { identity: name() })
        }
        Some(user) => Ok(Person {
            name: user.metadata.name.clone(),
            uid: user.metadata.uid.clone(),
            identity: name(),
            ..Person::default()
        }),
    }
}

async fn provision(store: &Store, new: &Identity, method: MappingMethod, wanted: &str) -> Result<Person, MappingError> {
    let name = &new.metadata.name;
    if let Some(identity) = store.fetch::<Identity>(name).await? {
        return Ok(follow(&identity, store.fetch(&identity.user.name).await?.as_ref())?);
    }
    let candidates = match method {
        MappingMethod::Lookup => return Err(MappingFault::Unknown { identity: name.clone() }.into()),
        MappingMethod::Generate => MAX_GENERATED_NAMES,
        MappingMethod::Claim | MappingMethod::Add => 1,
    };
    for number in 1..=candidates {
        let candidate = if number == 1 { wanted.to_owned() } else { format!("{wanted}{number}") };
        if let Some(user) = attach(store, &candidate, new, method).await? {
            let person =
                Person { name: user.name.clone(), uid: user.uid.clone(), identity: name.clone(), ..Person::default() };
            store.settle(&store.create(Identity { user, ..new.clone() }).await?).await;
            return Ok(person);
        }
    }
    Err(MappingFault::Taken { identity: name.clone(), user: wanted.to_owned() }.into())
}

/// Makes the User `name` list `identity`; `None` if `method` may not have that User.
async fn attach(
    store: &Store,
    name: &str,
    identity: &Identity,
    method: MappingMethod,
) -> Result<Option<ObjectReference>, StoreError> {
    let (full_name, identity) = (identity.extra.get("name").cloned().unwrap_or_default(), &identity.metadata.name);
    let written = match store.fetch::<User>(name).await? {
        None => {
            let identities = vec![identity.to_owned()];
            store.create(User { metadata: ObjectMeta::named(name), full_name, identities, ..User::default() }).await?
        }
        Some(user) if !user.metadata.is_live() => return Ok(None),
        Some(user) if user.identities.iter().any(|listed| listed == identity) => portcullis_api::Object::User(user),
        Some(user)
            if method == MappingMethod::Add || (method == MappingMethod::Claim && user.identities.is_empty()) =>
        {
            let mut user = Arc::unwrap_or_clone(user);
            user.identities.push(identity.to_owned());
            store.update(user).await?
        }
        Some(_) => return Ok(None),
    };
    Ok(Some(ObjectReference::to(written.meta())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_word_in_the_suggested_command() {
        let fault = MappingFault::Unmapped { identity: "idp:o'brien; reboot".to_owned() };
        assert!(fault.to_string().ends_with(r"useridentitymapping 'idp:o'\''brien; reboot' USER"), "{fault}");
    }
}
