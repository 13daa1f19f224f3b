//! The password grant, for `oc login -u`. Discovery documents do not say whether our client may use it, so a trial does.

use super::OpenId;
use super::discovery::Metadata;
use crate::remote::account::is_plausible;
use crate::remote::oauth::Rejection;
use crate::{Credentials, PasswordProvider, Pending, Verdict};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Shows in the provider's log as a failed login.
const TRIAL_NAME: &str = "portcullis-password-grant-trial";
const TRIAL_DEADLINE: Duration = Duration::from_secs(3);
const AFTER_NO_ANSWER: Duration = Duration::from_secs(60);
const AFTER_A_NO: Duration = Duration::from_secs(900);
const NO_ID_TOKEN: &str = "the provider accepted the password, but its password grant returned no id_token";
const ADVICE: &str = "log in with `oc login --web` or `portcullis login --device`";

pub(super) struct PasswordGrant {
    /// The admin's word, which no trial overrides.
    configured: Option<bool>,
    found: Mutex<Finding>,
}

#[derive(Clone, Copy)]
enum Finding {
    Offered,
    NotOffered { next_trial: Instant },
}

impl PasswordGrant {
    pub fn new(configured: Option<bool>) -> Self {
        Self { configured, found: Mutex::new(Finding::NotOffered { next_trial: Instant::now() }) }
    }

    fn found(&self) -> MutexGuard<'_, Finding> {
        self.found.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_offered(&self) -> bool {
        self.configured.unwrap_or_else(|| matches!(*self.found(), Finding::Offered))
    }

    fn claim_trial(&self) -> bool {
        let (mut found, now) = (self.found(), Instant::now());
        let is_due =
            self.configured.is_none() && matches!(*found, Finding::NotOffered { next_trial } if next_trial <= now);
        if is_due {
            *found = Finding::NotOffered { next_trial: now + AFTER_NO_ANSWER };
        }
        is_due
    }
}

fn form<'a>(name: &'a str, password: &'a str, scope: &'a str) -> [(&'a str, &'a str); 4] {
    [("grant_type", "password"), ("username", name), ("password", password), ("scope", scope)]
}

impl OpenId {
    /// Its failure is not the provider's: browsers can still log in.
    pub(super) async fn try_password_grant(&self, metadata: &Metadata) {
        if self.password_grant.claim_trial() {
            self.passes_trial(metadata).await;
        }
    }

    /// Whether the provider looks at a made-up account's password. A clear answer is remembered.
    async fn passes_trial(&self, metadata: &Metadata) -> bool {
        let scope = self.scope(None);
        let form = form(TRIAL_NAME, TRIAL_NAME, &scope);
        let trial = tokio::time::timeout(TRIAL_DEADLINE, self.client.trial(&self.remote, &metadata.token, &form)).await;
        let found = match trial.unwrap_or_else(|_| Err("it timed out".into())) {
            Ok(Err(Rejection { code, message, .. })) if code != "invalid_grant" => {
                tracing::info!("the password grant is not offered: {message}");
                Finding::NotOffered { next_trial: Instant::now() + AFTER_A_NO }
            }
            Ok(_) => Finding::Offered,
            Err(fault) => {
                tracing::info!("a trial of the password grant had no clear answer: {fault}");
                return false;
            }
        };
        *self.password_grant.found() = found;
        matches!(found, Finding::Offered)
    }

    async fn judge_rejection(&self, metadata: &Metadata, rejection: Rejection) -> Result<Verdict, String> {
        match rejection.code.as_str() {
            // The second is Dex's word for a wrong password.
            "invalid_grant" | "access_denied" => Ok(Verdict::Refused),
            // A new trial tells a grant that was withdrawn from one that is refused only after a right password, as
            // Django does. So what is said of one account cannot end the grant for everyone.
            "unauthorized_client" | "unsupported_grant_type"
                if !rejection.is_of_client && self.passes_trial(metadata).await =>
            {
                Ok(Verdict::Denied(format!("the provider does not let this cluster use a password; {ADVICE}")))
            }
            _ => Err(rejection.message),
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
            let grant = async |scope: &str| {
                let form = form(credentials.name, credentials.password.expose(), scope);
                self.client.grant(&self.remote, &metadata.token, &form).await
            };
            let answer = match grant(&self.login_scope(&metadata)).await? {
                // A provider can offer offline access to some clients only.
                Err(rejection) if rejection.code == "invalid_scope" => grant(&self.scope(None)).await?,
                answer => answer,
            };
            let tokens = match answer {
                Ok(tokens) => tokens,
                Err(rejection) => return self.judge_rejection(&metadata, rejection).await,
            };
            if tokens.id_token.as_ref().is_none_or(|token| token.is_empty()) {
                return Ok(Verdict::Denied(format!("{NO_ID_TOKEN}; {ADVICE}")));
            }
            self.log_in(&metadata, tokens, None).await
        })
    }
}
