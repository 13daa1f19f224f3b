//! The history of changes to accounts and access, and of recent logins.

use super::error::ConsoleError;
use super::frame::Frame;
use super::paging::{PAGE_SIZE, Pager};
use super::visitor::Visitor;
use crate::pages::render;
use askama::Template;
use axum::response::Response;
use portcullis_api::history::ChangeEntry;
use portcullis_api::people::{AuditPage, AuditQuery};
use portcullis_identity::history;

#[derive(Template)]
#[template(path = "console/audit.html")]
struct Audit<'a> {
    frame: &'a Frame,
    wanted: AuditQuery,
    events: Vec<ChangeEntry>,
    dropped: u64,
    pager: Pager,
}

pub(super) async fn show(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, ConsoleError> {
    let query = &visitor.request.query;
    let before = query.get("before").map(str::parse).transpose();
    let wanted = AuditQuery {
        user: query.text("user").trim().to_owned(),
        search: query.text("search").to_owned(),
        since: None,
        before: before.map_err(|_| ConsoleError::invalid("before must be a time such as 2030-01-31T12:00:00Z"))?,
        with_logins: query.has("logins"),
        limit: PAGE_SIZE,
    };
    let AuditPage { events, next, dropped } = history::query(&visitor.caller, &wanted).await?;
    let pager = Pager::by_cursor(query, "before", next.map(|time| time.to_string()));
    Ok(render(&Audit { frame, wanted, events, dropped, pager }))
}
