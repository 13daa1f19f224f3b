//! Real Chromium. Screenshots are left in `target/tmp/screenshots`.

use super::eventually;
use fantoccini::elements::Element;
use fantoccini::key::Key;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use tempfile::TempDir;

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

impl Browser {
    pub async fn desktop() -> Self {
        Self::start("desktop", "--window-size=1100,1040", json!({})).await
    }

    /// The narrowest screen in use, in the dark theme.
    pub async fn phone() -> Self {
        let screen = json!({"deviceMetrics": {"width": 320, "height": 640, "pixelRatio": 2}});
        Self::start("phone", "--force-dark-mode", json!({"mobileEmulation": screen})).await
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

        let only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";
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

    /// Checks what every page must get right, and takes a screenshot.
    pub async fn inspect(&self, name: &str) {
        let checks = "return {
            styled: getComputedStyle(document.querySelector('main')).borderRadius !== '0px',
            fits: document.documentElement.scrollWidth <= Math.min(screen.width, innerWidth) || screen.width > 320,
            labelled: [...document.querySelectorAll('input:not([type=hidden])')].every(input => input.labels.length),
            touchable: [...document.querySelectorAll('button, .button')].every(button => button.offsetHeight >= 44),
            inert: !document.querySelector('script, main b'),
        }";
        let results = self.client.execute(checks, vec![]).await.unwrap();
        assert!(results.as_object().unwrap().values().all(|passed| passed == true), "{name}: {results}");
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("screenshots");
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("{name}-{}.png", self.look)), self.client.screenshot().await.unwrap()).unwrap();
    }

    pub async fn arrival_at(&self, prefix: &str) -> String {
        eventually(prefix, async || self.client.current_url().await.is_ok_and(|url| url.as_str().starts_with(prefix)))
            .await;
        self.client.current_url().await.unwrap().into()
    }
}
