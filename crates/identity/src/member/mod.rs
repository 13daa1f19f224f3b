//! What a member does: it takes its hub's word on who someone is, and keeps asking whether that still holds.
//!
//! A hub's person has no User here. Their name starts with `hub:`, and their groups are those that the hub last gave.
//! A review reads the [`HubView`] in memory, which `follow` keeps current, and so makes no request.

mod browser;
mod enrolment;
mod follow;
mod invitation;
mod report;
mod tickets;
mod transport;
mod view;

pub use browser::{begin_login, finish_login, hub_url};
pub(crate) use enrolment::{join, leave};
pub use follow::status;
pub(crate) use follow::{HubFollower, keep_following};
pub(crate) use invitation::Invitation;
pub(crate) use report::keep_reporting;
pub(crate) use tickets::{confirm, exchange_ticket};
pub use transport::{HubCall, HubError, HubTransport};
pub(crate) use view::HubView;

use crate::context::Context;
use portcullis_api::clusters::{HUB_USER_PREFIX, HubLink};
use portcullis_api::link::HubSession;
use portcullis_api::login_method::includes_factor;
use portcullis_api::names;
use portcullis_api::user::Group;
use portcullis_api::well_known::CLUSTER;
use portcullis_store::Index;
use std::sync::Arc;

/// Returns `None` unless this cluster is a member.
pub(crate) fn link(index: &Index) -> Option<Arc<HubLink>> {
    index.live(CLUSTER)
}

pub(crate) fn user_name(session: &HubSession) -> String {
    format!("{HUB_USER_PREFIX}{}", session.user)
}

/// A hub cannot give one of Kubernetes' own groups, or a Group that this cluster keeps for its own accounts.
pub(crate) fn is_for_hub(index: &Index, group: &str) -> bool {
    names::colon_free(group).is_ok() && index.live::<Group>(group).is_none()
}

/// A grant ends here by the clock, even while the hub is away.
pub(crate) fn groups_at(index: &Index, session: &HubSession, now: i64) -> Vec<String> {
    let granted = session.grants.iter().filter(|(_, ends_at)| now < **ends_at).map(|(group, _)| group);
    session.groups.iter().chain(granted).filter(|group| is_for_hub(index, group)).cloned().collect()
}

/// Whether this cluster's own `spec.mfa` asks for more than the login at the hub had.
pub(crate) fn lacks_factor(context: &Context, session: &HubSession) -> bool {
    let groups = groups_at(&context.store().last_known_index(), session, context.now());
    !includes_factor(&session.methods) && context.settings.mfa().covers(&groups)
}
