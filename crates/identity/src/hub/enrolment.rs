//! A member's record at its hub, from its invitation to its removal.

use super::calling_member::{CallingMember, find, hash};
use super::joined_members;
use super::report::checked_report;
use crate::audit::{Change, Facts};
use crate::context::Context;
use crate::error::{Error, Limit};
use crate::member::{self, Invitation};
use crate::refusal::Refusal;
use jiff::SignedDuration;
use portcullis_api::Secret;
use portcullis_api::clusters::{Address, ClusterInvitation, Member, MemberPhase, check_name};
use portcullis_api::installation::Origin;
use portcullis_api::link::Join;
use portcullis_api::meta::{ObjectMeta, whole_seconds};
use portcullis_pki::token::{RANDOM_LENGTH, random_text};
use portcullis_store::Error as StoreError;
use std::sync::Arc;

const INVITATION_LIFETIME: SignedDuration = SignedDuration::from_hours(1);
const MAX_MEMBERS: usize = 1000;
const MAX_URL_BYTES: usize = 300;
const ATTEMPTS: usize = 5;

/// Stores what `change` makes of the member's record, and runs it again if someone else writes first.
pub(super) async fn edit(
    context: &Context,
    name: &str,
    change: impl Fn(Option<&Member>) -> Result<Member, Error>,
) -> Result<(), Error> {
    let store = context.store();
    for _ in 0..ATTEMPTS {
        let stored = store.fetch::<Member>(name).await?;
        let metadata = stored.as_ref().map_or_else(|| ObjectMeta::named(name), |stored| stored.metadata.clone());
        let wanted = Member { metadata, ..change(stored.as_deref())? };
        let written = match stored {
            Some(stored) if *stored == wanted => return Ok(()),
            Some(_) => store.update(wanted).await,
            None => store.create(wanted).await,
        };
        match written {
            Ok(written) => {
                store.wait_for_write(&written).await;
                return Ok(());
            }
            Err(error) if error.is_lost_race() => {}
            Err(error) => return Err(error.into()),
        }
    }
    Err(StoreError::Conflict.into())
}

/// An earlier invitation of this name stops working.
pub(crate) async fn invite(context: &Context, name: &str) -> Result<ClusterInvitation, Error> {
    check_name(name).map_err(|rule| Error::Malformed(format!("a cluster's name {rule}")))?;
    require_room(context, name)?;
    let secret = random_text()?;
    let now = context.core.clock.now();
    let expires_at = whole_seconds(now + INVITATION_LIFETIME);
    let change = |stored: Option<&Member>| {
        if stored.is_some_and(Member::has_joined) {
            return Err(Error::Conflict(format!("{name} is a member already; to link it anew, remove it first")));
        }
        Ok(Member {
            invitation_hash: hash(&secret),
            invitation_expires_at: expires_at.as_second(),
            ..Member::default()
        })
    };
    edit(context, name, change).await?;
    let settings = &context.settings;
    let hub = Address { url: settings.issuer().to_owned(), authority: settings.public_authority(now).to_owned() };
    let invitation = Invitation { hub, name: name.to_owned(), secret: secret.into() };
    Ok(ClusterInvitation { name: name.to_owned(), invitation: invitation.encode(), expires_at })
}

fn require_room(context: &Context, name: &str) -> Result<(), Error> {
    let index = context.store().index()?;
    if member::link(&index).is_some() {
        return Err(Error::Conflict(
            "this cluster is a member, and cannot be a hub too; run this at its hub".to_owned(),
        ));
    }
    let is_another = |member: &Arc<Member>| member.phase != MemberPhase::Removed && member.metadata.name != name;
    if index.all().filter(is_another).count() >= MAX_MEMBERS {
        return Err(Error::Conflict(format!("a hub has at most {MAX_MEMBERS} members and invitations")));
    }
    Ok(())
}

/// `bearer` is the name, a dot, and the invitation's secret. The same member may call again, if it lost the answer.
///
/// `body` is read only if the invitation is good.
pub async fn join(
    context: &Context,
    bearer: &str,
    body: impl Future<Output = Result<Join, Error>>,
) -> Result<(), Refusal> {
    let invited = async {
        let found = find(context, bearer, |member| &member.invitation_hash).await?;
        found.filter(|member| context.now() < member.invitation_expires_at).ok_or(Error::InvalidClusterInvitation)
    };
    let invited = context.attempt(Change::ClusterJoined, Facts::default(), invited).await?;
    let name = &invited.metadata.name;
    let facts = Facts { cluster: name, ..Facts::default() };
    let steps = async {
        context.core.members.reports.require(name, Limit::MemberCalls)?;
        let joined = joined_record(context, &invited, body.await?)?;
        let change = |stored: Option<&Member>| match stored.filter(|it| it.invitation_hash == invited.invitation_hash) {
            Some(stored) if stored.phase == MemberPhase::Invited => Ok(joined.clone()),
            Some(stored) if stored.has_joined() && stored.credential_hash == joined.credential_hash => {
                Ok(stored.clone())
            }
            _ => Err(Error::InvalidClusterInvitation),
        };
        edit(context, name, change).await?;
        // It counts as heard from now, and not only from its first poll.
        drop(context.core.members.open_poll(&joined));
        Ok(joined.server)
    };
    let server = context.attempt(Change::ClusterJoined, facts, steps).await?;
    if !invited.has_joined() {
        context.audit_change(Change::ClusterJoined, Facts { detail: &format!("{name} at {server}"), ..facts });
    }
    Ok(())
}

fn joined_record(context: &Context, invited: &Member, join: Join) -> Result<Member, Error> {
    if join.credential_hash.len() != RANDOM_LENGTH {
        return Err(Error::Malformed("credentialHash must be a SHA-256 in base64url".to_owned()));
    }
    let joined = Member {
        phase: MemberPhase::Joined,
        credential_hash: Secret::from(join.credential_hash),
        server: checked_url(&join.server)?,
        issuer: checked_url(&join.issuer)?,
        report: checked_report(join.report)?,
        reported_at: Some(whole_seconds(context.core.clock.now())),
        ..invited.clone()
    };
    require_own_addresses(context, &joined)?;
    Ok(joined)
}

fn checked_url(url: &str) -> Result<String, Error> {
    let origin = Origin::parse(url).filter(|_| url.len() <= MAX_URL_BYTES);
    let origin = origin.ok_or_else(|| Error::Malformed("a member's addresses must be https://HOST:PORT".to_owned()))?;
    Ok(origin.url())
}

/// People's clients ask for a ticket by address, so a member must not be able to stand in for another cluster.
fn require_own_addresses(context: &Context, joined: &Member) -> Result<(), Error> {
    let clashes = |urls: [&String; 2]| urls.iter().any(|url| [&joined.server, &joined.issuer].contains(url));
    let hub = &context.settings.bundle.installation;
    if clashes([&hub.gateway, &hub.issuer]) {
        return Err(Error::Conflict("this cluster has the hub's own address".to_owned()));
    }
    let index = context.store().index()?;
    let is_other = |other: &Arc<Member>| {
        other.metadata.name != joined.metadata.name
            && (clashes([&other.server, &other.issuer]) || other.credential_hash == joined.credential_hash)
    };
    match joined_members(&index).find(is_other) {
        Some(other) => Err(Error::Conflict(format!(
            "the hub has a member at this address already; at the hub, run: portcullis cluster remove {}",
            other.metadata.name
        ))),
        None => Ok(()),
    }
}

/// Only the hash of its credential is kept, so that the member can be told of its removal.
fn removed(member: &Member) -> Member {
    Member { phase: MemberPhase::Removed, credential_hash: member.credential_hash.clone(), ..Member::default() }
}

/// This also withdraws an invitation.
pub(crate) async fn remove(context: &Context, name: &str) -> Result<(), Error> {
    let change = |stored: Option<&Member>| match stored.filter(|stored| stored.phase != MemberPhase::Removed) {
        Some(stored) => Ok(removed(stored)),
        None => Err(Error::NotFound("there is no cluster of that name; see `portcullis cluster list`".to_owned())),
    };
    edit(context, name, change).await
}

pub async fn leave(caller: &CallingMember) -> Result<(), Refusal> {
    let change = |stored: Option<&Member>| caller.require_same(stored).map(|()| removed(&caller.member));
    caller.audited(edit(&caller.context, caller.name(), change)).await?;
    let detail = &format!("{} has left", caller.name());
    caller.context.audit_change(Change::ClusterRemoved, Facts { cluster: caller.name(), detail, ..Facts::default() });
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{ISSUER, World};
    use serde_json::json;
    use url::Url;

    #[tokio::test(start_paused = true)]
    async fn fuzzed_joins_keep_the_invitation_and_never_take_the_hubs_address() {
        let world = World::new().await;
        let context = world.context();
        let invited = Member { metadata: ObjectMeta::named("prod"), invitation_hash: hash("a"), ..Member::default() };
        let seeds = [
            ["https://prod.example:6443", "https://[2001:db8::1]"],
            ["https://prod.example", "HTTPS://Login.Example:443/"],
            ["https://cluster.example:06443", "https://192.0.2.1"],
            ["https://me@prod.example/path", "http://prod.example"],
        ];
        let seeds = seeds.map(|[server, issuer]| {
            json!({"credentialHash": "c".repeat(RANDOM_LENGTH), "server": server, "issuer": issuer}).to_string()
        });
        let words = r#"@|?|.|:443|\t|\u3002|"metadata":{"name":"other"},|"report":{"version":"1"},"#;
        portcullis_fuzz::fuzz(5000, &seeds, words, |body| {
            let joined = match joined_record(&context, &invited, serde_json::from_slice(body).ok()?) {
                Ok(joined) => joined,
                Err(error) => return Some(error.to_string()),
            };
            assert!(joined.metadata == invited.metadata && joined.invitation_hash == invited.invitation_hash);
            assert_eq!(joined.credential_hash.expose().len(), RANDOM_LENGTH);
            for address in [&joined.server, &joined.issuer] {
                // Addresses are compared as text, so each must have one spelling.
                assert_eq!(Url::parse(address).unwrap().origin().ascii_serialization(), *address);
                assert!(address.starts_with("https://"));
                assert!(address != ISSUER && *address != world.bundle.installation.gateway);
            }
            assert_eq!(serde_json::from_slice::<Member>(&serde_json::to_vec(&joined).unwrap()).unwrap(), joined);
            Some(String::new())
        });
    }
}
