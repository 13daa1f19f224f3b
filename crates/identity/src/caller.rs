//! Someone who asks about people or changes their access, and what RBAC lets them do.

use crate::accounts::lookup::is_removed;
use crate::audit::{Change, Facts};
use crate::cluster::{Action, UserInfo};
use crate::context::Context;
use crate::error::Error;
use crate::groups::groups_in_force;
use crate::invalid_token::InvalidToken;
use crate::refusal::Refusal;
use crate::user_state;
use portcullis_api::clusters::{CLUSTERS, HUB_USER_PREFIX};
use portcullis_api::kinds::{self, ApiKind};
use portcullis_api::people::AUDIT_EVENTS;
use portcullis_api::user::User;
use portcullis_api::well_known::USER_API;
use std::sync::Arc;

/// docs/access.md lists the RBAC rule for each.
#[derive(Clone, Copy, Debug)]
pub enum Right<'a> {
    ListPeople,
    GetPerson(&'a str),
    Disable(&'a str),
    Enable(&'a str),
    Revoke(&'a str),
    ResetMfa(&'a str),
    Invite(&'a str),
    /// Whoever may edit a Group may give its membership for a time too.
    GiveGroup(&'a str),
    ListBindings(ApiKind),
    ReadHistory,
    ReportChange,
    ListClusters,
    InviteCluster(&'a str),
    JoinHub,
    RemoveCluster(&'a str),
    /// Anything else that RBAC can be asked.
    Other(Action<'a>),
}

impl<'a> Right<'a> {
    fn action(self) -> Action<'a> {
        let on_user = |verb, name| Action { verb, group: USER_API, resource: "users", name };
        let on_history = |verb| Action { verb, group: kinds::PORTCULLIS.group, resource: AUDIT_EVENTS, name: "" };
        let on_cluster = |verb, name| Action { verb, group: kinds::PORTCULLIS.group, resource: CLUSTERS, name };
        match self {
            Self::ListPeople => on_user("list", ""),
            Self::GetPerson(name) => on_user("get", name),
            Self::Disable(name) => on_user("disable", name),
            Self::Enable(name) => on_user("enable", name),
            Self::Revoke(name) => on_user("revoke", name),
            Self::ResetMfa(name) => on_user("reset-mfa", name),
            Self::Invite(name) => on_user("invite", name),
            Self::GiveGroup(name) => Action { verb: "update", group: USER_API, resource: "groups", name },
            Self::ListBindings(kind) => Action { verb: "list", group: kind.group, resource: kind.plural, name: "" },
            Self::ReadHistory => on_history("list"),
            Self::ReportChange => on_history("create"),
            Self::ListClusters => on_cluster("list", ""),
            Self::InviteCluster(name) => on_cluster("invite", name),
            Self::JoinHub => on_cluster("join", ""),
            Self::RemoveCluster(name) => on_cluster("remove", name),
            Self::Other(action) => action,
        }
    }

    /// With any of these, someone could make access for a time last for ever, or become their own approver.
    fn gives_access(self) -> bool {
        matches!(
            self,
            Self::GiveGroup(_) | Self::Invite(_) | Self::ResetMfa(_) | Self::InviteCluster(_) | Self::JoinHub
        )
    }
}

pub struct Caller {
    pub(crate) context: Context,
    pub(crate) user: UserInfo,
    /// The same user, without the groups that they have only by a grant.
    pub(crate) without_grants: UserInfo,
}

impl Caller {
    /// `user` must have been authenticated. A token that its owner has narrowed manages nobody's access.
    pub fn new(context: &Context, user: &UserInfo) -> Result<Self, Refusal> {
        let refuse = |error| context.refuse_with(error, Facts { actor: &user.username, ..Facts::default() });
        if user.restricting_scopes().is_some() {
            return Err(refuse(Error::InsufficientScope));
        }
        let index = context.store().index().map_err(|error| refuse(error.into()))?;
        if user.has_our_token() && user.username.starts_with(HUB_USER_PREFIX) {
            let lasting = context.core.hub.view().lasting_groups(&index, &user.username, context.now());
            let lasting = lasting.ok_or_else(|| refuse(Error::Forbidden(InvalidToken::HubSessionEnded.to_string())))?;
            let mut without_grants = user.clone();
            without_grants.groups.retain(|group| group.starts_with("system:") || lasting.contains(group));
            return Ok(Self { context: context.clone(), user: user.clone(), without_grants });
        }
        // kube-apiserver's cache accepts a token for a while after it has ended, which is long enough to undo that.
        let is_active = |own: Arc<User>| !user_state::is_disabled(&index, &own) && !is_removed(&index, &user.username);
        if user.has_our_token() && !index.live(&user.username).is_some_and(is_active) {
            return Err(refuse(Error::Forbidden(format!("User {:?} is disabled, or no longer exists", user.username))));
        }
        let lasting = groups_in_force(&index, &user.username, &context.settings.group_providers);
        let mut without_grants = user.clone();
        // Grants that have ended count too, because kube-apiserver may still have their groups in its cache.
        for grant in index.grants_of(&user.username).filter(|grant| !lasting.contains(&grant.group)) {
            without_grants.groups.retain(|group| *group != grant.group);
        }
        Ok(Self { context: context.clone(), user: user.clone(), without_grants })
    }

    pub fn name(&self) -> &str {
        &self.user.username
    }

    pub async fn may(&self, right: Right<'_>) -> Result<bool, Refusal> {
        self.audited(self.has(right)).await
    }

    pub(crate) async fn has(&self, right: Right<'_>) -> Result<bool, Error> {
        let user = if right.gives_access() { &self.without_grants } else { &self.user };
        Ok(self.context.core.cluster.allows(user, right.action()).await?)
    }

    pub(crate) async fn require(&self, right: Right<'_>) -> Result<(), Error> {
        if self.has(right).await? {
            return Ok(());
        }
        let Action { verb, group, resource, name } = right.action();
        let object = if name.is_empty() { String::new() } else { format!(" {name:?}") };
        let mut message = format!("User {:?} cannot {verb} {resource}.{group}{object}", self.name());
        if right.gives_access() && self.without_grants != self.user {
            message.push_str("; groups from a grant do not count for this");
        }
        Err(Error::Forbidden(message))
    }

    pub(crate) fn facts(&self) -> Facts<'_> {
        Facts { actor: self.name(), ..Facts::default() }
    }

    /// Runs the steps of a question, and audits their error.
    pub(crate) async fn audited<T>(&self, steps: impl Future<Output = Result<T, Error>>) -> Result<T, Refusal> {
        steps.await.map_err(|error| self.context.refuse_with(error, self.facts()))
    }

    /// Runs the steps of a change, and audits their error as a refusal of that change.
    pub(crate) async fn attempt<T>(
        &self,
        change: Change,
        facts: Facts<'_>,
        steps: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Refusal> {
        self.context.attempt(change, Facts { actor: self.name(), ..facts }, steps).await
    }

    pub(crate) fn audit(&self, change: Change, facts: Facts<'_>) {
        self.context.audit_change(change, Facts { actor: self.name(), ..facts });
    }
}
