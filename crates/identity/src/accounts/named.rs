//! The people whom an admin can name: Users, and accounts in password files that have not logged in yet.

use super::admin::user_name_for;
use super::lookup::is_removed;
use super::mapping;
use super::user_names::identity_of;
use crate::context::Context;
use crate::error::Error;
use crate::member;
use crate::provider::{LoginProvider, LogsInAs};
use crate::settings::Settings;
use portcullis_api::clusters::HUB_USER_PREFIX;
use portcullis_api::meta::ObjectMeta;
use portcullis_api::names::{decode_account, encode_account};
use portcullis_api::user::{Identity, User};
use portcullis_api::well_known::KUBEADMIN_USER;
use portcullis_store::Index;
use std::collections::BTreeMap;
use std::sync::Arc;

fn password_files(settings: &Settings) -> impl Iterator<Item = &Arc<LoginProvider>> {
    settings.providers.iter().filter(|provider| provider.is_htpasswd() && !provider.is_kubeadmin())
}

/// Everyone, by name. An account without a User is given one that is not stored, and has no UID.
pub(crate) fn everyone(index: &Index, settings: &Settings) -> BTreeMap<String, Arc<User>> {
    let users = index.all::<User>().filter(|user| user.metadata.is_live());
    let mut people: BTreeMap<_, _> = users.map(|user| (user.metadata.name.clone(), user)).collect();
    for provider in password_files(settings) {
        for account in provider.upstream.password_file().into_iter().flat_map(|file| file.user_names()) {
            let identity = identity_of(&provider.name, account);
            if index.live::<Identity>(&identity).is_none() {
                let name = encode_account(account);
                let user = people
                    .entry(name.clone())
                    .or_insert_with(|| Arc::new(User { metadata: ObjectMeta::named(name), ..User::default() }));
                // A User that was made in advance goes to the first file's account.
                if user.identities.is_empty() {
                    Arc::make_mut(user).identities.push(identity);
                }
            }
        }
    }
    people.retain(|name, _| !is_removed(index, name));
    people
}

pub(crate) fn no_such_person(context: &Context, name: &str) -> Error {
    let name = decode_account(name);
    if name == KUBEADMIN_USER {
        let remedy = "to remove it, delete the Secret kubeadmin in kube-system once you have another admin";
        return Error::NotFound(format!("{name} is the first admin, and has no User; {remedy}"));
    }
    if let Some(hub) = member::hub_url(context) {
        let at_hub = name.strip_prefix(HUB_USER_PREFIX).unwrap_or(&name);
        return Error::NotFound(format!(
            "this member has no user {name:?} of its own; if you mean {at_hub:?} of the hub {hub}, run this there"
        ));
    }
    Error::NotFound(format!(
        "there is no user {name:?}; someone from an external provider has one after their first login"
    ))
}

/// The User as the cluster has it this instant. An account that has not logged in yet gets the User that a login would.
pub(crate) async fn user_named(context: &Context, typed: &str) -> Result<Arc<User>, Error> {
    let name = user_name_for(typed);
    let fetch = async |name: &str| -> Result<Option<Arc<User>>, Error> {
        let user = context.store().fetch::<User>(name).await?;
        let index = context.store().index()?;
        Ok(user.filter(|user| user.metadata.is_live() && !is_removed(&index, name)))
    };
    let stored = fetch(&name).await?;
    if stored.as_ref().is_none_or(|user| user.identities.is_empty()) {
        for provider in password_files(&context.settings) {
            let account = provider.upstream.local_accounts().and_then(|file| file.account(&decode_account(&name)));
            if let (Some(account), LogsInAs::Users(method)) = (account, &provider.logs_in_as) {
                let mapped = match mapping::user_for(context, &provider.name, *method, &account).await {
                    Err(Error::LoginDenied(_)) => break,
                    outcome => outcome?,
                };
                // The caller's rights were checked for this name, so it must not lead to another.
                if mapped.name == name {
                    return fetch(&name).await?.ok_or_else(|| no_such_person(context, &name));
                }
            }
        }
    }
    stored.ok_or_else(|| no_such_person(context, &name))
}
