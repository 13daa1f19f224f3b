//! A login that is too large for one cookie. A browser drops such a cookie, and would be asked to log in for ever.

use super::harness::*;
use http::header;
use portcullis_identity::login::MAX_SESSION_COOKIE_BYTES;
use portcullis_identity::testing::providers::{FakeAccount, FakeProvider, Kind};
use portcullis_providers::MAX_RENEWAL_BYTES;

const MAX_NAME_BYTES: usize = 1024;
/// An Identity's name starts with its provider's.
const MAX_ID_BYTES: usize = MAX_NAME_BYTES - "sso:".len();

struct Setup {
    site: Site,
    provider: FakeProvider,
}

impl Setup {
    async fn new() -> Self {
        let mut site = Site::new().await;
        let provider = FakeProvider::new(Kind::Redirects);
        provider.state().refresh_token_bytes = MAX_RENEWAL_BYTES;
        site.set_fake_provider("sso", &provider).await;
        Self { site, provider }
    }

    /// Returns the answer of our callback.
    async fn log_in(&self, browser: &mut Agent, id: &str, user_name: &str) -> Answer {
        let account = FakeAccount { user_name: user_name.to_owned(), ..FakeAccount::default() };
        self.provider.state().accounts.insert(id.to_owned(), account);
        let answer = self.site.return_from(browser, "sso", &id.replace('"', "%22"), OFFLINE).await;
        assert!(answer.headers.get_all(header::SET_COOKIE).iter().all(|line| line.len() <= 4096));
        answer
    }

    async fn log_in_with_longest_names(&self, browser: &mut Agent) -> Answer {
        self.log_in(browser, &"i".repeat(MAX_ID_BYTES), &"n".repeat(MAX_NAME_BYTES)).await
    }
}

fn session_cookies(browser: &Agent) -> Vec<&str> {
    browser.cookies.keys().map(String::as_str).filter(|name| name.contains("ssn")).collect()
}

fn sealed_session(browser: &Agent) -> String {
    format!("{}{}", browser.cookies["ssn"].strip_suffix('.').unwrap(), browser.cookies["ssn2"])
}

#[tokio::test(start_paused = true)]
async fn the_longest_names_and_renewal_pass_in_two_cookies_that_are_cleared_together() {
    let setup = Setup::new().await;
    let mut browser = setup.site.agent().with_header("sec-fetch-mode", "navigate");
    let returned = setup.log_in_with_longest_names(&mut browser).await;
    assert_eq!(session_cookies(&browser), ["__Host-ssn", "__Host-ssn2"]);

    let code = browser.get(returned.location()).await.parameter("code");
    assert!(session_cookies(&browser).is_empty());
    let tokens = setup.site.agent().exchange(&code).await.tokens();
    assert_eq!(setup.site.user_of(&tokens).await.unwrap(), "n".repeat(MAX_NAME_BYTES));
}

#[tokio::test(start_paused = true)]
async fn a_part_that_is_missing_or_from_another_login_logs_nobody_in() {
    let setup = Setup::new().await;
    let mut browser = setup.site.agent();
    let mut other = setup.site.agent();
    let returned = setup.log_in_with_longest_names(&mut browser).await;
    setup.log_in_with_longest_names(&mut other).await;
    for name in ["ssn", "ssn2"] {
        let mut lacking = browser.clone();
        lacking.cookies.remove(name);
        let mut mixed = browser.clone();
        mixed.cookies.insert(name.to_owned(), other.cookies[name].clone());
        for mut spoiled in [lacking, mixed] {
            assert!(spoiled.get(returned.location()).await.location().starts_with("https://provider.example/"));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_session_in_one_cookie_opens_beside_a_leftover_part() {
    let setup = Setup::new().await;
    let mut browser = setup.site.agent();
    let returned = setup.log_in_with_longest_names(&mut browser).await;

    // A replica of release 0.1.0 puts any session in one cookie, and does not know of the second.
    let mut from_old_replica = browser.clone();
    from_old_replica.cookies.insert("ssn".to_owned(), sealed_session(&browser));
    assert!(!from_old_replica.get(returned.location()).await.parameter("code").is_empty());

    let mut next = setup.site.agent();
    next.cookies.insert("ssn2".to_owned(), browser.cookies["ssn2"].clone());
    setup.log_in(&mut next, "carol", "carol").await.expect(302);
    assert_eq!(session_cookies(&next), ["ssn"]);
}

#[tokio::test(start_paused = true)]
async fn a_login_that_two_cookies_cannot_hold_is_refused_with_its_cause() {
    let setup = Setup::new().await;
    // A quotation mark takes two bytes in a sealed value, so each one in the ID adds a byte.
    let log_in = async |initial: char, quotes: usize| {
        let id = format!("{initial}{}{}", "\"".repeat(quotes), "i".repeat(MAX_ID_BYTES - 1 - quotes));
        let user_name = format!("{initial}{}", "\"".repeat(MAX_NAME_BYTES - 1));
        let mut browser = setup.site.agent();
        let answer = setup.log_in(&mut browser, &id, &user_name).await;
        (browser, answer)
    };
    let (browser, _) = log_in('a', 0).await;
    let spare = MAX_SESSION_COOKIE_BYTES * 3 / 4 - sealed_session(&browser).len() * 3 / 4;

    let (mut browser, largest) = log_in('b', spare).await;
    assert_eq!(sealed_session(&browser).len(), MAX_SESSION_COOKIE_BYTES);
    assert!(!browser.get(largest.location()).await.parameter("code").is_empty());

    let (browser, refused) = log_in('c', spare + 1).await;
    refused.expect_error(403, "access_denied", "too long for a browser's cookies");
    assert!(session_cookies(&browser).is_empty());
    let line = setup.site.audit.take().pop().unwrap();
    assert_eq!([&line["event"], &line["decision"]], ["login", "deny"]);
    assert_eq!(line["detail"], "its cookies would take 8002 bytes, and 8000 fit");
}
