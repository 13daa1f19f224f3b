//! A login with a passkey and no password.
//!
//! Access ends with the account, so the provider must still confirm it. Only a password file or a directory can do that
//! without a login of its own. For everyone else, a passkey is a second factor.

use super::state::{Authenticated, Evidence, complete};
use crate::accounts::mapping::{identity_name, mapped_user};
use crate::audit::Facts;
use crate::context::Context;
use crate::error::Error;
use crate::factors::{FactorProof, PasskeyAnswer, PasskeyPrompt, passkeys, why_no_passkeys};
use crate::provider::LoginProvider;
use crate::refusal::Refusal;
use crate::user_state;
use portcullis_api::login_method::Method;
use portcullis_api::names::decode_account;
use portcullis_api::user::{Identity, User};
use portcullis_providers::{Account, KnownAccount, ProviderError, Verdict};
use std::sync::Arc;

pub fn begin_with_passkey(context: &Context) -> Result<PasskeyPrompt, Refusal> {
    match why_no_passkeys(&context.settings) {
        Some(why) => Err(context.refuse(Error::PasskeysUnavailable(why))),
        None => passkeys::prompt(context, None).map_err(|error| context.refuse(error)),
    }
}

pub async fn with_passkey(context: &Context, answer: PasskeyAnswer<'_>) -> Result<Authenticated, Refusal> {
    let facts = Facts { method: Method::Passkey.as_str(), ..Facts::default() };
    let user = owner_of(context, answer).map_err(|error| context.refuse_with(error, facts))?;
    let facts = Facts { user: &user.metadata.name, ..facts };
    let (provider, account) = live_account(context, &user).await.map_err(|error| context.refuse_with(error, facts))?;
    let evidence = Evidence { factor: Some(FactorProof::Passkey(answer)), chosen_hash: None };
    complete(context, provider, Method::Passkey, Verdict::Accepted(account), evidence).await?.done(context)
}

/// Checks the answer against the index, so that a stranger causes no request. It is spent later.
fn owner_of(context: &Context, answer: PasskeyAnswer<'_>) -> Result<Arc<User>, Error> {
    let handle = passkeys::claimed_handle(answer).ok_or(Error::PasskeyRefused)?;
    let (user, state) = {
        let index = context.store().index()?;
        let mut users =
            index.states_with(&handle.to_string()).filter_map(|state| index.live::<User>(&state.metadata.name));
        let user = users.find(|user| passkeys::user_handle(user) == handle).ok_or(Error::PasskeyRefused)?;
        let state = user_state::of(&index, &user).ok_or(Error::PasskeyRefused)?;
        (user, state)
    };
    // The claimed handle is not signed. A passkey that was enrolled for an earlier User of this name has another.
    let enrolled_with = passkeys::spend(context, &mut Arc::unwrap_or_clone(state), answer)?;
    if enrolled_with == handle.to_string() { Ok(user) } else { Err(Error::PasskeyRefused) }
}

/// The first of the person's accounts that its provider confirms.
async fn live_account<'a>(context: &'a Context, user: &User) -> Result<(&'a LoginProvider, Account), Error> {
    for name in &user.identities {
        let identity = {
            let index = context.store().index()?;
            let is_theirs = mapped_user(&index, name).is_some_and(|mapped| mapped.uid == user.metadata.uid);
            index.live::<Identity>(name).filter(|_| is_theirs)
        };
        let (Some(identity), Some(provider)) = (identity, context.settings.provider_of(name)) else { continue };
        let found = look_up(provider, &identity).await;
        let account = found.map_err(|error| Error::ProviderUnavailable(provider.report_failure(error)))?;
        let is_same = |account: &Account| {
            identity_name(&provider.name, account) == *name && !identity.has_other_origin(&account.origin)
        };
        if let Some(account) = account.filter(is_same) {
            return Ok((provider, account));
        }
    }
    Err(Error::PasskeyAloneNotEnough)
}

async fn look_up(provider: &LoginProvider, identity: &Identity) -> Result<Option<Account>, ProviderError> {
    let id = decode_account(&identity.provider_user_name).into_owned();
    if let Some(accounts) = provider.upstream.local_accounts().filter(|_| !provider.is_kubeadmin()) {
        return Ok(accounts.account(&id));
    }
    let Some(directory) = provider.upstream.directory() else { return Ok(None) };
    let user_name = identity.extra.get("preferred_username").unwrap_or(&identity.user.name).clone();
    Ok(directory.look_up(&[KnownAccount { id, user_name }]).await?.pop().transpose()?.flatten())
}
