//! The pages for those whom RBAC lets see users, providers and health.

use super::visitor::{Trouble, Visitor};
use super::{Frame, Page, RELOAD_SECONDS};
use crate::net::params::Params;
use crate::oauth::render;
use askama::Template;
use axum::response::{IntoResponse, Response};
use futures::future::try_join_all;
use http::Method;
use portcullis_api::config::{OAuthSpec, section};
use portcullis_api::kinds::{self, ApiKind};
use portcullis_api::meta::Condition;
use portcullis_api::status::{ClusterOperatorStatus, OperatorStatus};
use portcullis_api::user::User;
use portcullis_api::well_known::{CLUSTER, CLUSTER_OPERATOR, USER_API};
use portcullis_health::ChartNode;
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

struct ProviderRow {
    name: String,
    kind: String,
    mapping: String,
    state: &'static str,
    note: String,
}

#[derive(Template)]
#[template(path = "console/providers.html")]
struct Providers<'a> {
    frame: &'a Frame,
    providers: Vec<ProviderRow>,
}

async fn part_of<T: Default + serde::de::DeserializeOwned>(
    visitor: &Visitor<'_>,
    kind: ApiKind,
    name: &str,
    part: &str,
) -> Result<T, Trouble> {
    Ok(section(&visitor.get(&format!("{}/{name}", kind.path(""))).await?, part).unwrap_or_default())
}

pub(super) async fn providers(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, Trouble> {
    let spec: OAuthSpec = part_of(visitor, kinds::OAUTH, CLUSTER, "spec").await?;
    let providers = spec.identity_providers.into_iter().map(|config| {
        let (state, note) = match visitor.call.settings.provider(&config.name).map(|provider| provider.fault()) {
            None => ("degraded", "It is not in force. Health says why.".to_owned()),
            Some(Some(fault)) => ("degraded", fault),
            Some(None) => ("healthy", String::new()),
        };
        let mapping = if config.mapping_method.is_empty() { "claim".to_owned() } else { config.mapping_method };
        ProviderRow { name: config.name, kind: config.r#type, mapping, state, note }
    });
    Ok(render(&Providers { frame, providers: providers.collect() }))
}

#[derive(Template)]
#[template(path = "console/health.html")]
struct Health<'a> {
    frame: &'a Frame,
    root_cause: Option<&'a str>,
    is_available: bool,
    conditions: &'a [Condition],
    /// By depth. Empty for a visitor who may read only the summary.
    tiers: Vec<&'a [ChartNode]>,
}

pub(super) async fn health(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, Trouble> {
    let summary: ClusterOperatorStatus = part_of(visitor, kinds::CLUSTER_OPERATOR, CLUSTER_OPERATOR, "status").await?;
    let details = match part_of(visitor, kinds::OPERATOR, CLUSTER, "status").await {
        Err(Trouble::Forbidden(_)) => OperatorStatus::default(),
        other => other?,
    };
    let mut nodes = portcullis_health::chart(&details.conditions);
    nodes.sort_by_key(|node| node.depth);
    let page = Health {
        frame,
        root_cause: portcullis_health::headline(&summary.conditions),
        is_available: summary.is("Available"),
        conditions: &summary.conditions,
        tiers: nodes.chunk_by(|one, next| one.depth == next.depth).collect(),
    };
    Ok(([("refresh", RELOAD_SECONDS)], render(&page)).into_response())
}
