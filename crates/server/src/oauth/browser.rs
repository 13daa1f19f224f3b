//! Cookies: the short session between a login and its authorization, the guard against forged forms, and the mark of a
//! browser that has logged in before.

use super::Call;
use super::authenticate::Person;
use super::problem::Problem;
use crate::login_provider::LoginProvider;
use axum::response::{AppendHeaders, IntoResponse, Response};
use cookie::time::Duration;
use cookie::{Cookie, CookieBuilder, SameSite};
use http::header;
use jiff::Timestamp;
use portcullis_api::Secret;
use portcullis_pki::seal::Purpose;
use portcullis_pki::token::{RANDOM_LENGTH, random_text};

const SESSION: &str = "ssn";
const CSRF: &str = "csrf";
const KNOWN: &str = "known";
const KNOWN_DAYS: i64 = 90;
const SESSION_SECONDS: i64 = 300;
const KUBEADMIN_SESSION_SECONDS: i64 = 3600;

fn set(cookie: &CookieBuilder<'_>, response: Response) -> Response {
    (AppendHeaders([(header::SET_COOKIE, cookie.to_string())]), response).into_response()
}

impl Call {
    /// Browsers let no other host set a `__Host-` cookie, so a sibling under the apps domain cannot plant a session.
    /// They always send `Sec-Fetch-Mode`. Scripts, which cannot be attacked that way, get OpenShift's plain names.
    fn cookie_name(&self, name: &str) -> String {
        if self.headers.contains_key("sec-fetch-mode") { format!("__Host-{name}") } else { name.to_owned() }
    }

    pub(crate) fn cookie(&self, name: &str) -> Option<String> {
        let (name, lines) = (self.cookie_name(name), self.headers.get_all(header::COOKIE).into_iter());
        let mut cookies =
            lines.flat_map(|line| Cookie::split_parse(String::from_utf8_lossy(line.as_bytes()))).flatten();
        cookies.find(|cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned())
    }

    fn new_cookie(&self, name: &str, value: &str) -> CookieBuilder<'static> {
        let cookie = Cookie::build((self.cookie_name(name), value.to_owned()));
        cookie.path("/").http_only(true).secure(true).same_site(SameSite::Lax)
    }

    pub(crate) fn with_cookie(&self, name: &str, value: &str, response: Response) -> Response {
        let cookie = self.new_cookie(name, value);
        set(&if value.is_empty() { cookie.removal() } else { cookie }, response)
    }

    /// It grants nothing but a queue of its own for that account.
    pub(super) fn mark_as_known(
        &self,
        provider: &LoginProvider,
        account: &str,
        response: Response,
    ) -> Result<Response, Problem> {
        let life = Duration::days(KNOWN_DAYS);
        let end = Timestamp::now().as_second() + life.whole_seconds();
        let sealed = self.settings.sealer.seal(Purpose::KnownBrowser, &(&provider.name, account), end)?;
        Ok(set(&self.new_cookie(KNOWN, &sealed).max_age(life), response))
    }

    /// The account at `provider` with which this browser last logged in.
    pub(super) fn known_account(&self, provider: &LoginProvider) -> Option<String> {
        let (at, account): (String, String) =
            self.settings.sealer.open(Purpose::KnownBrowser, &self.cookie(KNOWN)?, Timestamp::now())?;
        (at == provider.name).then_some(account)
    }

    pub(crate) fn end_session(&self, response: Response) -> Response {
        self.with_cookie(SESSION, "", response)
    }

    pub(super) fn session(&self) -> Option<Person> {
        self.settings.sealer.open(Purpose::Session, &self.cookie(SESSION)?, Timestamp::now())
    }

    pub(super) fn start_session(&self, person: &Person, response: Response) -> Result<Response, Problem> {
        let seconds = if person.is_kubeadmin() { KUBEADMIN_SESSION_SECONDS } else { SESSION_SECONDS };
        let sealed = self.settings.sealer.seal(Purpose::Session, person, Timestamp::now().as_second() + seconds)?;
        Ok(self.with_cookie(SESSION, &sealed, response))
    }

    /// An existing value is kept, for the sake of other tabs.
    pub(crate) fn csrf_value(&self) -> Result<String, Problem> {
        Ok(self.csrf_cookie().map_or_else(random_text, Ok)?)
    }

    pub(crate) fn with_csrf(&self, value: &str, response: Response) -> Response {
        self.with_cookie(CSRF, value, response)
    }

    /// A page with a form, given the value for its `csrf` field.
    pub(crate) fn form_page(&self, page: impl FnOnce(&str) -> Response) -> Result<Response, Problem> {
        let value = self.csrf_value()?;
        Ok(self.with_csrf(&value, page(&value)))
    }

    pub(crate) fn csrf_cookie(&self) -> Option<String> {
        let is_ours = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
        self.cookie(CSRF).filter(|value| value.len() == RANDOM_LENGTH && value.bytes().all(is_ours))
    }

    /// Whether the form came from one of our pages.
    pub(super) fn form_is_ours(&self) -> bool {
        let same_origin = self.headers.get(header::ORIGIN).is_none_or(|origin| {
            origin
                .as_bytes()
                .strip_prefix(b"https://")
                .is_some_and(|host| self.headers.get(header::HOST).is_some_and(|own| own == host))
        });
        // A front proxy serves our pages under a host of its own.
        (same_origin || self.vouched_for().is_some())
            && self.csrf_cookie().is_some_and(|value| Secret::from(value) == self.form.text("csrf").into())
    }

    pub(crate) fn require_our_form(&self) -> Result<(), Problem> {
        let refusal =
            || Problem::invalid_request("the form has expired or came from another site; go back and reload it");
        self.form_is_ours().then_some(()).ok_or_else(refusal)
    }
}
