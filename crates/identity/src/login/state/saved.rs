//! A login that is kept between requests, and whether it still counts.

use super::Authenticated;
use crate::context::Context;
use crate::ending::ending_of_login;
use crate::error::Error;
use crate::provider::{Ending, LoginOrigin};
use crate::review::ValidToken;
use crate::{groups, member, recheck, user_state};
use portcullis_api::Secret;
use portcullis_api::login_method::{Method, includes_factor};
use portcullis_api::oauth::{HubLogin, OAuthAuthorizeToken};
use portcullis_api::user::User;
use portcullis_api::well_known::KUBEADMIN_USER;
use portcullis_store::Index;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// What a cookie, a code or a token says of a login. It may have ended since. Its fields are private to `state`,
/// so that no other module can make one up.
///
/// Replicas of two releases read each other's sealed values during an upgrade, so fields keep their serialised names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SavedLogin {
    #[serde(rename = "name")]
    pub(super) user_name: String,
    /// For kubeadmin, this is the fingerprint of its Secret.
    #[serde(rename = "uid")]
    pub(super) user_uid: String,
    #[serde(default)]
    pub(super) identity: String,
    /// The provider needs this in order to recheck the account.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) renewal: Option<Secret>,
    #[serde(rename = "password", default, skip_serializing_if = "String::is_empty")]
    pub(super) password_fingerprint: String,
    #[serde(default)]
    pub(super) methods: Vec<Method>,
    /// Seconds since the epoch.
    #[serde(default)]
    pub(super) at: i64,
    /// How many times the person's sessions had been ended by then.
    #[serde(default)]
    pub(super) revocations: u32,
    /// For a hub's person, the UID of the link and the handle of their session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) hub_handle: Option<(String, String)>,
    /// What the hub has just said of that session. It is not sealed, because its groups might not fit in a cookie.
    #[serde(skip)]
    pub(super) hub_login: Option<Box<HubLogin>>,
}

impl SavedLogin {
    pub(super) fn new(user_name: String, user_uid: String, method: Method, at: i64) -> Self {
        let methods = vec![method];
        Self {
            user_name,
            user_uid,
            identity: String::new(),
            renewal: None,
            password_fingerprint: String::new(),
            methods,
            at,
            revocations: 0,
            hub_handle: None,
            hub_login: None,
        }
    }

    /// An admin made this code through the API, and so vouches for the login.
    pub fn of_stored_code(index: &Index, code: &OAuthAuthorizeToken) -> Self {
        let at = code.metadata.created_second();
        let state = index.live::<User>(&code.user_name).and_then(|user| user_state::of(index, &user));
        // A code from before the person's sessions were last ended keeps the count 0, and so has ended too.
        let revocations = state.filter(|state| at > state.revoked_at).map_or(0, |state| state.revocations);
        Self { revocations, ..Self::new(code.user_name.clone(), code.user_uid.clone(), Method::Api, at) }
    }

    /// The hub has redeemed a ticket for this login. It is asked again when the login is resumed.
    pub(super) fn of_hub(login: HubLogin) -> Self {
        let session = &login.session;
        let saved = Self::new(member::user_name(session), session.uid.clone(), Method::Token, session.auth_time);
        Self {
            methods: session.methods.clone(),
            hub_handle: Some((login.link_uid.clone(), login.handle.clone())),
            hub_login: Some(Box::new(login)),
            ..saved
        }
    }

    /// The login that a valid token came from.
    pub fn of_token(context: &Context, valid: &ValidToken) -> Self {
        let token = valid.outline();
        let mut login = Self {
            identity: token.identity.clone(),
            renewal: recheck::open_renewal(&context.core, &context.settings, &token.source.account),
            password_fingerprint: token.source.password.to_string(),
            revocations: token.source.revocations,
            hub_handle: token.hub_login().map(|login| (login.link_uid.clone(), login.handle.clone())),
            ..Self::new(token.user_name.clone(), token.user_uid.clone(), Method::Token, valid.token.created_second())
        };
        if !token.source.methods.is_empty() {
            login.methods.clone_from(&token.source.methods);
            login.at = valid.token.auth_time;
        }
        login
    }

    pub fn is_kubeadmin(&self) -> bool {
        self.user_name == KUBEADMIN_USER
    }

    /// Fails with [`Error::LoginEnded`] if the User, account, password or provider has gone, or if the login lacks a
    /// factor that a new one would need.
    pub async fn resume(self, context: &Context) -> Result<Authenticated, Error> {
        if let Some((link_uid, handle)) = &self.hub_handle {
            let login = member::confirm(context, link_uid, handle).await?.ok_or(Error::LoginEnded)?;
            if member::lacks_factor(context, &login.session) {
                return Err(Error::LoginEnded);
            }
            return Ok(Authenticated(Self { hub_login: Some(Box::new(login)), ..self }));
        }
        let Standing::InForce(user) = self.standing(context).await? else { return Err(Error::LoginEnded) };
        let index = context.store().index()?;
        let needs_factor = |user: Arc<User>| {
            // An admin makes an API code without the person, so it lacks their factor. Only `spec.mfa` refuses it.
            (user_state::has_factor(&index, &user) && self.methods != [Method::Api])
                || groups::must_have_factor(&index, &context.settings, &user, context.now())
        };
        if !includes_factor(&self.methods) && user.is_some_and(needs_factor) {
            return Err(Error::LoginEnded);
        }
        Ok(Authenticated(self))
    }

    pub(super) async fn standing(&self, context: &Context) -> Result<Standing, Error> {
        if self.is_kubeadmin() {
            let is_current = context.settings.kubeadmin_fingerprint() == Some(&self.user_uid);
            return Ok(if is_current { Standing::InForce(None) } else { Standing::Ended });
        }
        let Some(user) = self.user(context).await? else { return Ok(Standing::Ended) };
        let origin = LoginOrigin {
            identity: &self.identity,
            password_fingerprint: &self.password_fingerprint,
            at: self.at,
            revocations: self.revocations,
        };
        let index = context.store().index()?;
        let history = &context.settings.history;
        Ok(match ending_of_login(&index, history, origin, &self.user_name, Some(&user), context.now()) {
            None => Standing::InForce(Some(user)),
            Some(Ending::UserDisabled) => Standing::Disabled,
            Some(_) => Standing::Ended,
        })
    }

    pub(super) async fn user(&self, context: &Context) -> Result<Option<Arc<User>>, Error> {
        let is_theirs = |user: &Arc<User>| user.metadata.is_live() && user.metadata.uid == self.user_uid;
        let indexed = context.store().index()?.live::<User>(&self.user_name).filter(is_theirs);
        if indexed.is_some() {
            return Ok(indexed);
        }
        // Another replica may have made the User a moment ago.
        Ok(context.store().fetch::<User>(&self.user_name).await?.filter(is_theirs))
    }
}

/// Whether a login still counts.
pub(super) enum Standing {
    /// The User is `None` for kubeadmin.
    InForce(Option<Arc<User>>),
    Disabled,
    Ended,
}
