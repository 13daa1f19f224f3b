//! The list of Groups, and the form that creates one.

use super::error::ConsoleError;
use super::frame::Frame;
use super::membership::{self, GROUPS};
use super::notice;
use super::page::Page;
use super::paging::{Pager, search_in};
use super::visitor::Visitor;
use crate::pages::render;
use askama::Template;
use axum::response::Response;
use portcullis_api::user::Group;
use portcullis_replica::Params;
use serde::Deserialize;
use serde_json::Value;

/// The API cannot search, so all Groups are read. Their members are held for only this many at a time.
const GROUPS_PER_REQUEST: &str = "250";

struct Row {
    name: String,
    members: usize,
    providers: Vec<String>,
}

#[derive(Template)]
#[template(path = "console/groups.html")]
struct Groups<'a> {
    frame: &'a Frame,
    search: &'a str,
    groups: Vec<Row>,
    pager: Pager,
    may_create: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GroupList {
    metadata: Value,
    items: Vec<Group>,
}

pub(super) async fn show(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, ConsoleError> {
    let query = &visitor.request.query;
    let matches = search_in(query);
    let mut rows = Vec::new();
    let mut chunk = Params::default().with("limit", GROUPS_PER_REQUEST);
    loop {
        let list: GroupList = visitor.get(&format!("{GROUPS}?{}", chunk.encode())).await?;
        for group in list.items.into_iter().filter(|group| matches(&group.metadata.name)) {
            let providers = membership::providers_of(visitor, &group);
            rows.push(Row { name: group.metadata.name, members: group.users.len(), providers });
        }
        match list.metadata.get("continue").and_then(Value::as_str) {
            None | Some("") => break,
            Some(next) => chunk = chunk.with("continue", next),
        }
    }
    let (groups, pager) = Pager::cut(rows, query);
    let may_create = membership::may(visitor, "create", "").await?;
    Ok(render(&Groups { frame, search: query.text("search"), groups, pager, may_create }))
}

pub(super) async fn submit(visitor: &Visitor<'_>) -> Result<Response, ConsoleError> {
    let form = &visitor.request.form;
    if form.text("intent") != "create" {
        return Err(ConsoleError::unknown_intent());
    }
    let name = form.text("group").trim();
    let done = membership::create(visitor, name, &[]).await?;
    Ok(notice::send_to(visitor.request, &Page::Group.address(name), &done))
}
