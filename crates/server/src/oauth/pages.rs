//! The issuer's pages. Templates escape every value, and no page has a script.

use askama::Template;
use axum::response::{Html, IntoResponse, Response};
use http::StatusCode;

pub(super) const STYLE: &str = include_str!("../../templates/style.css");
pub(super) const ICON: &str = include_str!("../../templates/icon.svg");

pub(crate) fn render(page: &impl Template) -> Response {
    page.render().map(Html).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR).into_response()
}

#[derive(Template)]
#[template(path = "login.html")]
pub(super) struct Login<'a> {
    pub provider: &'a str,
    pub action: &'a str,
    pub then: &'a str,
    pub csrf: &'a str,
    pub error: Option<&'a str>,
}

#[derive(Template)]
#[template(path = "chooser.html")]
pub(super) struct Chooser<'a> {
    /// Names and links.
    pub choices: Vec<(&'a str, String)>,
}

#[derive(Template)]
#[template(path = "consent.html")]
pub(super) struct Consent<'a> {
    pub action: &'a str,
    pub client: &'a str,
    pub user: &'a str,
    pub redirect_uri: &'a str,
    /// Scopes and what they mean.
    pub scopes: Vec<(&'a str, String)>,
    pub then: &'a str,
    pub csrf: &'a str,
}

#[derive(Template)]
#[template(path = "token_offer.html")]
pub(super) struct TokenOffer<'a> {
    pub code: &'a str,
    pub csrf: &'a str,
}

#[derive(Template)]
#[template(path = "token_display.html")]
pub(super) struct TokenDisplay<'a> {
    pub user: &'a str,
    pub token: &'a str,
    pub server: &'a str,
}

#[derive(Template)]
#[template(path = "device_code.html")]
pub(super) struct DeviceCode<'a> {
    pub error: Option<&'a str>,
}

#[derive(Template)]
#[template(path = "device_approval.html")]
pub(super) struct DeviceApproval<'a> {
    pub client: &'a str,
    pub user: &'a str,
    pub user_code: &'a str,
    pub scopes: Vec<String>,
    pub csrf: &'a str,
}

#[derive(Template)]
#[template(path = "device_done.html")]
pub(super) struct DeviceDone {
    pub is_approved: bool,
}

#[derive(Template)]
#[template(path = "logged_out.html")]
pub(super) struct LoggedOut;

#[derive(Template)]
#[template(path = "failure.html")]
pub(super) struct Failure<'a> {
    pub description: &'a str,
}
