//! `portcullis cluster`: an admin links clusters, lists them, and ends a link.

use crate::audit::{Change, Facts};
use crate::caller::{Caller, Right};
use crate::error::Error;
use crate::refusal::Refusal;
use crate::{hub, member, text};
use portcullis_api::clusters::{
    ClusterInvitation, ClusterList, ClusterRemoved, HubLink, HubStatus, JoinOptions, Member, MemberPhase, MemberSummary,
};
use portcullis_api::well_known::CLUSTER;
use std::sync::Arc;

pub async fn list(caller: &Caller) -> Result<ClusterList, Refusal> {
    let context = &caller.context;
    let steps = async {
        caller.require(Right::ListClusters).await?;
        let members: Vec<Arc<Member>> =
            context.store().index()?.all::<Member>().filter(|member| member.phase != MemberPhase::Removed).collect();
        let states = hub::states_of(context, &members).await;
        let summarise = |(member, state): (&Arc<Member>, _)| MemberSummary {
            name: member.metadata.name.clone(),
            state,
            server: member.server.clone(),
            version: member.report.version.clone(),
        };
        Ok(ClusterList {
            members: members.iter().zip(states).map(summarise).collect(),
            hub: member::status(&context.core),
        })
    };
    caller.audited(steps).await
}

pub async fn invite(caller: &Caller, name: &str) -> Result<ClusterInvitation, Refusal> {
    let facts = Facts { cluster: text::if_name(name), detail: text::if_name(name), ..Facts::default() };
    let steps = async {
        caller.require(Right::InviteCluster(name)).await?;
        hub::invite(&caller.context, name).await
    };
    let invitation = caller.attempt(Change::ClusterInvited, facts, steps).await?;
    caller.audit(Change::ClusterInvited, facts);
    Ok(invitation)
}

/// The hub can then log anyone in with any group, so this right is worth as much as cluster-admin.
pub async fn join(caller: &Caller, options: &JoinOptions) -> Result<HubStatus, Refusal> {
    let steps = async {
        caller.require(Right::JoinHub).await?;
        member::join(&caller.context, options).await
    };
    let status = caller.attempt(Change::ClusterJoined, Facts::default(), steps).await?;
    let detail = &format!("as {} at the hub {}", status.name, status.url);
    caller.audit(Change::ClusterJoined, Facts { cluster: &status.name, detail, ..Facts::default() });
    Ok(status)
}

/// At a hub, `name` is a member's. At a member, it is that cluster's own.
pub async fn remove(caller: &Caller, name: &str) -> Result<ClusterRemoved, Refusal> {
    let context = &caller.context;
    let facts = Facts { cluster: text::if_name(name), detail: text::if_name(name), ..Facts::default() };
    let steps = async {
        caller.require(Right::RemoveCluster(name)).await?;
        let removed = ClusterRemoved { name: name.to_owned(), ..ClusterRemoved::default() };
        match context.store().fetch::<HubLink>(CLUSTER).await? {
            Some(link) if link.member == name => {
                let fault = member::leave(context, &link).await?.map(|fault| fault.to_string()).unwrap_or_default();
                Ok(ClusterRemoved { hub: link.hub.url.clone(), fault, ..removed })
            }
            Some(link) => Err(Error::NotFound(format!(
                "this cluster is the member {}, and can remove only itself; remove another at the hub",
                link.member
            ))),
            None => hub::remove(context, name).await.map(|()| removed),
        }
    };
    let removed = caller.attempt(Change::ClusterRemoved, facts, steps).await?;
    caller.audit(Change::ClusterRemoved, facts);
    Ok(removed)
}
