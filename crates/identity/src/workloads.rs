//! The rules of `spec.workloadIdentities` that are in force, and the user names that they give.
//!
//! A workload has no User, and is in no Group. RBAC knows only names, so it must never share a name with a person.

use crate::context::Context;
use crate::error::Error;
use crate::invalid_token::InvalidToken;
use crate::settings::Settings;
use portcullis_api::meta::ObjectMeta;
use portcullis_api::names;
use portcullis_api::oauth::{OAuthAccessToken, Outsider};
use portcullis_api::private::{RemovalCause, RemovedUser};
use portcullis_api::user::User;
use portcullis_api::workload_identity::{WorkloadIdentity, WorkloadRule};
use portcullis_pki::token::sha256_base64url;
use portcullis_store::{Error as StoreError, Index};

pub(crate) struct Workload {
    pub rule: WorkloadRule,
    pub user: String,
    /// This changes with whom the rule admits, and as whom. A change of groups reaches the tokens that exist.
    pub fingerprint: String,
}

impl Workload {
    pub fn new(rule: WorkloadRule) -> Self {
        let without_groups = WorkloadIdentity { groups: Vec::new(), ..rule.spec.clone() };
        let fingerprint = sha256_base64url(&serde_json::to_vec(&without_groups).unwrap_or_default());
        Self { user: rule.spec.user_name(), rule, fingerprint }
    }

    pub fn name(&self) -> &str {
        &self.rule.spec.name
    }

    /// Fails if the name is a person's, or was. Otherwise it reserves the name, so that nobody who logs in with it
    /// after the rule has gone inherits its roles.
    pub async fn claim_name(&self, context: &Context) -> Result<(), Error> {
        if names::user(&self.user).is_err() {
            return Ok(());
        }
        let reservation = {
            let index = context.store().index()?;
            let is_awaited = context.settings.providers.iter().any(|provider| provider.has_line_for(&self.user));
            if is_awaited || index.live::<User>(&self.user).is_some() || !index.groups_of(&self.user).is_empty() {
                return Err(Error::WorkloadNameTaken);
            }
            index.live::<RemovedUser>(&self.user)
        };
        match reservation {
            Some(reservation) if reservation.cause == RemovalCause::Workload => Ok(()),
            Some(_) => Err(Error::WorkloadNameTaken),
            None => self.reserve_name(context).await,
        }
    }

    async fn reserve_name(&self, context: &Context) -> Result<(), Error> {
        if context.settings.bundle.beside_another_login
            && !context.core.cluster.identities_at_other_login(&self.user).await?.is_empty()
        {
            return Err(Error::WorkloadNameTaken);
        }
        let metadata = ObjectMeta::named(&self.user);
        let reservation = RemovedUser { metadata, cause: RemovalCause::Workload, ..RemovedUser::default() };
        match context.store().create(reservation).await {
            Ok(_) => Ok(()),
            Err(StoreError::AlreadyExists) => match context.store().fetch::<RemovedUser>(&self.user).await? {
                Some(stored) if stored.cause == RemovalCause::Workload => Ok(()),
                _ => Err(Error::WorkloadNameTaken),
            },
            Err(error) => Err(error.into()),
        }
    }
}

/// The rule that a workload's token came from, if it still stands.
pub(crate) fn of_token<'a>(
    index: &Index,
    settings: &'a Settings,
    token: &OAuthAccessToken,
) -> Result<&'a Workload, InvalidToken> {
    let is_its_rule = |workload: &&Workload| {
        workload.fingerprint == token.user_uid
            && matches!(token.outsider(), Some(Outsider::Workload(name)) if name == workload.name())
    };
    let workload = settings.workloads.iter().find(is_its_rule).ok_or(InvalidToken::RuleRemoved)?;
    if index.live::<User>(&workload.user).is_some() { Err(InvalidToken::NameTaken) } else { Ok(workload) }
}
