//! The console's pages, and what every one of them has around it.

use crate::pages::render;
use askama::Template;
use axum::response::{IntoResponse, Response};
use portcullis_api::well_known::CONSOLE_PATH;

/// A page about an outage or about health reloads itself every five seconds.
pub(super) const RELOAD_HEADER: [(&str, &str); 1] = [("refresh", "5")];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Page {
    Home,
    Users,
    Providers,
    Health,
}

impl Page {
    pub const ALL: [Self; 4] = [Self::Home, Self::Users, Self::Providers, Self::Health];

    pub fn path(self) -> &'static str {
        match self {
            Self::Home => CONSOLE_PATH,
            Self::Users => "/console/users",
            Self::Providers => "/console/providers",
            Self::Health => "/console/health",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Home => "My access",
            Self::Users => "Users",
            Self::Providers => "Providers",
            Self::Health => "Health",
        }
    }
}

pub(super) struct Frame {
    pub page: Page,
    /// RBAC lets the visitor see these.
    pub pages: Vec<Page>,
    pub user: String,
    pub csrf: String,
    pub login_is_down: bool,
}

#[derive(Template)]
#[template(path = "console/down.html")]
struct Down<'a> {
    why: &'a str,
}

/// The status is 200, since the console itself works.
pub(super) fn login_is_down_page(why: &str) -> Response {
    (RELOAD_HEADER, render(&Down { why })).into_response()
}
