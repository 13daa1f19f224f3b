//! What a hub does for its members. A member is not trusted, because it may have been taken over.
//!
//! Its credential lets it redeem tickets that name it, ask about the sessions behind those, and describe itself. It
//! never gets a token of the hub, and what it reports grants nothing.

mod calling_member;
mod enrolment;
#[cfg(test)]
mod limits;
mod poll;
mod presence;
mod report;
mod sessions;
mod tickets;

pub(crate) use calling_member::hash;
pub use calling_member::{Call, CallingMember};
pub(crate) use enrolment::{invite, remove};
pub use enrolment::{join, leave};
pub use poll::{confirm, poll};
pub use presence::members_heard;
pub(crate) use presence::{Members, states_of};
pub use report::report;
pub use tickets::{MemberLogin, member_addresses, redeem};
pub(crate) use tickets::{TICKET_SECONDS, sealed_part, ticket_for};

use portcullis_api::clusters::Member;
use portcullis_store::Index;
use std::sync::Arc;

pub(crate) fn joined_members(index: &Index) -> impl Iterator<Item = Arc<Member>> {
    index.all::<Member>().filter(|member| member.has_joined())
}
