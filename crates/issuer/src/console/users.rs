//! The page of users.

use super::error::ConsoleError;
use super::frame::Frame;
use super::visitor::Visitor;
use crate::pages::render;
use askama::Template;
use axum::response::Response;
use portcullis_api::user::User;
use portcullis_api::well_known::USER_API;
use portcullis_replica::Params;
use serde::Deserialize;
use serde_json::Value;

const USERS_PER_PAGE: &str = "100";

#[derive(Template)]
#[template(path = "console/users.html")]
struct Users<'a> {
    frame: &'a Frame,
    users: Vec<User>,
    /// The query of the next page.
    more: Option<String>,
}

pub(super) async fn show(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, ConsoleError> {
    #[derive(Default, Deserialize)]
    struct List {
        metadata: Value,
        items: Vec<User>,
    }
    let query =
        Params::default().with("limit", USERS_PER_PAGE).with("continue", visitor.request.query.text("continue"));
    let list: List = visitor.get(&format!("/apis/{USER_API}/v1/users?{}", query.encode())).await?;
    let more = list
        .metadata
        .get("continue")
        .and_then(Value::as_str)
        .map(|next| Params::default().with("continue", next).encode());
    Ok(render(&Users { frame, users: list.items, more }))
}
