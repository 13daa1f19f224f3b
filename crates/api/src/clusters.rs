//! A hub and its members: what each stores of the other, and what commands are told about them.

use crate::Secret;
use crate::defaults::is_default;
use crate::duration::format_seconds;
use crate::link::Report;
use crate::meta::ObjectMeta;
use crate::names::{self, Check};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The admin commands' resource, below [`crate::people::API_PATH`].
pub const CLUSTERS: &str = "clusters";
/// At a member, a hub's person has this before their name. No account of the member's own can have a colon.
pub const HUB_USER_PREFIX: &str = "hub:";
/// In a member's access review, this name stands for whoever the hub puts in a group that has a role here.
pub const HUB_GROUP_MEMBERS: &str = "hub:*";
/// Where a person's client asks a hub's issuer for its members.
pub const MEMBERS_PATH: &str = "/account/clusters";
pub const DEFAULT_OFFLINE_SECONDS: i64 = 5 * 60;
pub const OFFLINE_SECONDS: std::ops::RangeInclusive<i64> = 10..=60 * 60;
const MAX_NAME_BYTES: usize = 40;

pub fn check_name(name: &str) -> Check {
    let is_label = names::dns_subdomain(name).is_ok() && !name.contains('.');
    names::require(is_label && name.len() <= MAX_NAME_BYTES, "must be 1 to 40 lower-case letters, digits or '-'")
}

/// A server, and how to verify it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Address {
    pub url: String,
    /// PEM. It is empty if the system's authorities verify the server.
    #[serde(skip_serializing_if = "is_default")]
    pub authority: String,
}

/// What a hub stores about one member. This is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Member {
    pub metadata: ObjectMeta,
    pub phase: MemberPhase,
    pub invitation_hash: Secret,
    /// Seconds since the epoch.
    pub invitation_expires_at: i64,
    /// The hash of the secret with which the member calls the hub.
    pub credential_hash: Secret,
    /// The address for kubectl. Like the issuer's, it is fixed when the member joins.
    pub server: String,
    pub issuer: String,
    pub report: Report,
    /// When the report last changed.
    pub reported_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum MemberPhase {
    #[default]
    Invited,
    Joined,
    /// The record stays, so that the member can be told, and so that a backup does not bring it back.
    Removed,
}

impl Member {
    pub fn has_joined(&self) -> bool {
        self.phase == MemberPhase::Joined
    }

    /// Whether the hub's person of this name may have a role at the member that is bound to the name itself.
    pub fn may_bind(&self, user: &str) -> bool {
        self.has_joined() && (self.report.lacks_users || self.report.by_user.contains_key(user))
    }

    pub fn addresses(&self) -> MemberAddresses {
        MemberAddresses {
            name: self.metadata.name.clone(),
            server: Address { url: self.server.clone(), authority: self.report.server_authority.clone() },
            issuer: Address { url: self.issuer.clone(), authority: self.report.issuer_authority.clone() },
        }
    }
}

/// What a member stores about its hub, under the name `cluster`. This is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct HubLink {
    pub metadata: ObjectMeta,
    /// The hub's issuer.
    pub hub: Address,
    /// This cluster's name at the hub.
    pub member: String,
    pub credential: Secret,
    /// For how long the hub's people may go on while the hub cannot be reached.
    pub offline_seconds: i64,
    /// What verifies OpenShift's API server, whose certificate is not ours.
    #[serde(skip_serializing_if = "is_default")]
    pub api_server_authority: String,
}

/// What a person's client needs in order to write a context for a member.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct MemberAddresses {
    pub name: String,
    pub server: Address,
    pub issuer: Address,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ClusterInvitation {
    pub name: String,
    /// Whoever has this can join a cluster under the name.
    pub invitation: String,
    pub expires_at: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct JoinOptions {
    pub invitation: Secret,
    /// 0 means [`DEFAULT_OFFLINE_SECONDS`].
    pub offline_seconds: i64,
    pub api_server_authority: String,
}

/// A cluster has members, or a hub, or neither.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ClusterList {
    pub members: Vec<MemberSummary>,
    pub hub: Option<HubStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct MemberSummary {
    pub name: String,
    pub state: MemberState,
    pub server: String,
    pub version: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum MemberState {
    Invited,
    InvitationExpired,
    Connected,
    Disconnected,
    /// This replica has not heard from the member, and no operator says whether another has.
    #[default]
    Unknown,
}

/// A member's link to its hub, as one replica sees it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct HubStatus {
    pub url: String,
    /// This cluster's name at the hub.
    pub name: String,
    pub state: LinkState,
    pub offline_seconds: i64,
    /// Why the last call to the hub failed.
    #[serde(skip_serializing_if = "is_default")]
    pub fault: String,
}

impl HubStatus {
    /// What the state means for the hub's people, and why it is so.
    pub fn meaning(&self) -> String {
        let Self { url, fault, .. } = self;
        let bound = format_seconds(self.offline_seconds);
        match self.state {
            LinkState::Connecting => format!("the hub {url} has yet to answer"),
            LinkState::Connected => format!("if the hub is lost, its people go on here for at most {bound}"),
            LinkState::Unreachable => format!(
                "the hub {url} cannot be asked, so its people cannot log in, \
                 and their tokens work for at most {bound}: {fault}"
            ),
            LinkState::Lost if fault.is_empty() => format!("the hub {url} is silent, so its people are refused"),
            LinkState::Lost => format!("the hub {url} is lost, so its people are refused: {fault}"),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum LinkState {
    #[default]
    Connecting,
    Connected,
    /// The hub does not answer, and its people go on for now.
    Unreachable,
    /// The hub's people are refused.
    Lost,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ClusterRemoved {
    pub name: String,
    /// The hub's address, if it is this cluster that has left.
    #[serde(skip_serializing_if = "is_default")]
    pub hub: String,
    /// Why the hub could not be told.
    #[serde(skip_serializing_if = "is_default")]
    pub fault: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_names_of_members_are_one_short_label() {
        portcullis_fuzz::fuzz_text(5000, &["prod", "eu-west-1", &"a".repeat(MAX_NAME_BYTES)], ".|A|_|~", |name| {
            // A member's bearer token is its name, a dot and its credential.
            let has_label_characters = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
            let is_label = has_label_characters && name.trim_matches('-') == name;
            assert_eq!(check_name(name).is_ok(), is_label && (1..=MAX_NAME_BYTES).contains(&name.len()));
            (is_label, name.len().min(64) / 8)
        });
    }
}
