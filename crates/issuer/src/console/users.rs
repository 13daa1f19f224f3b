//! The list of people, from every provider.

use super::error::ConsoleError;
use super::frame::Frame;
use super::invite;
use super::paging::{PAGE_SIZE, Pager};
use super::visitor::Visitor;
use crate::pages::render;
use askama::Template;
use axum::response::Response;
use portcullis_api::people::{PeoplePage, PeopleQuery, Person};
use portcullis_identity::people;

#[derive(Template)]
#[template(path = "console/users.html")]
struct Users<'a> {
    frame: &'a Frame,
    search: &'a str,
    people: Vec<Person>,
    total: usize,
    pager: Pager,
    may_invite: bool,
}

pub(super) async fn show(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, ConsoleError> {
    let query = &visitor.request.query;
    let (search, after) = (query.text("search"), query.text("after"));
    let wanted = PeopleQuery { search: search.into(), after: after.into(), limit: PAGE_SIZE, with_bindings: false };
    let PeoplePage { people, total, next } = people::list(&visitor.caller, &wanted).await?;
    let pager = Pager::by_cursor(query, "after", next);
    Ok(render(&Users { frame, search, people, total, pager, may_invite: invite::is_offered(visitor).await? }))
}
