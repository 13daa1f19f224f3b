//! The admin's own login, chooser and error pages. Each gives `None` where the built-in page is to be shown.

use crate::pages;
use axum::response::{Html, IntoResponse, Response};
use http::{HeaderMap, header};
use portcullis_api::bundle::Templates;
use portcullis_template::{Content, Fault, Language, LoginForm, Page, Template};
use std::sync::atomic::{AtomicBool, Ordering};

/// This allows the admin's inline style and scripts, and whatever they load over HTTPS.
const POLICY: &str = "default-src 'self' https: data:; style-src 'self' https: data: 'unsafe-inline'; \
    script-src 'self' https: 'unsafe-inline'; object-src 'none'; base-uri 'none'; frame-ancestors 'none'";

pub(crate) struct CustomPages {
    login: CustomPage,
    chooser: CustomPage,
    failure: CustomPage,
}

struct CustomPage {
    page: Page,
    template: Option<Result<Template, Fault>>,
    /// Anyone can ask for a page, so a fault is a warning only once for each configuration.
    has_warned: AtomicBool,
}

impl CustomPages {
    pub fn new(templates: &Templates) -> Self {
        Self {
            login: CustomPage::new(Page::Login, &templates.login),
            chooser: CustomPage::new(Page::Chooser, &templates.provider_selection),
            failure: CustomPage::new(Page::Error, &templates.error),
        }
    }

    /// `reason` is the code behind the page's error, or empty.
    pub(crate) fn login(&self, page: &pages::Login<'_>, reason: &str, request: &HeaderMap) -> Option<Response> {
        let &pages::Login { provider, action, then, csrf, error, .. } = page;
        let form = LoginForm { provider, action, then, csrf, error: error.unwrap_or_default(), reason };
        self.login.render(&Content::Login(form), request)
    }

    pub(crate) fn chooser(&self, page: &pages::Chooser<'_>, request: &HeaderMap) -> Option<Response> {
        self.chooser.render(&Content::Chooser(&page.choices), request)
    }

    pub(crate) fn failure(&self, page: &pages::Failure<'_>, code: &str, request: &HeaderMap) -> Option<Response> {
        self.failure.render(&Content::Error { description: page.description, code }, request)
    }
}

impl CustomPage {
    fn new(page: Page, source: &str) -> Self {
        Self { page, template: (!source.is_empty()).then(|| Template::parse(source)), has_warned: false.into() }
    }

    fn render(&self, content: &Content<'_>, request: &HeaderMap) -> Option<Response> {
        let template = self.template.as_ref()?.as_ref().map_err(Fault::clone);
        let languages = request.get(header::ACCEPT_LANGUAGE).and_then(|value| value.to_str().ok());
        let language = Language::preferred_by(languages.unwrap_or_default());
        let html = template.and_then(|template| template.render(content, language)).inspect_err(|fault| {
            if !self.has_warned.swap(true, Ordering::Relaxed) {
                tracing::warn!(page = self.page.field(), %fault, "a custom page failed, so the built-in one is shown");
            }
        });
        Some(([(header::CONTENT_SECURITY_POLICY, POLICY)], Html(html.ok()?)).into_response())
    }
}
