//! The flag and the wording for what must not come back with an import. The rules are the identity core's.

use super::history::History;
use super::source::Entries;
use portcullis_api::Object;
use portcullis_identity::accounts::import::{self, ClusterHistory, Revived, Withheld};

pub(super) const REMOVED: &str = "it was removed here (--revive users brings it back)";
pub(super) const REVOKED: &str = "it was revoked here (--revive tokens brings it back)";
pub(super) const NAME_TAKEN: &str = "its user was removed here, and someone else has the name now";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Revive {
    /// Removed people: their Users, Identities, accounts and memberships
    Users,
    /// The source's passwords, in place of those that differ here
    Passwords,
    /// Revoked tokens and withdrawn consents
    Tokens,
}

pub(super) type Removals<'a> = import::Removals<'a, History>;

impl ClusterHistory for History {
    fn was_here(&self, object: &Object) -> bool {
        History::was_here(self, object)
    }
}

pub(super) fn find<'a>(given: &'a Entries, here: &'a Entries, history: &'a History, revive: &[Revive]) -> Removals<'a> {
    let revived = Revived {
        users: revive.contains(&Revive::Users),
        passwords: revive.contains(&Revive::Passwords),
        tokens: revive.contains(&Revive::Tokens),
    };
    Removals::find(given, here, history, revived)
}

pub(super) fn explain(reason: Withheld) -> &'static str {
    match reason {
        Withheld::Removed => REMOVED,
        Withheld::Revoked => REVOKED,
        Withheld::NameTaken => NAME_TAKEN,
        Withheld::MaybeSpent => "it may have been spent here",
        Withheld::NameInUse => "the name is in use here",
        Withheld::AccountInUse => "the account is in use here",
        Withheld::Lifted => "it was lifted here",
        Withheld::GrantGone => "it has ended here",
        Withheld::MemberKnown => "this hub has its own record of the member",
    }
}
