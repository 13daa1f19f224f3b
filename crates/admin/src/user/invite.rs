//! `portcullis user invite`, and the links of `add --invite` and `passwd --invite`.

use super::context::CommandContext;
use super::options::{PasswordOptions, parse_validity};
use crate::objects::REQUEST_TIMEOUT;
use crate::people_api;
use anyhow::{Context, Result, ensure};
use clap::Args;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec};
use kube::api::{Api, PostParams};
use portcullis_api::people::{InvitationLink, InvitationRequest, PEOPLE};
use portcullis_api::well_known::USER_API;
use portcullis_client::terminal::plain;
use portcullis_client::wording::local_time;
use portcullis_identity::accounts::admin::user_name_for;
use serde::Serialize;
use std::collections::BTreeSet;

/// This is both the request's last path segment and its verb in RBAC.
const INVITE: &str = "invite";

#[derive(Args)]
pub(super) struct InviteOptions {
    /// The user names
    #[arg(required = true, value_name = "NAME")]
    names: Vec<String>,
    /// How long each link works, such as 2h or 7d [default: 3d]
    #[arg(long, value_name = "T", value_parser = parse_validity)]
    valid_for: Option<i64>,
}

#[derive(Serialize)]
struct Invited<'a> {
    name: &'a str,
    #[serde(flatten)]
    link: &'a InvitationLink,
}

/// One person's failure does not keep the others from their links.
pub(super) async fn invite(context: &CommandContext<'_>, options: &InviteOptions) -> Result<()> {
    let request = InvitationRequest {
        provider: context.chosen_provider.unwrap_or_default().to_owned(),
        valid_seconds: options.valid_for.unwrap_or_default(),
        ..InvitationRequest::default()
    };
    // A second link for the same person would cancel the first.
    let users: BTreeSet<String> = options.names.iter().map(|name| user_name_for(name)).collect();
    let mut errors = Vec::new();
    for name in &users {
        match request_link(&context.client, name, &request).await {
            Ok(link) => context.output.print(&Invited { name, link: &link }, describe(name, &link) + "\n")?,
            Err(error) => errors.push(format!("cannot invite {name}: {}", portcullis_pki::explain(error.as_ref()))),
        }
    }
    ensure!(errors.is_empty(), errors.join("\nerror: "));
    Ok(())
}

/// This does not touch the password file, so it also works for someone who may not read that.
pub(super) async fn reset_password(context: &CommandContext<'_>, options: &PasswordOptions) -> Result<()> {
    let name = &user_name_for(&options.account.name);
    let request = InvitationRequest {
        reset_password: true,
        provider: context.chosen_provider.unwrap_or_default().to_owned(),
        valid_seconds: options.valid_for.unwrap_or_default(),
        ..InvitationRequest::default()
    };
    let link = request_link(&context.client, name, &request).await?;
    let text = format!("The password and the sessions of {name} have ended. {}", describe(name, &link));
    context.output.print(&Invited { name, link: &link }, text)
}

pub(super) async fn request_link(
    client: &kube::Client,
    user: &str,
    request: &InvitationRequest,
) -> Result<InvitationLink> {
    people_api::post(client, &[PEOPLE, user, INVITE], request).await
}

/// `add` asks this first, so that it leaves no account behind that nobody can open.
pub(super) async fn require_right(client: &kube::Client, user: &str) -> Result<()> {
    let attributes = ResourceAttributes {
        verb: Some(INVITE.to_owned()),
        group: Some(USER_API.to_owned()),
        resource: Some("users".to_owned()),
        name: Some(user.to_owned()),
        ..Default::default()
    };
    let review = SelfSubjectAccessReview {
        spec: SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), non_resource_attributes: None },
        ..Default::default()
    };
    let api = Api::<SelfSubjectAccessReview>::all(client.clone());
    let response = tokio::time::timeout(REQUEST_TIMEOUT, api.create(&PostParams::default(), &review)).await;
    let review = response.context("the API server does not answer")?.context("cannot check your rights")?;
    ensure!(review.status.is_some_and(|status| status.allowed), "--invite needs the verb {INVITE} on users.{USER_API}");
    Ok(())
}

pub(super) fn describe(name: &str, link: &InvitationLink) -> String {
    let purpose = if link.sets_password { "set a password" } else { "enrol a second factor" };
    format!(
        "To {purpose}, {name} opens this link. It works once, until {}. Send it to nobody else:\n\n  {}",
        local_time(link.expires_at),
        plain(&link.invitation)
    )
}
