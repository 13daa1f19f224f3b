//! Membership of a group for a time: asking for it, deciding, granting and ending it.

use super::error::ConsoleError;
use super::frame::Frame;
use super::notice;
use super::paging::{Pager, search_in};
use super::times::parse_duration;
use super::visitor::Visitor;
use crate::pages::render;
use askama::Template;
use axum::response::Response;
use http::Method;
use portcullis_api::access_grant::GrantPhase;
use portcullis_api::duration::format_seconds;
use portcullis_api::people::{Grant, GrantList, NewGrant, Requestable};
use portcullis_identity::{Right, access};
use serde_json::{Value, json};

#[derive(Template)]
#[template(path = "console/access.html")]
struct Access<'a> {
    frame: &'a Frame,
    search: &'a str,
    to_decide: Vec<Grant>,
    others: Vec<Grant>,
    pager: Pager,
    requestable: Vec<Requestable>,
    may_grant: bool,
}

pub(super) async fn show(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, ConsoleError> {
    let query = &visitor.request.query;
    let GrantList { grants, requestable } = access::list(&visitor.caller).await?;
    let (to_decide, mut others): (Vec<_>, Vec<_>) = grants.into_iter().partition(|grant| grant.may_decide);
    let matches = search_in(query);
    others.retain(|grant| [&grant.id, &grant.user, &grant.group, &grant.reason].into_iter().any(|text| matches(text)));
    others.sort_by_key(is_over);
    let (others, pager) = Pager::cut(others, query);
    let may_grant = may_grant(visitor).await?;
    Ok(render(&Access { frame, search: query.text("search"), to_decide, others, pager, requestable, may_grant }))
}

pub(super) fn is_over(grant: &Grant) -> bool {
    !matches!(grant.state, GrantPhase::Pending | GrantPhase::Active)
}

/// Whether there is any group that the visitor may grant.
pub(super) async fn may_grant(visitor: &Visitor<'_>) -> Result<bool, ConsoleError> {
    if visitor.caller.may(Right::GiveGroup("")).await? {
        return Ok(true);
    }
    // A role may name single Groups, and only the visitor's rules tell which.
    let path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews";
    let review: Value = visitor.send(Method::POST, path, Some(json!({"spec": {"namespace": "default"}}))).await?;
    for group in groups_named_in(&review) {
        if visitor.caller.may(Right::GiveGroup(group)).await? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn groups_named_in(review: &Value) -> Vec<&str> {
    fn list<'a>(value: &'a Value, pointer: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
        value.pointer(pointer).and_then(Value::as_array).into_iter().flatten()
    }
    let covers = |rule, field, wanted| list(rule, field).any(|item| item == wanted || item == "*");
    list(review, "/status/resourceRules")
        .filter(|rule| covers(rule, "/resources", "groups") && covers(rule, "/verbs", "update"))
        .flat_map(|rule| list(rule, "/resourceNames").filter_map(Value::as_str))
        .collect()
}

/// Other pages that list grants have these forms too.
pub(super) async fn submit(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, ConsoleError> {
    let (caller, form) = (&visitor.caller, &visitor.request.form);
    let (id, reason) = (form.text("item"), form.text("reason"));
    let grant = match (form.text("intent"), form.text("user").trim()) {
        ("request", _) => create(visitor, "").await?,
        // The identity core takes a grant to nobody for a request.
        ("grant", "") => return Err(ConsoleError::invalid("say whom the grant is for")),
        ("grant", user) => create(visitor, user).await?,
        ("approve", _) => access::approve(caller, id).await?,
        ("deny", _) => access::deny(caller, id, reason).await?,
        ("end", _) => access::end(caller, id, reason).await?,
        _ => return Err(ConsoleError::unknown_intent()),
    };
    Ok(notice::send_to(visitor.request, &frame.address, &describe(&grant)))
}

async fn create(visitor: &Visitor<'_>, user: &str) -> Result<Grant, ConsoleError> {
    let form = &visitor.request.form;
    let wanted = NewGrant {
        user: user.to_owned(),
        group: form.text("group").trim().to_owned(),
        seconds: parse_duration(form.text("for"))?,
        reason: form.text("reason").to_owned(),
    };
    Ok(access::create(&visitor.caller, &wanted).await?)
}

fn describe(Grant { user, group, seconds, state, needs_factor, .. }: &Grant) -> String {
    let length = format_seconds(*seconds);
    match state {
        GrantPhase::Pending => format!("You have asked for {group} for {length}. The time starts when it is approved."),
        GrantPhase::Active if *needs_factor => {
            format!("Granted {group} to {user} for {length}. They cannot log in until they have a second factor.")
        }
        GrantPhase::Active => format!("Granted {group} to {user} for {length}."),
        GrantPhase::Denied => format!("Denied {group} to {user}."),
        GrantPhase::Ended | GrantPhase::Expired => format!("Ended {user}'s grant or request for {group}."),
    }
}
