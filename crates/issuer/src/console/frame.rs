//! What every page of the console has around it.

use super::page::{LOGIN_PATH, Page};
use super::times;
use crate::pages::render;
use askama::Template;
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use portcullis_identity::{Error, Refusal};
use portcullis_replica::Params;

/// A page about an outage or about health reloads itself every five seconds.
pub(super) const RELOAD_HEADER: [(&str, &str); 1] = [("refresh", "5")];

pub(super) struct Frame {
    pub page: Page,
    /// The page's forms are posted here.
    pub address: String,
    /// RBAC lets the visitor see these.
    pub menu: Vec<Page>,
    pub user: String,
    pub csrf: String,
    pub login_is_down: bool,
    /// Seconds since the epoch.
    pub now: i64,
    /// What the visitor's last form has done.
    pub notice: Option<String>,
    pub refused: Option<RefusedForm>,
}

pub(super) struct RefusedForm {
    pub why: String,
    pub fields: Params,
    /// Logging in again would help.
    pub needs_fresh_proof: bool,
}

impl Frame {
    pub fn is_current(&self, entry: &Page) -> bool {
        self.page.section() == *entry
    }

    /// Where a page has several forms with one intent, `item` says which of them is meant.
    pub fn was_refused(&self, intent: &str, item: &str) -> bool {
        self.refused
            .as_ref()
            .is_some_and(|form| form.fields.text("intent") == intent && form.fields.text("item") == item)
    }

    /// What the visitor typed into a field of a refused form, or else `initial`.
    pub fn value<'a>(&'a self, intent: &str, item: &str, field: &str, initial: &'a str) -> &'a str {
        match &self.refused {
            Some(form) if self.was_refused(intent, item) => form.fields.text(field),
            _ => initial,
        }
    }

    /// The same for a checkbox, of a form that is the only one with its intent.
    pub fn is_ticked(&self, intent: &str, field: &str, initial: bool) -> bool {
        match &self.refused {
            Some(form) if self.was_refused(intent, "") => form.fields.has(field),
            _ => initial,
        }
    }

    pub fn link_to_user(&self, name: &str) -> Option<String> {
        self.link(Page::Person, name)
    }

    pub fn link_to_group(&self, name: &str) -> Option<String> {
        self.link(Page::Group, name)
    }

    /// Built-in users and groups have no page.
    fn link(&self, page: Page, name: &str) -> Option<String> {
        let is_built_in = name.starts_with("system:") || name.starts_with("kube:");
        (self.menu.contains(&page.section()) && !is_built_in).then(|| page.address(name))
    }

    pub fn link_to_history(&self, user: &str) -> Option<String> {
        let query = Params::default().with("user", user).encode();
        self.menu.contains(&Page::Audit).then(|| format!("{}?{query}", Page::Audit.path()))
    }

    pub fn link_to_login(&self) -> String {
        format!("{}?{}", LOGIN_PATH, Params::default().with("then", &self.address).encode())
    }

    pub fn relative(&self, time: &Timestamp) -> String {
        times::relative(time.as_second() - self.now)
    }

    pub fn exact(&self, time: &Timestamp) -> String {
        time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
    }
}

impl RefusedForm {
    pub fn new(refusal: &Refusal, fields: &Params) -> Self {
        let needs_fresh_proof = matches!(refusal.error(), Error::StaleProof);
        Self { why: refusal.to_string(), fields: fields.clone(), needs_fresh_proof }
    }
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
