//! What the hub has last said about the sessions that are in use here, and for how long that counts.

use super::link;
use super::transport::HubError;
use crate::audit::RevocationReason;
use crate::invalid_token::InvalidToken;
use portcullis_api::clusters::{HubLink, LinkState};
use portcullis_api::link::HubSession;
use portcullis_api::oauth::HubLogin;
use portcullis_store::Index;
use std::collections::HashMap;
use std::sync::Arc;
use tokio::time::Instant;

/// A replica of the hub that is behind may not know a session for this long, so a younger one is refused but kept.
const HUB_LAG_SECONDS: i64 = 20;

#[derive(Clone, Default)]
pub(crate) struct HubView {
    /// When this process began, in seconds since the epoch.
    pub(super) started_at: i64,
    /// The link that the other fields are about.
    pub(super) link_uid: String,
    /// The keys are handles. `None` means that the session is not in force.
    pub(super) sessions: Arc<HashMap<String, Option<HubSession>>>,
    /// When the last poll that was answered had been sent.
    pub(super) confirmed_at: Option<Instant>,
    /// Why the last poll failed, if it did.
    pub(super) fault: Option<HubError>,
    /// The hub has said that this cluster is not its member, and has not answered a poll since.
    pub(super) is_disowned: bool,
}

impl HubView {
    pub(super) fn is_about(&self, link: &HubLink) -> bool {
        self.link_uid == link.metadata.uid
    }

    fn is_fresh(&self, link: &HubLink) -> bool {
        let is_recent = |at: Instant| at.elapsed().as_secs() < link.offline_seconds.unsigned_abs();
        self.is_about(link) && self.confirmed_at.is_some_and(is_recent)
    }

    pub(super) fn state(&self, link: &HubLink) -> LinkState {
        match (&self.fault, self.is_fresh(link)) {
            _ if !self.is_about(link) => LinkState::Connecting,
            _ if self.is_disowned => LinkState::Lost,
            (None, true) => LinkState::Connected,
            (Some(_), true) => LinkState::Unreachable,
            (None, false) if self.confirmed_at.is_none() => LinkState::Connecting,
            (_, false) => LinkState::Lost,
        }
    }

    /// The session behind a token, if it is in force.
    pub fn session<'a>(&'a self, index: &Index, login: &'a HubLogin, now: i64) -> Result<&'a HubSession, InvalidToken> {
        let link = link(index).filter(|link| link.metadata.uid == login.link_uid).ok_or(InvalidToken::LinkEnded)?;
        if self.is_about(&link) && self.is_disowned {
            return Err(InvalidToken::LinkEnded);
        }
        // A token that is too new for the last poll carries the hub's word itself. One from before this process began
        // may have been overruled since, without this process hearing of it.
        let is_new = login.confirmed_at >= self.started_at && now - login.confirmed_at < link.offline_seconds;
        let session = match self.sessions.get(&login.handle).filter(|_| self.is_fresh(&link)) {
            Some(polled) => polled.as_ref().ok_or(InvalidToken::HubSessionEnded)?,
            None if is_new => &login.session,
            None if matches!(self.state(&link), LinkState::Unreachable | LinkState::Lost) => {
                return Err(InvalidToken::HubLost);
            }
            None => return Err(InvalidToken::HubNotAsked),
        };
        if session.expires_at.is_some_and(|end| now >= end) { Err(InvalidToken::HubSessionEnded) } else { Ok(session) }
    }

    /// The groups that the hub's person has by no grant. Returns `None` if they have no session in force.
    pub fn lasting_groups(&self, index: &Index, user: &str, now: i64) -> Option<Vec<String>> {
        let logins = index.token_outlines_of(user).iter().filter_map(|(outline, _)| outline.hub_login());
        let mut in_force = logins.filter_map(|login| self.session(index, login, now).ok());
        let mut groups = in_force.next()?.groups.clone();
        in_force.for_each(|session| groups.retain(|group| session.groups.contains(group)));
        Some(groups)
    }

    /// A token is deleted only if it can never work again. The loss of the hub deletes nothing.
    pub fn reason_to_revoke(&self, index: &Index, login: &HubLogin, now: i64) -> Option<RevocationReason> {
        if link(index).is_none_or(|link| link.metadata.uid != login.link_uid) {
            return Some(RevocationReason::LinkEnded);
        }
        let has_ended = self.session(index, login, now) == Err(InvalidToken::HubSessionEnded);
        (has_ended && now - login.confirmed_at >= HUB_LAG_SECONDS).then_some(RevocationReason::HubSessionEnded)
    }
}
