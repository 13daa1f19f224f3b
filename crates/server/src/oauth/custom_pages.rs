//! The admin's own login, chooser and error pages. Each gives `None` where the built-in page is to be shown.

use super::pages;
use axum::response::Response;
use http::HeaderMap;
use portcullis_api::template::Templates;

pub(crate) struct CustomPages;

impl CustomPages {
    pub fn new(_templates: &Templates) -> Self {
        Self
    }

    /// `reason` is the code behind the page's error, or empty.
    pub(super) fn login(&self, _page: &pages::Login<'_>, _reason: &str, _request: &HeaderMap) -> Option<Response> {
        None
    }

    pub(super) fn chooser(&self, _page: &pages::Chooser<'_>, _request: &HeaderMap) -> Option<Response> {
        None
    }

    pub(super) fn failure(&self, _page: &pages::Failure<'_>, _code: &str, _request: &HeaderMap) -> Option<Response> {
        None
    }
}
