//! One Group and its members.

use super::error::ConsoleError;
use super::frame::Frame;
use super::membership::{self, GROUPS};
use super::notice;
use super::page::Page;
use super::paging::{Pager, search_in};
use super::visitor::{Visitor, path_of};
use crate::pages::render;
use askama::Template;
use axum::response::Response;
use http::Method;
use portcullis_api::user::User;
use serde_json::Value;

const USERS: &str = "/apis/user.openshift.io/v1/users";

#[derive(Template)]
#[template(path = "console/group.html")]
struct GroupPage<'a> {
    frame: &'a Frame,
    name: &'a str,
    search: &'a str,
    providers: Vec<String>,
    needs_factor: bool,
    total: usize,
    members: Vec<String>,
    pager: Pager,
    may_update: bool,
    may_delete: bool,
}

pub(super) async fn show(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, ConsoleError> {
    let query = &visitor.request.query;
    let name = query.text("name");
    let (group, may_update, may_delete) = tokio::try_join!(
        membership::require(visitor, name),
        membership::may(visitor, "update", name),
        membership::may(visitor, "delete", name),
    )?;
    let matches = search_in(query);
    let mut members: Vec<String> = group.users.iter().filter(|member| matches(member)).cloned().collect();
    members.sort();
    let (members, pager) = Pager::cut(members, query);
    Ok(render(&GroupPage {
        frame,
        name,
        search: query.text("search"),
        providers: membership::providers_of(visitor, &group),
        needs_factor: visitor.request.settings().mfa().groups.contains(&group.metadata.name),
        total: group.users.len(),
        members,
        pager,
        may_update,
        may_delete,
    }))
}

pub(super) async fn submit(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, ConsoleError> {
    let request = visitor.request;
    let (name, form) = (request.query.text("name"), &request.form);
    let done = match form.text("intent") {
        "add-member" => add_member(visitor, name, form.text("user").trim()).await?,
        "remove-member" => membership::remove(visitor, name, form.text("item")).await?,
        "delete" => {
            membership::check_name(name)?;
            visitor.send::<Value>(Method::DELETE, &path_of(GROUPS, name), None).await?;
            return Ok(notice::send_to(request, Page::Groups.path(), &format!("Deleted {name}.")));
        }
        _ => return Err(ConsoleError::unknown_intent()),
    };
    Ok(notice::send_to(request, &frame.address, &done))
}

/// A Group may list someone before their first login, so a name without a User is accepted. It may be a slip, though.
async fn add_member(visitor: &Visitor<'_>, group: &str, user: &str) -> Result<String, ConsoleError> {
    let done = membership::add(visitor, group, user).await?;
    Ok(match visitor.get::<Option<User>>(&path_of(USERS, user)).await {
        Ok(None) => format!("{done} No User has that name yet; whoever first logs in with it will be a member."),
        _ => done,
    })
}
