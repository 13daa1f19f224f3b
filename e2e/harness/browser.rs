//! Real Chromium. Screenshots are left in `target/tmp/screenshots`.

use super::eventually;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fantoccini::actions::{InputSource, KeyAction, KeyActions};
use fantoccini::elements::Element;
use fantoccini::key::Key;
use fantoccini::wd::WebDriverCompatibleCommand;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use tempfile::TempDir;
use url::Url;

const MAX_TAB_STOPS: usize = 100;

pub struct Browser {
    pub client: Client,
    look: &'static str,
    _driver: Driver,
}

struct Driver(Child, TempDir);

impl Drop for Driver {
    fn drop(&mut self) {
        kill_process_group(Pid::from_child(&self.0), Signal::KILL).ok();
        self.0.wait().ok();
    }
}

/// A command of chromedriver for which fantoccini has no method: its path within the session, and its body.
#[derive(Debug)]
struct Extension(String, Value);

impl WebDriverCompatibleCommand for Extension {
    fn endpoint(&self, base: &Url, session: Option<&str>) -> Result<Url, url::ParseError> {
        base.join(&format!("session/{}/{}", session.unwrap(), self.0))
    }

    fn method_and_body(&self, _: &Url) -> (reqwest::Method, Option<String>) {
        (reqwest::Method::POST, Some(self.1.to_string()))
    }
}

impl Browser {
    pub async fn desktop() -> Self {
        Self::start("desktop", "--window-size=1100,1040", json!({})).await
    }

    /// The narrowest screen in use, in the dark theme.
    pub async fn phone() -> Self {
        let screen = json!({"deviceMetrics": {"width": 320, "height": 640, "pixelRatio": 2}});
        let dark_theme = "--blink-settings=preferredColorScheme=0";
        let browser = Self::start("phone", dark_theme, json!({"mobileEmulation": screen})).await;
        let is_dark = "return matchMedia('(prefers-color-scheme: dark)').matches";
        assert_eq!(browser.client.execute(is_dark, vec![]).await.unwrap(), true);
        browser
    }

    async fn start(look: &'static str, flag: &str, mut options: Value) -> Self {
        let home = tempfile::tempdir().unwrap();
        let log = fs::File::create(home.path().join("log")).unwrap();
        let child = Command::new("chromedriver")
            .arg("--port=0")
            .env("TMPDIR", home.path())
            .stdout(log)
            .process_group(0)
            .spawn();
        let driver = Driver(child.expect("chromedriver is missing; `cargo xtask test` installs it"), home);
        let port = || {
            fs::read_to_string(driver.1.path().join("log"))
                .ok()?
                .split_once("successfully on port ")?
                .1
                .split_once('.')?
                .0
                .parse::<u16>()
                .ok()
        };
        eventually("chromedriver starts", async || port().is_some()).await;

        let only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost";
        // This build of Chromium has no windows or menus of its own, and starts much faster.
        options["binary"] = json!("/usr/bin/chromium-headless-shell");
        options["args"] = json!([
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--no-proxy-server",
            only_loopback,
            flag
        ]);
        let capabilities =
            json!({"acceptInsecureCerts": true, "goog:chromeOptions": options}).as_object().unwrap().clone();
        let client = ClientBuilder::new(HttpConnector::new())
            .capabilities(capabilities)
            .connect(&format!("http://127.0.0.1:{}", port().unwrap()))
            .await;
        Self { client: client.unwrap(), look, _driver: driver }
    }

    pub async fn text(&self, selector: &str) -> String {
        self.element(selector).await.text().await.unwrap()
    }

    pub async fn click(&self, selector: &str) {
        self.element(selector).await.click().await.unwrap();
    }

    pub async fn has(&self, selector: &str) -> bool {
        !self.client.find_all(Locator::Css(selector)).await.unwrap().is_empty()
    }

    pub async fn property(&self, selector: &str, name: &str) -> String {
        self.element(selector).await.prop(name).await.unwrap().unwrap()
    }

    #[track_caller]
    pub fn shows(&self, selector: &str, words: &str) -> impl Future<Output = ()> {
        let caller = std::panic::Location::caller();
        async move {
            let page = self.text("main").await;
            assert!(self.has(selector).await, "{caller}: there is no {selector} in:\n{page}");
            assert!(self.text(selector).await.contains(words), "{caller}: {selector} lacks {words:?} in:\n{page}");
        }
    }

    /// Runs `steps`, and waits for the page that they lead to.
    pub async fn leave_by(&self, steps: impl Future<Output = ()>) {
        self.client.execute("window.isLeft = true", vec![]).await.unwrap();
        steps.await;
        let has_arrived = "return !window.isLeft && document.readyState === 'complete'";
        eventually("the next page loads", async || {
            self.client.execute(has_arrived, vec![]).await.is_ok_and(|it| it == true)
        })
        .await;
    }

    pub async fn follow(&self, selector: &str) {
        self.leave_by(self.click(selector)).await;
    }

    /// Unfolds the form at `form` if it is folded, and replaces the text in these fields.
    pub async fn fill_in(&self, form: &str, fields: &[(&str, &str)]) {
        if self.has(&format!("{form}:not([open]) > summary")).await {
            self.click(&format!("{form} > summary")).await;
        }
        for (name, text) in fields {
            let field = self.element(&format!("{form} [name={name}]")).await;
            field.clear().await.unwrap();
            field.send_keys(text).await.unwrap();
        }
    }

    pub async fn submit(&self, form: &str, fields: &[(&str, &str)]) {
        self.fill_in(form, fields).await;
        self.follow(&format!("{form} button")).await;
    }

    /// Presses keys, wherever the focus is.
    pub async fn press(&self, keys: &str) {
        let mut actions = KeyActions::new("keyboard".to_owned());
        for value in keys.chars() {
            actions = actions.then(KeyAction::Down { value }).then(KeyAction::Up { value });
        }
        self.client.perform_actions(actions).await.unwrap();
    }

    /// Presses Tab until `selector` has the focus, and the focus can be seen.
    pub async fn tab_to(&self, selector: &str) {
        let is_focused = "const focused = document.activeElement;
            return focused.matches(arguments[0]) && getComputedStyle(focused).outlineStyle !== 'none'";
        for _ in 0..MAX_TAB_STOPS {
            if self.client.execute(is_focused, vec![selector.into()]).await.unwrap() == true {
                return;
            }
            self.press(&Key::Tab).await;
        }
        panic!("the keyboard does not reach {selector}");
    }

    /// Gives the browser Chromium's virtual authenticator, which keeps passkeys. Returns its ID.
    pub async fn add_authenticator(&self) -> String {
        let options = json!({
            "protocol": "ctap2",
            "transport": "internal",
            "hasResidentKey": true,
            "hasUserVerification": true,
            "isUserVerified": true,
        });
        let id = self.client.issue_cmd(Extension("webauthn/authenticator".to_owned(), options)).await.unwrap();
        id.as_str().unwrap().to_owned()
    }

    /// Sets whether the person succeeds in unlocking the authenticator.
    pub async fn set_user_verified(&self, authenticator: &str, is_verified: bool) {
        let path = format!("webauthn/authenticator/{authenticator}/uv");
        self.client.issue_cmd(Extension(path, json!({"isUserVerified": is_verified}))).await.unwrap();
    }

    async fn element(&self, selector: &str) -> Element {
        match self.client.wait().for_element(Locator::Css(selector)).await {
            Ok(element) => element,
            Err(error) => panic!("{selector}: {error} in\n{}", self.client.source().await.unwrap_or_default()),
        }
    }

    /// Types into whatever has the focus, once `first` has it.
    pub async fn keys(&self, first: &str, text: &str) {
        let focused = async || {
            self.client.execute("return document.activeElement.matches(arguments[0])", vec![first.into()]).await
        };
        eventually(&format!("{first} has the focus"), async || focused().await.is_ok_and(|matches| matches == true))
            .await;
        self.client.active_element().await.unwrap().send_keys(text).await.unwrap();
    }

    pub async fn log_in(&self, user: &str, password: &str) {
        self.keys("#inputUsername", &format!("{user}{}{password}{}", Key::Tab, Key::Enter)).await;
    }

    /// Checks what every page must get right, and returns the path of a screenshot of all of it.
    pub async fn inspect(&self, name: &str) -> PathBuf {
        let checks = "return {
            styled: getComputedStyle(document.querySelector('main')).borderRadius !== '0px',
            fits: document.documentElement.scrollWidth <= Math.min(screen.width, innerWidth) || screen.width > 320,
            labelled: [...document.querySelectorAll('input:not([type=hidden], [hidden]), textarea, select')].every(input => input.labels.length),
            touchable: [...document.querySelectorAll('button, .button, summary')]
                .every(button => button.offsetHeight >= 44 || !button.checkVisibility()),
            inert: !document.querySelector('script:not([src=\"/assets/passkey.js\"]), main b'),
        }";
        let results = self.client.execute(checks, vec![]).await.unwrap();
        assert!(results.as_object().unwrap().values().all(|passed| passed == true), "{name}: {results}");
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("screenshots");
        fs::create_dir_all(&folder).unwrap();
        let whole_page = "const page = document.documentElement;
            return {x: 0, y: 0, width: page.clientWidth, height: Math.min(page.scrollHeight, 2400), scale: 1}";
        let params =
            json!({"captureBeyondViewport": true, "clip": self.client.execute(whole_page, vec![]).await.unwrap()});
        let command =
            Extension("goog/cdp/execute".to_owned(), json!({"cmd": "Page.captureScreenshot", "params": params}));
        let picture = self.client.issue_cmd(command).await.unwrap();
        let path = folder.join(format!("{name}-{}.png", self.look));
        fs::write(&path, STANDARD.decode(picture["data"].as_str().unwrap()).unwrap()).unwrap();
        path
    }

    pub async fn arrival_at(&self, prefix: &str) -> String {
        eventually(prefix, async || self.client.current_url().await.is_ok_and(|url| url.as_str().starts_with(prefix)))
            .await;
        self.client.current_url().await.unwrap().into()
    }
}
