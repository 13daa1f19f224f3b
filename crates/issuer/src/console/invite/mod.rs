//! Invites a new person, by the rules of `portcullis user add --invite`.

mod cluster;
mod wording;

use super::error::ConsoleError;
use super::frame::Frame;
use super::person::LinkPage;
use super::visitor::{Visitor, path_of};
use super::{membership, rollout};
use crate::pages::render;
use askama::Template;
use axum::response::Response;
use cluster::{FileInSecret, VisitorsCluster};
use kube::api::PostParams;
use portcullis_api::bundle::HELD_BACK;
use portcullis_api::people::{InvitationRequest, ReportedEvent};
use portcullis_api::{Secret, kinds, names};
use portcullis_identity::accounts::admin::{AccountFile, Admin, NewAccount};
use portcullis_identity::cluster::Action;
use portcullis_identity::{Right, Settings, people};
use portcullis_pki::token::random_text;
use portcullis_providers::htpasswd::{PasswordFile, bcrypt_hash};
use portcullis_store::Records;
use portcullis_store::bindings::Binding;
use serde_json::Value;
use wording::{explain, explain_request};

#[derive(Template)]
#[template(path = "console/invite.html")]
struct Invite<'a> {
    frame: &'a Frame,
    providers: Vec<&'a str>,
}

/// The rights to the password file and to the role are checked by the cluster, when the form is sent.
pub(super) async fn is_offered(visitor: &Visitor<'_>) -> Result<bool, ConsoleError> {
    let write_records = Action { verb: "create", group: kinds::RECORD.group, resource: kinds::RECORD.plural, name: "" };
    Ok(visitor.caller.may(Right::Invite("")).await? && visitor.may(write_records).await?)
}

async fn require_right(visitor: &Visitor<'_>) -> Result<(), ConsoleError> {
    if is_offered(visitor).await? {
        return Ok(());
    }
    Err(ConsoleError::Forbidden(
        "inviting someone needs the rights of `portcullis user add` and the verb invite on users, and groups from a \
         grant do not count for this"
            .to_owned(),
    ))
}

pub(super) async fn show(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, ConsoleError> {
    require_right(visitor).await?;
    let cluster = VisitorsCluster::of(visitor).await?;
    Ok(render(&Invite { frame, providers: cluster.files.iter().map(AccountFile::provider).collect() }))
}

pub(super) async fn submit(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, ConsoleError> {
    require_right(visitor).await?;
    if visitor.request.settings().bundle.has_old_replicas() {
        return Err(ConsoleError::Conflict(HELD_BACK.to_owned()));
    }
    let (form, clock) = (&visitor.request.form, &visitor.request.context.core.clock);
    let name = form.text("user").trim();
    PasswordFile::check_name(name).map_err(|rule| ConsoleError::Invalid(format!("the name {rule}")))?;
    let cluster = VisitorsCluster::of(visitor).await?;
    let (client, file) = (cluster.client.clone(), chosen_file(&cluster.files, form.text("provider"))?);
    let admin = Admin::new(cluster, Records::in_cluster(&client, clock), clock.clone());

    // Nothing is written until the name, the groups and the role have all been found good.
    let account = NewAccount::new(&admin, &file, name).await.map_err(explain)?;
    let target = account.choose_user(false).await.map_err(explain)?;
    let user = target.name.as_str();
    let groups = plan_groups(visitor).await?;
    let binding = plan_binding(visitor, &client, &file.identity_name(name), user).await?;
    let hash = hash_of_unknown_password().await?;
    let old_fingerprint = file.fingerprint_in_force(name).await.map_err(explain)?;
    account.write(&target, &hash, old_fingerprint).await.map_err(explain)?;

    // The account exists now, so a later failure is shown beside what succeeded.
    let mut page = LinkPage { frame, user, link: None, done: Vec::new(), failures: Vec::new() };
    let mut detail = format!("invited, at provider {}", file.provider());
    for (group, exists) in &groups {
        let joined = if *exists {
            membership::add(visitor, group, user).await
        } else {
            membership::create(visitor, group, &[user]).await
        };
        match joined {
            Ok(done) => page.done.push(done),
            Err(error) => page.failures.push(format!("They were not added to {group}: {error}.")),
        }
    }
    if let Some(binding) = binding {
        match bind(&client, &binding, &PostParams::default()).await {
            Ok(()) => {
                page.done.push(format!("Gave {user} {}.", binding.describe_role()));
                detail = format!("{detail}, with {}", binding.describe_role());
            }
            Err(error) => page.failures.push(format!("They did not get {}: {error}.", binding.describe_role())),
        }
    }
    page.failures.extend(visitor.report(ReportedEvent::UserAdded, user, &detail).await);
    let wanted = InvitationRequest {
        reset_password: true,
        provider: file.provider().to_owned(),
        fingerprint: PasswordFile::fingerprint_of(hash.expose()),
        valid_seconds: 0,
    };
    match people::invite(&visitor.caller, user, &wanted).await {
        Ok(link) => page.link = Some(link),
        Err(refusal) => page.failures.push(format!("No link was made: {refusal}. Make one on their page.")),
    }
    if !comes_into_force(visitor, file.provider(), name, &hash).await {
        page.failures
            .push("The link will work only once the account is in force; Health says why it is not yet.".to_owned());
    }
    Ok(render(&page))
}

/// Waits until this replica has the account's line. The others get it at the same time.
async fn comes_into_force(visitor: &Visitor<'_>, provider: &str, account: &str, hash: &Secret) -> bool {
    let has_line =
        |settings: &Settings| Some(settings.provider(provider)?.upstream.password_file()?.has_hash(account, hash));
    rollout::await_settings(visitor, |settings| has_line(settings) == Some(true)).await
}

fn chosen_file(files: &[FileInSecret], provider: &str) -> Result<FileInSecret, ConsoleError> {
    let file = files.iter().find(|file| file.provider() == provider);
    file.cloned().ok_or_else(|| ConsoleError::invalid("choose a provider of type HTPasswd"))
}

/// Returns each group with whether it exists. One that does not is made, as `user add` makes it.
async fn plan_groups(visitor: &Visitor<'_>) -> Result<Vec<(String, bool)>, ConsoleError> {
    let mut groups = Vec::new();
    for group in membership::names_in(visitor, visitor.request.form.text("groups"), &[]).await? {
        let exists = membership::find(visitor, &group).await?.is_some();
        let (verb, name) = if exists { ("update", group.as_str()) } else { ("create", "") };
        if !membership::may(visitor, verb, name).await? {
            return Err(ConsoleError::Forbidden(format!("you may not {verb} Group {group}")));
        }
        groups.push((group, exists));
    }
    Ok(groups)
}

/// Returns the binding to create, after a dry run has shown that the visitor can create it.
async fn plan_binding(
    visitor: &Visitor<'_>,
    client: &kube::Client,
    identity: &str,
    user: &str,
) -> Result<Option<Binding>, ConsoleError> {
    let form = &visitor.request.form;
    let (role, namespace) = (form.text("role").trim(), form.text("namespace").trim());
    match (role, namespace) {
        ("", "") => return Ok(None),
        ("", _) => return Err(ConsoleError::invalid("a namespace needs a role")),
        (_, "") => {}
        _ => names::dns_subdomain(namespace).map_err(|rule| ConsoleError::Invalid(format!("the namespace {rule}")))?,
    }
    names::path_segment(role).map_err(|rule| ConsoleError::Invalid(format!("the role {rule}")))?;
    if visitor.get::<Value>(&path_of(&kinds::CLUSTER_ROLE.path(""), role)).await?.is_null() {
        let usual = "the usual ones are view, edit, admin and cluster-admin";
        return Err(ConsoleError::Invalid(format!("there is no ClusterRole {role}; {usual}")));
    }
    let binding = Binding::for_account(identity, user, role, namespace);
    bind(client, &binding, &PostParams { dry_run: true, ..PostParams::default() }).await?;
    Ok(Some(binding))
}

async fn bind(client: &kube::Client, binding: &Binding, params: &PostParams) -> Result<(), ConsoleError> {
    if binding.create_or_join(client, params).await.map_err(explain_request)? {
        return Ok(());
    }
    let (kind, name) = (binding.kind.kind, binding.name());
    Err(ConsoleError::Conflict(format!("{kind} {name} exists, and says something else; delete it first")))
}

/// The account's line needs a hash, and no password may match it until the person has chosen theirs.
async fn hash_of_unknown_password() -> Result<Secret, ConsoleError> {
    let hash = tokio::task::spawn_blocking(|| bcrypt_hash(&random_text().ok()?.into()).ok()).await;
    hash.ok().flatten().ok_or_else(|| ConsoleError::Unavailable("no random password could be made".to_owned()))
}
