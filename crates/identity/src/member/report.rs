//! Tells the hub this cluster's authorities, role bindings and own accounts, for its access review.

use super::follow::wait_for_link;
use super::is_for_hub;
use super::link;
use super::transport::call;
use crate::cluster::RoleBinding;
use crate::context::Context;
use crate::core::Core;
use crate::error::Error;
use crate::people::{Bindings, people_with_roles};
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use portcullis_api::clusters::{HUB_USER_PREFIX, HubLink};
use portcullis_api::installation::Attachment;
use portcullis_api::link::{MAX_REPORT_BYTES, REPORT_PATH, Report};
use portcullis_api::well_known::{AUTHENTICATED_GROUP, OAUTH_GROUP, VERSION};
use serde::de::IgnoredAny;
use std::net::Ipv6Addr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, sleep};

const TICK: Duration = Duration::from_secs(1);
/// Bindings may change all the time, and listing them all is costly.
const MIN_INTERVAL: Duration = Duration::from_secs(2);
const RETRY_PAUSE: Duration = Duration::from_secs(10);
/// The report is sent this often even if it is the same, in case the hub was restored from a backup.
const REPEAT_AFTER: Duration = Duration::from_secs(10 * 60);
const DAY_SECONDS: i64 = 24 * 60 * 60;

/// Never returns.
pub(crate) async fn keep_reporting(core: &Arc<Core>) {
    loop {
        let link_uid = wait_for_link(core).await.metadata.uid.clone();
        if let Err(error) = report_changes(core, &link_uid).await {
            tracing::debug!(error, "the hub could not be sent this cluster's report");
            sleep(RETRY_PAUSE).await;
        }
    }
}

/// Returns once the link has ended, or the report is due to be repeated.
async fn report_changes(core: &Arc<Core>, link_uid: &str) -> Result<(), String> {
    let started = Instant::now();
    let mut binding_changes = pin!(core.cluster.role_binding_changes());
    let mut bindings = None;
    let mut built_from = None;
    let mut sent = None;
    while started.elapsed() < REPEAT_AFTER {
        let link = link(&core.store.last_known_index()).filter(|link| link.metadata.uid == link_uid);
        let Some(link) = link else { return Ok(()) };
        let settings = core.settings().map_err(|outage| outage.to_string())?;
        let inputs = Some((core.store.last_known_index().last_change_of_access(), settings.name.clone()));
        if (bindings.is_none() || inputs != built_from) && !settings.bundle.stood_down {
            let listed = match bindings.take() {
                Some(listed) => listed,
                None => core.cluster.role_bindings().await.map_err(|outage| outage.to_string())?,
            };
            let context = Context::new(core.clone(), Ipv6Addr::LOCALHOST.into()).map_err(|error| error.to_string())?;
            let report = Some(build(&context, &link, &listed).map_err(|error| error.to_string())?);
            if report != sent {
                let sending = call::<IgnoredAny>(core, &link, REPORT_PATH, &report, Duration::ZERO);
                sending.await.map_err(|error| error.to_string())?;
            }
            (bindings, built_from, sent) = (Some(listed), inputs, report);
            sleep(MIN_INTERVAL).await;
        }
        if tokio::time::timeout(TICK, binding_changes.next()).await.is_ok() {
            while let Some(Some(())) = binding_changes.next().now_or_never() {}
            bindings = None;
        }
    }
    Ok(())
}

pub(super) fn build(context: &Context, link: &HubLink, listed: &[RoleBinding]) -> Result<Report, Error> {
    let bindings = Bindings::of(listed);
    let index = context.store().index()?;
    let mut people = people_with_roles(context, &index, &bindings);
    for person in &mut people {
        // The day is enough to tell who is dormant, and a job that logs in all day then changes no report.
        let day_of = |time: Timestamp| Timestamp::from_second(time.as_second() / DAY_SECONDS * DAY_SECONDS).ok();
        person.last_login = person.last_login.and_then(day_of);
    }
    let of_hubs_person = |(user, roles): (String, _)| Some((user.strip_prefix(HUB_USER_PREFIX)?.to_owned(), roles));
    let may_have_hubs_people =
        |group: &str| is_for_hub(&index, group) || [OAUTH_GROUP, AUTHENTICATED_GROUP].contains(&group);
    let authority = context.settings.public_authority(context.core.clock.now());
    let is_openshift = context.settings.attachment() == Attachment::OpenShift;
    Ok(cut_to_size(Report {
        version: VERSION.to_owned(),
        server_authority: if is_openshift { &link.api_server_authority } else { authority }.to_owned(),
        issuer_authority: authority.to_owned(),
        by_user: bindings.by_user.into_iter().filter_map(of_hubs_person).collect(),
        by_group: bindings.by_group.into_iter().filter(|(group, _)| may_have_hubs_people(group)).collect(),
        people,
        is_cut: false,
        lacks_users: false,
    }))
}

/// This cluster's own accounts go first, because a review here shows them too.
fn cut_to_size(mut report: Report) -> Report {
    while serde_json::to_vec(&report).is_ok_and(|json| json.len() > MAX_REPORT_BYTES) {
        report.is_cut = true;
        if !report.people.is_empty() {
            report.people.truncate(report.people.len() / 2);
        } else if report.by_user.is_empty() && report.by_group.is_empty() {
            break;
        } else {
            report.lacks_users |= !report.by_user.is_empty();
            for roles in [&mut report.by_user, &mut report.by_group] {
                let kept = roles.len() * 3 / 4;
                *roles = std::mem::take(roles).into_iter().take(kept).collect();
            }
        }
    }
    report
}
