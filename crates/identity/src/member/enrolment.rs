//! A cluster joins a hub, and leaves it.

use super::follow::status;
use super::invitation::Invitation;
use super::report;
use super::transport::{HubError, call};
use crate::context::Context;
use crate::error::Error;
use portcullis_api::Object;
use portcullis_api::clusters::{
    DEFAULT_OFFLINE_SECONDS, HubLink, HubStatus, JoinOptions, LinkState, Member, MemberPhase, OFFLINE_SECONDS,
};
use portcullis_api::installation::Attachment;
use portcullis_api::link::{JOIN_PATH, Join, LEAVE_PATH};
use portcullis_api::meta::ObjectMeta;
use portcullis_api::well_known::CLUSTER;
use portcullis_pki::seal::Purpose;
use portcullis_pki::token::sha256_base64url;
use portcullis_store::Error as StoreError;
use serde::de::IgnoredAny;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{sleep, timeout};

const FIRST_POLL_TIMEOUT: Duration = Duration::from_secs(5);
const STATUS_INTERVAL: Duration = Duration::from_millis(50);
const LINKED_ALREADY: &str =
    "this cluster has a hub already; to change that, run `portcullis cluster remove` here first";

pub(crate) async fn join(context: &Context, options: &JoinOptions) -> Result<HubStatus, Error> {
    let Invitation { hub, name, secret } = Invitation::parse(options.invitation.expose())?;
    let offline_seconds = if options.offline_seconds == 0 { DEFAULT_OFFLINE_SECONDS } else { options.offline_seconds };
    if !OFFLINE_SECONDS.contains(&offline_seconds) {
        return Err(Error::Malformed("a member goes on without its hub for 10 seconds to 1 hour".to_owned()));
    }
    require_unlinked(context, &hub.url).await?;

    let is_openshift = context.settings.attachment() == Attachment::OpenShift;
    let link = HubLink {
        metadata: ObjectMeta::named(CLUSTER),
        hub,
        member: name,
        // It is derived, so that a join which failed half way can be run again with the same invitation.
        credential: context.settings.sealer.derive(Purpose::Link, &["credential", secret.expose()]).into(),
        offline_seconds,
        api_server_authority: if is_openshift { options.api_server_authority.clone() } else { String::new() },
    };
    let installation = &context.settings.bundle.installation;
    let join = Join {
        credential_hash: sha256_base64url(link.credential.expose().as_bytes()),
        server: installation.gateway.clone(),
        issuer: installation.issuer.clone(),
        report: report::build(context, &link, &context.core.cluster.role_bindings().await?)?,
    };
    let invited = HubLink { credential: secret, ..link.clone() };
    call::<IgnoredAny>(&context.core, &invited, JOIN_PATH, &join, Duration::ZERO).await.map_err(
        |error| match error {
            HubError::Unreachable(why) => Error::Conflict(format!("this cluster's replicas cannot use the hub: {why}")),
            other => Error::Conflict(other.to_string()),
        },
    )?;
    match context.store().create(link).await {
        Ok(written) => context.store().wait_for_write(&written).await,
        Err(StoreError::AlreadyExists) => return Err(Error::Conflict(LINKED_ALREADY.to_owned())),
        Err(error) => return Err(error.into()),
    };

    let first_poll = async {
        while status(&context.core).is_none_or(|status| status.state == LinkState::Connecting) {
            sleep(STATUS_INTERVAL).await;
        }
    };
    timeout(FIRST_POLL_TIMEOUT, first_poll).await.ok();
    Ok(status(&context.core).ok_or(StoreError::Stale)?)
}

async fn require_unlinked(context: &Context, hub_url: &str) -> Result<(), Error> {
    let is_hub = context.store().index()?.all::<Member>().any(|member| member.phase != MemberPhase::Removed);
    let conflict = if hub_url == context.settings.issuer() {
        "this is the hub itself; run `portcullis cluster join` with the kubeconfig of the cluster that is to join"
    } else if is_hub {
        "this cluster is a hub, and cannot be a member too; see `portcullis cluster list`"
    } else if context.store().fetch::<HubLink>(CLUSTER).await?.is_some() {
        LINKED_ALREADY
    } else {
        return Ok(());
    };
    Err(Error::Conflict(conflict.to_owned()))
}

/// The link ends here first, so that leaving does not depend on the hub. Returns why the hub could not be told, if so.
pub(crate) async fn leave(context: &Context, link: &Arc<HubLink>) -> Result<Option<HubError>, Error> {
    let object = Object::HubLink(link.clone());
    context.store().revoke(&object).await?;
    context.store().wait_for_deletion(&object).await;
    let told = call::<IgnoredAny>(&context.core, link, LEAVE_PATH, &(), Duration::ZERO).await;
    Ok(told.err().filter(|error| !matches!(error, HubError::Removed | HubError::UnknownMember)))
}
