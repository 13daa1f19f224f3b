//! A hub's members, or a member's hub, and the state of each link.

use super::error::ConsoleError;
use super::frame::Frame;
use super::visitor::Visitor;
use crate::pages::render;
use askama::Template;
use axum::response::Response;
use portcullis_api::clusters::{ClusterList, LinkState, MemberState};
use portcullis_identity::clusters;

#[derive(Template)]
#[template(path = "console/clusters.html")]
struct Clusters<'a> {
    frame: &'a Frame,
    list: ClusterList,
}

pub(super) async fn show(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, ConsoleError> {
    Ok(render(&Clusters { frame, list: clusters::list(&visitor.caller).await? }))
}
