//! One person, and what an admin can do about them.

use super::error::ConsoleError;
use super::frame::Frame;
use super::visitor::Visitor;
use super::{access, membership, notice};
use crate::pages::render;
use askama::Template;
use axum::response::Response;
use futures::future::try_join_all;
use portcullis_api::history::LoginEntry;
use portcullis_api::people::{InvitationLink, InvitationRequest, Person, PersonChanged, PersonDetails};
use portcullis_identity::{Right, people};

/// Someone from a directory can be in a thousand Groups, and each would cost a question to the cluster.
const MAX_GROUPS_ASKED_ABOUT: usize = 20;

#[derive(Template)]
#[template(path = "console/person.html")]
struct PersonPage<'a> {
    frame: &'a Frame,
    person: Person,
    sessions: usize,
    logins: Vec<LoginEntry>,
    /// The visitor may take the person out of these.
    editable_groups: Vec<String>,
    /// The providers that keep a password for them in a file.
    password_files: Vec<String>,
    may: Offered,
}

struct Offered {
    disable: bool,
    enable: bool,
    revoke: bool,
    reset_factors: bool,
    reset_password: bool,
    invite_to_enrol: bool,
    add_to_group: bool,
    grant: bool,
}

impl Offered {
    fn any_on_account(&self) -> bool {
        self.disable || self.enable || self.revoke || self.reset_factors || self.reset_password || self.invite_to_enrol
    }
}

/// This is the only time that the link is shown.
#[derive(Template)]
#[template(path = "console/link.html")]
pub(super) struct LinkPage<'a> {
    pub frame: &'a Frame,
    pub user: &'a str,
    pub link: Option<InvitationLink>,
    /// What was done beside making the link.
    pub done: Vec<String>,
    pub failures: Vec<String>,
}

pub(super) async fn show(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, ConsoleError> {
    let PersonDetails { mut person, sessions, recent_logins } =
        people::show(&visitor.caller, visitor.request.query.text("name")).await?;
    // Only this list has their requests, and says what the visitor may do with each grant.
    let grants = portcullis_identity::access::list(&visitor.caller).await?.grants;
    for grant in grants.into_iter().filter(|grant| grant.user == person.name && !access::is_over(grant)) {
        person.grants.retain(|active| active.id != grant.id);
        person.grants.push(grant);
    }
    let may = offered(visitor, &person).await?;
    let editable_groups =
        if may.add_to_group { person.groups.clone() } else { editable_among(visitor, &person.groups).await? };
    let has_file = |name: &&String| {
        visitor.request.settings().provider(name).is_some_and(|provider| provider.upstream.password_file().is_some())
    };
    let password_files = person.providers.iter().filter(has_file).cloned().collect();
    Ok(render(&PersonPage { frame, person, sessions, logins: recent_logins, editable_groups, password_files, may }))
}

async fn offered(visitor: &Visitor<'_>, person: &Person) -> Result<Offered, ConsoleError> {
    let (caller, name) = (&visitor.caller, person.name.as_str());
    let (disable, enable, revoke, reset_factors, invite) = tokio::try_join!(
        caller.may(Right::Disable(name)),
        caller.may(Right::Enable(name)),
        caller.may(Right::Revoke(name)),
        caller.may(Right::ResetMfa(name)),
        caller.may(Right::Invite(name)),
    )?;
    let (add_to_group, grant) = tokio::try_join!(membership::may(visitor, "update", ""), access::may_grant(visitor))?;
    let (is_disabled, is_visitor) = (person.suspension.is_some(), name == caller.name());
    Ok(Offered {
        disable: disable && !is_disabled && !is_visitor,
        enable: enable && is_disabled,
        revoke: revoke && !is_disabled,
        reset_factors: reset_factors && !is_visitor && !person.factors.is_empty(),
        reset_password: invite && !is_visitor && !is_disabled && person.has_password,
        invite_to_enrol: invite && !is_visitor && !is_disabled && person.factors.is_empty(),
        add_to_group,
        grant: grant && !is_disabled && !is_visitor,
    })
}

async fn editable_among(visitor: &Visitor<'_>, groups: &[String]) -> Result<Vec<String>, ConsoleError> {
    let mut questions = Vec::new();
    for group in groups.iter().take(MAX_GROUPS_ASKED_ABOUT) {
        questions.push(membership::may(visitor, "update", group));
    }
    let answers = try_join_all(questions).await?;
    Ok(groups.iter().zip(answers).filter(|(_, may)| *may).map(|(group, _)| group.clone()).collect())
}

pub(super) async fn submit(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, ConsoleError> {
    let (caller, form) = (&visitor.caller, &visitor.request.form);
    let (name, reason) = (visitor.request.query.text("name"), form.text("reason"));
    let link_page = |link, done| render(&LinkPage { frame, user: name, link: Some(link), done, failures: Vec::new() });
    let done = match form.text("intent") {
        "disable" => {
            people::disable(caller, name, reason).await?;
            format!("Disabled {name}, and ended their sessions.")
        }
        "enable" => {
            people::enable(caller, name, reason).await?;
            format!("Enabled {name}. They can log in again.")
        }
        "revoke" => {
            people::revoke(caller, name, reason).await?;
            format!("Ended every session of {name}.")
        }
        "reset-mfa" => {
            let PersonChanged { link, .. } = people::reset_mfa(caller, name, reason).await?;
            let done = format!("Removed the second factors of {name}, and ended their sessions.");
            match link {
                Some(link) => return Ok(link_page(link, vec![done])),
                None => done,
            }
        }
        intent @ ("reset-password" | "enrol") => {
            let provider = form.text("provider").to_owned();
            let wanted =
                InvitationRequest { reset_password: intent == "reset-password", provider, ..Default::default() };
            return Ok(link_page(people::invite(caller, name, &wanted).await?, Vec::new()));
        }
        "add-to-group" => membership::add(visitor, form.text("group").trim(), name).await?,
        "remove-from-group" => membership::remove(visitor, form.text("item"), name).await?,
        _ => return access::submit(visitor, frame).await,
    };
    Ok(notice::send_to(visitor.request, &frame.address, &done))
}
