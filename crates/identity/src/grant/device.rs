//! The device authorization grant (RFC 8628). Its first write is a person's decision, after they have logged in.
//!
//! The decision is stored as an OAuthAuthorizeToken whose name is derived from the user code, so no authorization code
//! hashes to it. The device code holds the token that it will yield, and is spent as any other code is.

use super::issue::Grant;
use super::response::TokenResponse;
use super::user_code::{LIFETIME_SECONDS, UserCode};
use crate::audit::{Decision, Event, Facts, Reason};
use crate::clients::{AuthenticatedClient, is_service_account, permitted_scopes};
use crate::context::Context;
use crate::error::{Error, Limit};
use crate::error_code::ErrorCode;
use crate::login::{Authenticated, SavedLogin};
use crate::refusal::Refusal;
use portcullis_api::Secret;
use portcullis_api::meta::ObjectMeta;
use portcullis_api::names::TOKEN_PREFIX;
use portcullis_api::oauth::{OAuthAuthorizeToken, OAuthClient};
use portcullis_pki::seal::Purpose;
use portcullis_pki::token::new_token;
use portcullis_store::{CODE_LIFETIME, Error as StoreError};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;

const POLL_INTERVAL_SECONDS: u64 = 2;
const MIN_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Each decision is a record in the cluster for as long as a code lasts.
const MAX_DECISIONS_PER_USER: usize = 20;

/// What a device is told when it starts.
#[derive(Serialize)]
pub struct DeviceAuthorization {
    device_code: String,
    user_code: String,
    verification_uri: String,
    verification_uri_complete: String,
    expires_in: i64,
    interval: u64,
}

/// What a device code holds.
#[derive(Serialize, Deserialize)]
struct DeviceCode {
    user_code: String,
    client_uid: String,
    token: Secret,
    expires_at: i64,
}

/// `verification_uri` is the page on which a person types the user code.
pub async fn start(
    context: &Context,
    client: &AuthenticatedClient,
    scope: &str,
    verification_uri: String,
) -> Result<DeviceAuthorization, Refusal> {
    let steps = async {
        if is_service_account(client) {
            return Err(Error::DeviceFlowForServiceAccount);
        }
        let sealer = &context.settings.sealer;
        let now = context.now();
        let user_code = UserCode::new(sealer, &client.metadata.uid, &permitted_scopes(client, scope)?, now)?;
        let user_code = user_code.ok_or(Error::InvalidScope("a device cannot ask for a role scope"))?.to_string();
        let device_code = DeviceCode {
            user_code: user_code.clone(),
            client_uid: client.metadata.uid.clone(),
            token: new_token()?.into(),
            expires_at: now + LIFETIME_SECONDS,
        };
        Ok(DeviceAuthorization {
            // The seal has no end, so that a code which has expired can be told from one that was never ours.
            device_code: sealer.seal(Purpose::Device, &device_code, i64::MAX)?,
            verification_uri_complete: format!("{verification_uri}?user_code={user_code}"),
            verification_uri,
            user_code,
            expires_in: LIFETIME_SECONDS,
            interval: POLL_INTERVAL_SECONDS,
        })
    };
    context.audited(steps).await
}

pub async fn poll(context: &Context, client: &AuthenticatedClient, text: &str) -> Result<TokenResponse, Refusal> {
    let steps = async {
        let code = context.open::<DeviceCode>(Purpose::Device, text);
        let code = code.filter(|code| code.client_uid == client.metadata.uid).ok_or(Error::InvalidDeviceCode)?;
        if context.now() >= code.expires_at {
            return Err(Error::DeviceCodeExpired);
        }
        let name = decision_name(context, &code.user_code, &code.client_uid);
        let stored = context.store().index()?.live::<OAuthAuthorizeToken>(&name);
        let approver =
            match stored.and_then(|stored| context.open::<Option<SavedLogin>>(Purpose::Device, &stored.state)) {
                Some(Some(approver)) => approver,
                Some(None) => return Err(Error::UserRefused),
                None => return Err(keep_waiting(context, name)),
            };
        let scope = UserCode::parse(&code.user_code).map(|code| code.scopes().join(" ")).unwrap_or_default();
        let scopes = permitted_scopes(client, &scope)?;
        let login = approver.resume(context).await?.on_another_device();
        let grant = Grant::new(context, login, client, scopes, code.token);
        match (Grant { code_name: Some(name), ..grant }).issue(context).await {
            Err(Error::InvalidCode) => Err(Error::DeviceCodeUsed),
            outcome => outcome,
        }
    };
    context.audited(steps).await
}

fn keep_waiting(context: &Context, decision_name: String) -> Error {
    let mut is_too_fast = false;
    context.core.device_polls.update(decision_name, |previous| {
        is_too_fast = previous.is_some_and(|previous| previous.elapsed() < MIN_POLL_INTERVAL);
        Instant::now()
    });
    if is_too_fast { Error::PollingTooFast } else { Error::AuthorizationPending }
}

fn decision_name(context: &Context, user_code: &str, client_uid: &str) -> String {
    format!("{TOKEN_PREFIX}{}", context.settings.sealer.derive(Purpose::Device, &["decision", user_code, client_uid]))
}

/// A device that is waiting for a person's decision.
pub struct DeviceRequest {
    user_code: UserCode,
    client: Arc<OAuthClient>,
}

impl DeviceRequest {
    /// Finds the request from the user code, as a person typed it.
    pub fn find(context: &Context, typed: &str) -> Result<Self, Refusal> {
        let error = match Self::look_up(context, typed) {
            Ok(Some(request)) => return Ok(request),
            Ok(None) => match context.core.user_code_limiter.count_wrong_code(context.source) {
                Ok(()) => Error::InvalidUserCode,
                Err(wait) => Error::RateLimited { limit: Limit::WrongUserCodes, wait },
            },
            Err(error) => error.into(),
        };
        Err(context.refuse(error))
    }

    fn look_up(context: &Context, typed: &str) -> Result<Option<Self>, StoreError> {
        let index = context.store().index()?;
        let Some(user_code) = UserCode::parse(typed) else { return Ok(None) };
        let client = index.all::<OAuthClient>().find(|client| {
            client.metadata.is_live() && user_code.is_for(&context.settings.sealer, &client.metadata.uid, context.now())
        });
        Ok(client.map(|client| Self { user_code, client }))
    }

    pub fn user_code(&self) -> String {
        self.user_code.to_string()
    }

    pub fn client_name(&self) -> &str {
        &self.client.metadata.name
    }

    pub fn scopes(&self) -> Vec<String> {
        self.user_code.scopes()
    }

    /// Stores the person's decision, which is final.
    pub async fn decide(&self, context: &Context, login: &Authenticated, is_approved: bool) -> Result<(), Refusal> {
        context.audited(self.store_decision(context, login, is_approved)).await?;
        let decision =
            if is_approved { Decision::Allow } else { Decision::Deny(Reason::Code(ErrorCode::AccessDenied)) };
        let facts = Facts {
            user: login.user_name(),
            identity: login.identity(),
            client: self.client_name(),
            scopes: &self.scopes(),
            ..Facts::default()
        };
        context.audit(Event::DeviceApproval, decision, facts);
        Ok(())
    }

    async fn store_decision(&self, context: &Context, login: &Authenticated, is_approved: bool) -> Result<(), Error> {
        let is_theirs = |decision: &Arc<OAuthAuthorizeToken>| decision.user_name == login.user_name();
        if context.store().index()?.all().filter(is_theirs).count() >= MAX_DECISIONS_PER_USER {
            let wait = Duration::from_secs(CODE_LIFETIME.unsigned_abs());
            return Err(Error::RateLimited { limit: Limit::DeviceDecisions, wait });
        }
        let approver = is_approved.then_some(login.saved());
        let decision = OAuthAuthorizeToken {
            metadata: ObjectMeta::named(decision_name(context, &self.user_code(), &self.client.metadata.uid)),
            client_name: self.client_name().to_owned(),
            expires_in: CODE_LIFETIME,
            scopes: self.scopes(),
            state: context.settings.sealer.seal(Purpose::Device, &approver, context.now() + CODE_LIFETIME)?,
            user_name: login.user_name().to_owned(),
            user_uid: login.user_uid().to_owned(),
            ..OAuthAuthorizeToken::default()
        };
        match context.store().create(decision).await {
            Ok(stored) => {
                context.store().wait_for_write(&stored).await;
                Ok(())
            }
            Err(StoreError::AlreadyExists) => Err(Error::UserCodeUsed),
            Err(error) => Err(error.into()),
        }
    }
}
