//! Who can do what: a table, and the same as a file for an auditor.

use super::error::ConsoleError;
use super::frame::Frame;
use super::paging::{Pager, search_in};
use super::times::parse_duration;
use super::visitor::Visitor;
use crate::pages::render;
use askama::Template;
use axum::Json;
use axum::response::{IntoResponse, Response};
use http::header;
use portcullis_api::duration::format_seconds;
use portcullis_api::people::ReviewedMember;
use portcullis_api::people::{AccessReview, EffectiveBinding, ReviewedPerson};
use portcullis_identity::people;
use portcullis_replica::Params;

#[derive(Template)]
#[template(path = "console/review.html")]
struct Review<'a> {
    frame: &'a Frame,
    search: &'a str,
    only_flagged: bool,
    dormant_after: String,
    /// Why the period that was typed is not used.
    fault: Option<String>,
    /// The query that the downloads share with this page.
    period: String,
    total: usize,
    dormant: usize,
    orphaned: usize,
    people: Vec<ReviewedPerson>,
    everyone: Vec<EffectiveBinding>,
    members: Vec<ReviewedMember>,
    pager: Pager,
}

pub(super) async fn show(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, ConsoleError> {
    let query = &visitor.request.query;
    let (seconds, fault) = match query.get("dormant").map(parse_duration).transpose() {
        Ok(seconds) => (seconds.unwrap_or(0), None),
        Err(error) if query.has("format") => return Err(error),
        Err(error) => (0, Some(error.to_string())),
    };
    let review = people::review(&visitor.caller, seconds, query.text("member")).await?;
    if let Some(format) = query.get("format") {
        return download(&review, format);
    }

    let AccessReview { people, everyone, members, dormant_after_seconds, .. } = review;
    let dormant = people.iter().filter(|reviewed| reviewed.dormant).count();
    let orphaned = people.iter().filter(|reviewed| reviewed.orphaned).count();
    let (total, only_flagged, matches) = (people.len(), query.has("flagged"), search_in(query));
    let is_wanted = |ReviewedPerson { person, dormant, orphaned, .. }: &ReviewedPerson| {
        let roles = person.bindings.iter().flatten().map(|binding| &binding.role);
        let mut texts = [&person.name, &person.full_name].into_iter().chain(&person.groups).chain(roles);
        (!only_flagged || *dormant || *orphaned) && texts.any(|text| matches(text))
    };
    let (people, pager) = Pager::cut(people.into_iter().filter(is_wanted).collect(), query);
    let in_force = format_seconds(dormant_after_seconds);
    Ok(render(&Review {
        frame,
        search: query.text("search"),
        only_flagged,
        period: Params::default().with("dormant", &in_force).with("member", query.text("member")).encode(),
        dormant_after: query.get("dormant").map_or(in_force, str::to_owned),
        fault,
        total,
        dormant,
        orphaned,
        people,
        everyone,
        members,
        pager,
    }))
}

fn download(review: &AccessReview, format: &str) -> Result<Response, ConsoleError> {
    let file = match format {
        "csv" => ([(header::CONTENT_TYPE, "text/csv; charset=utf-8")], people::to_csv(review)).into_response(),
        "json" => Json(review).into_response(),
        _ => return Err(ConsoleError::invalid("the format must be csv or json")),
    };
    let disposition = format!("attachment; filename=access-review-{}.{format}", review.time.strftime("%Y-%m-%d"));
    Ok(([(header::CONTENT_DISPOSITION, disposition)], file).into_response())
}
