//! An authenticator app, played by oathtool, and the invitation page on which a person may set one up.

use crate::harness::{Answer, Cluster, now, run};
use std::process::Command;

const STEP_SECONDS: i64 = 30;

pub struct Authenticator {
    secret: String,
    last_step: i64,
}

impl Authenticator {
    pub fn new(secret: &str) -> Self {
        Self { secret: secret.to_owned(), last_step: 0 }
    }

    /// Each step's code works once, and the next step's is accepted early. So two codes need no wait, and a third would.
    pub fn next_code(&mut self) -> String {
        let current_step = now().as_second() / STEP_SECONDS;
        self.last_step = current_step.max(self.last_step + 1);
        assert!(self.last_step <= current_step + 1, "this code would not be valid yet");
        code_at(&self.secret, self.last_step * STEP_SECONDS)
    }
}

/// The code that an authenticator app shows `seconds` from now.
pub fn totp_code(secret: &str, seconds: i64) -> String {
    code_at(secret, now().as_second() + seconds)
}

fn code_at(secret: &str, unix_time: i64) -> String {
    let time = format!("--now=@{unix_time}");
    run(Command::new("oathtool").args(["--totp", "--base32", &time, secret]), "").ok()
}

/// Returns the text of the page's element with this ID.
pub fn text_of(page: &Answer, id: &str) -> String {
    let (_, rest) = page.text.split_once(&format!(r#"id="{id}">"#)).unwrap_or_else(|| panic!("no {id} in {page:#?}"));
    rest.split('<').next().unwrap().to_owned()
}

/// Opens an invitation and posts its form. Returns the answer, and the app if `with_factor` set one up.
pub async fn accept(
    cluster: &Cluster,
    link: &str,
    password: &str,
    with_factor: bool,
) -> (Answer, Option<Authenticator>) {
    let mut browser = cluster.jar();
    let page = browser.get(link).await;
    let mut form = vec![("csrf", page.field("csrf")), ("code", page.field("code"))];
    form.extend(["password", "password_again"].map(|field| (field, password.to_owned())));
    let mut app = with_factor.then(|| Authenticator::new(&text_of(&page, "totp-secret")));
    if let Some(app) = &mut app {
        form.extend([("totp_state", page.field("totp_state")), ("totp", app.next_code())]);
    }
    let form: Vec<(&str, &str)> = form.iter().map(|(name, value)| (*name, value.as_str())).collect();
    let answer = browser.post("/invitation", &form).await;
    cluster.catch_up().await;
    (answer, app)
}
