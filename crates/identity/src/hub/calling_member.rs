//! Authenticates a member's call to its hub.

use crate::audit::Facts;
use crate::context::Context;
use crate::error::{Error, Limit};
use crate::outage::Outage;
use crate::refusal::Refusal;
use portcullis_api::Secret;
use portcullis_api::clusters::{Member, MemberPhase, check_name};
use portcullis_pki::token::sha256_base64url;
use std::sync::Arc;

/// A member that has shown its credential.
pub struct CallingMember {
    pub(super) context: Context,
    pub(super) member: Arc<Member>,
}

/// Each kind of call has an allowance of its own, so that a flood of logins cannot hold up the end of a session.
#[derive(Clone, Copy)]
pub enum Call {
    Poll,
    Login,
    /// A report, or the notice that the member leaves.
    Report,
}

pub(crate) fn hash(secret: &str) -> Secret {
    sha256_base64url(secret.as_bytes()).into()
}

impl CallingMember {
    /// `bearer` is the member's name, a dot, and its credential.
    pub async fn authenticate(context: &Context, bearer: &str, call: Call) -> Result<Self, Refusal> {
        let steps = async {
            let member = find(context, bearer, |member| &member.credential_hash).await?.ok_or(Error::UnknownMember)?;
            context.core.members.allowance(call).require(&member.metadata.name, Limit::MemberCalls)?;
            require_joined(&member)?;
            Ok(Self { context: context.clone(), member })
        };
        context.audited(steps).await
    }

    /// The poll counts as open until the result is dropped. Call this before its body is read.
    pub fn open_poll(&self) -> Result<impl Sized + '_, Refusal> {
        self.context.core.members.open_poll(&self.member).map_err(|error| self.refuse(error))
    }

    pub fn refuse(&self, error: Error) -> Refusal {
        self.context.refuse_with(error, Facts { cluster: self.name(), ..Facts::default() })
    }

    pub(super) fn name(&self) -> &str {
        &self.member.metadata.name
    }

    /// Fails unless `stored` is still this very member, and not a later one of its name.
    pub(super) fn require_same(&self, stored: Option<&Member>) -> Result<(), Error> {
        let same = stored.filter(|stored| stored.credential_hash == self.member.credential_hash);
        require_joined(same.ok_or(Error::UnknownMember)?)
    }

    pub(super) async fn audited<T>(&self, steps: impl Future<Output = Result<T, Error>>) -> Result<T, Refusal> {
        steps.await.map_err(|error| self.refuse(error))
    }
}

fn require_joined(member: &Member) -> Result<(), Error> {
    match member.phase {
        MemberPhase::Joined => Ok(()),
        MemberPhase::Removed => Err(Error::MemberRemoved),
        MemberPhase::Invited => Err(Error::UnknownMember),
    }
}

/// The member that `bearer` names, if its secret has the hash that `stored_hash` picks.
pub(super) async fn find(
    context: &Context,
    bearer: &str,
    stored_hash: impl Fn(&Member) -> &Secret,
) -> Result<Option<Arc<Member>>, Error> {
    let Some((name, secret)) = bearer.split_once('.').filter(|(name, _)| check_name(name).is_ok()) else {
        return Ok(None);
    };
    let fits = |member: &Arc<Member>| *stored_hash(member) == hash(secret);
    let indexed = context.store().index()?.live::<Member>(name).filter(fits);
    if indexed.is_some() {
        return Ok(indexed);
    }
    // Another replica may have written the record a moment ago.
    if !context.core.members.lookups.try_acquire() {
        return Err(Outage::TooManyRequests.into());
    }
    let Some(fetched) = context.store().fetch::<Member>(name).await?.filter(fits) else { return Ok(None) };
    context.store().wait_for_write(&portcullis_api::Object::Member(fetched.clone())).await;
    Ok(Some(fetched))
}
