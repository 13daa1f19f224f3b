//! The password grant, for `oc login -u`. Discovery documents do not say whether our client may use it, so a trial does.

use super::OpenId;
use super::discovery::Metadata;
use crate::account::is_plausible;
use crate::oauth::{Rejection, Tokens};
use crate::{Credentials, PasswordProvider, Pending, Verdict};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Shows in the provider's log as a failed login.
const TRIAL_NAME: &str = "portcullis-password-grant-trial";
const TRIAL_DEADLINE: Duration = Duration::from_secs(3);
const AFTER_NO_ANSWER: Duration = Duration::from_secs(60);
const AFTER_A_NO: Duration = Duration::from_secs(900);
const NO_ID_TOKEN: &str = "the provider accepted the password, but its password grant returned no id_token; log in \
    with `oc login --web` or `portcullis login --device`";

pub(super) struct PasswordGrant(Mutex<Knowledge>);

#[derive(Clone, Copy, PartialEq)]
enum Knowledge {
    Offered,
    Forbidden,
    Untried,
    TryAgain(Instant),
}

impl PasswordGrant {
    pub fn new(configured: Option<bool>) -> Self {
        Self(Mutex::new(match configured {
            Some(true) => Knowledge::Offered,
            Some(false) => Knowledge::Forbidden,
            None => Knowledge::Untried,
        }))
    }

    fn knowledge(&self) -> MutexGuard<'_, Knowledge> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_offered(&self) -> bool {
        *self.knowledge() == Knowledge::Offered
    }

    fn claim_trial(&self) -> bool {
        let mut knowledge = self.knowledge();
        let is_due = match *knowledge {
            Knowledge::Untried => true,
            Knowledge::TryAgain(time) => time <= Instant::now(),
            Knowledge::Offered | Knowledge::Forbidden => false,
        };
        if is_due {
            *knowledge = Knowledge::TryAgain(Instant::now() + AFTER_NO_ANSWER);
        }
        is_due
    }
}

impl OpenId {
    async fn send_password(
        &self,
        metadata: &Metadata,
        name: &str,
        password: &str,
    ) -> Result<Result<Tokens, Rejection>, String> {
        let form =
            [("grant_type", "password"), ("username", name), ("password", password), ("scope", &self.scope(None))];
        self.client.grant(&self.remote, &metadata.token, &form).await
    }

    /// Its failure is not the provider's: browsers can still log in.
    pub(super) async fn try_password_grant(&self, metadata: &Metadata) {
        if !self.password_grant.claim_trial() {
            return;
        }
        let trial = tokio::time::timeout(TRIAL_DEADLINE, self.send_password(metadata, TRIAL_NAME, TRIAL_NAME)).await;
        match trial.unwrap_or_else(|_| Err("it timed out".into())) {
            Ok(Err(Rejection { code, message })) if code != "invalid_grant" => {
                tracing::info!("the password grant is not offered: {message}");
                *self.password_grant.knowledge() = Knowledge::TryAgain(Instant::now() + AFTER_A_NO);
            }
            Ok(_) => *self.password_grant.knowledge() = Knowledge::Offered,
            Err(fault) => tracing::info!("a trial of the password grant had no clear answer: {fault}"),
        }
    }
}

impl PasswordProvider for OpenId {
    fn check<'a>(&'a self, credentials: Credentials<'a>) -> Pending<'a, Verdict> {
        self.gate.login(credentials.suspicion, async move {
            if !is_plausible(credentials) {
                return Ok(Verdict::Refused);
            }
            let metadata = self.discovery.metadata(&self.remote).await?;
            let tokens = match self.send_password(&metadata, credentials.name, credentials.password.expose()).await? {
                Ok(tokens) => tokens,
                // The second is Dex's word for a wrong password.
                Err(rejection) if matches!(&*rejection.code, "invalid_grant" | "access_denied") => {
                    return Ok(Verdict::Refused);
                }
                Err(rejection) => return Err(rejection.message),
            };
            let Some(id_token) = tokens.id_token.as_ref().filter(|token| !token.is_empty()) else {
                return Ok(Verdict::Denied(NO_ID_TOKEN.to_owned()));
            };
            let claims = self.verified(&metadata, id_token, None).await?;
            self.admit(&metadata, tokens, claims).await
        })
    }
}
