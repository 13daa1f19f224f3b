//! The fields of `Portcullis/cluster` that say who needs a second factor, who may ask for access, and what is logged.

mod change;

use super::error::ConsoleError;
use super::frame::Frame;
use super::visitor::{Visitor, path_of};
use super::{membership, notice, rollout};
use crate::pages::render;
use askama::Template;
use axum::response::Response;
use change::{Change, version_of};
use portcullis_api::access_settings::{AccessPolicy, Mfa};
use portcullis_api::bundle::HELD_BACK;
use portcullis_api::installation::PortcullisSpec;
use portcullis_api::kinds;
use portcullis_api::people::ReportedEvent;
use portcullis_api::well_known::{CLUSTER, KUBEADMIN_USER};

#[derive(Template)]
#[template(path = "console/settings.html")]
struct Settings<'a> {
    frame: &'a Frame,
    spec: PortcullisSpec,
    new_policy: AccessPolicy,
    may_change: bool,
}

async fn read(visitor: &Visitor<'_>) -> Result<PortcullisSpec, ConsoleError> {
    change::spec_of(&visitor.get(&path_of(&kinds::PORTCULLIS.path(""), CLUSTER)).await?)
}

pub(super) async fn show(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, ConsoleError> {
    let (spec, may_change) = tokio::try_join!(read(visitor), visitor.may_patch(kinds::PORTCULLIS))?;
    Ok(render(&Settings { frame, spec, new_policy: AccessPolicy::default(), may_change }))
}

pub(super) async fn submit(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, ConsoleError> {
    let change = change_in_form(visitor, &read(visitor).await?).await?;
    if let Change::Mfa(mfa) = &change {
        if visitor.request.settings().bundle.has_old_replicas() && *mfa != Mfa::default() {
            return Err(ConsoleError::Conflict(HELD_BACK.to_owned()));
        }
        require_way_back_in(visitor, mfa).await?;
    }
    let version = visitor.request.form.text("version");
    visitor.patch_spec(kinds::PORTCULLIS, |object| change.patch_for(object, version)).await?;
    let unreported = visitor.report(ReportedEvent::SettingsChanged, "", &change.to_string()).await.unwrap_or_default();
    let saved = read(visitor).await?;
    let is_in_force = rollout::await_settings(visitor, |settings| {
        let spec = settings.bundle.newest_spec();
        (&spec.mfa, &spec.access, &spec.audit) == (&saved.mfa, &saved.access, &saved.audit)
    });
    let done = format!("Saved: {change}. {} {unreported}", rollout::caveat(is_in_force.await));
    Ok(notice::send_to(visitor.request, &frame.address, &done))
}

async fn change_in_form(visitor: &Visitor<'_>, spec: &PortcullisSpec) -> Result<Change, ConsoleError> {
    let form = &visitor.request.form;
    let item = form.text("item");
    Ok(match form.text("intent") {
        "mfa" => {
            let groups = membership::names_in(visitor, form.text("groups"), &spec.mfa.groups).await?;
            Change::Mfa(Mfa { required: form.has("required"), groups })
        }
        "policy" => {
            let stored = spec.access.policy_for(item).cloned().unwrap_or_default();
            let policy = AccessPolicy {
                group: form.get("item").unwrap_or(form.text("group").trim()).to_owned(),
                requesters: membership::names_in(visitor, form.text("requesters"), &stored.requesters).await?,
                approvers: membership::names_in(visitor, form.text("approvers"), &stored.approvers).await?,
                max_duration: form.text("longest").trim().to_owned(),
            };
            if item.is_empty() { Change::AddPolicy(policy) } else { Change::ReplacePolicy(policy) }
        }
        "remove-policy" => Change::RemovePolicy(item.to_owned()),
        "requests" => Change::LogRequests(form.has("requests")),
        _ => return Err(ConsoleError::unknown_intent()),
    })
}

/// Someone who must have a factor and has none cannot log in, and so could not undo this.
async fn require_way_back_in(visitor: &Visitor<'_>, mfa: &Mfa) -> Result<(), ConsoleError> {
    if visitor.user.username == KUBEADMIN_USER {
        return Ok(());
    }
    let account = visitor.session().await?.describe()?;
    if mfa.covers(&account.groups) && account.factors.is_empty() {
        return Err(ConsoleError::invalid(
            "this would lock you out, because you have no second factor; add one under My access, log in with it, \
             and then save this again",
        ));
    }
    Ok(())
}
