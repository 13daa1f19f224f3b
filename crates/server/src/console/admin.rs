//! Which pages RBAC lets a visitor see, and the page of users.

use super::visitor::{Trouble, Visitor};
use super::{Frame, Page};
use crate::net::params::Params;
use crate::oauth::render;
use askama::Template;
use axum::response::Response;
use futures::future::try_join_all;
use http::Method;
use portcullis_api::kinds;
use portcullis_api::user::User;
use portcullis_api::well_known::{CLUSTER, CLUSTER_OPERATOR, USER_API};
use serde::Deserialize;
use serde_json::{Value, json};

const USERS_PER_PAGE: &str = "100";

pub(super) async fn visible_pages(visitor: &Visitor<'_>) -> Result<Vec<Page>, Trouble> {
    let needs = [
        (Page::Users, "list", USER_API, "users", ""),
        (Page::Providers, "get", kinds::OAUTH.group, kinds::OAUTH.plural, CLUSTER),
        (Page::Health, "get", kinds::CLUSTER_OPERATOR.group, kinds::CLUSTER_OPERATOR.plural, CLUSTER_OPERATOR),
    ];
    let answers = try_join_all(needs.map(|(_, verb, group, resource, name)| {
        let question =
            json!({"spec": {"resourceAttributes": {"verb": verb, "group": group, "resource": resource, "name": name}}});
        visitor.send::<Value>(Method::POST, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", Some(question))
    }));
    let is_allowed = |answer: &Value| answer.pointer("/status/allowed") == Some(&Value::Bool(true));
    let allowed =
        needs.into_iter().zip(answers.await?).filter(|(_, answer)| is_allowed(answer)).map(|((page, ..), _)| page);
    Ok([Page::Home].into_iter().chain(allowed).collect())
}

#[derive(Template)]
#[template(path = "console/users.html")]
struct Users<'a> {
    frame: &'a Frame,
    users: Vec<User>,
    /// The query of the next page.
    more: Option<String>,
}

pub(super) async fn users(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, Trouble> {
    #[derive(Default, Deserialize)]
    struct List {
        metadata: Value,
        items: Vec<User>,
    }
    let query = Params::default().with("limit", USERS_PER_PAGE).with("continue", visitor.call.query.text("continue"));
    let list: List = visitor.get(&format!("/apis/{USER_API}/v1/users?{}", query.encode())).await?;
    let more = list
        .metadata
        .get("continue")
        .and_then(Value::as_str)
        .map(|next| Params::default().with("continue", next).encode());
    Ok(render(&Users { frame, users: list.items, more }))
}
