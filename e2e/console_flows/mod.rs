//! What admins and people do in the console, in Chromium. These tests change the settings of a cluster of their own.

mod admin;
mod factors;
mod passkeys;
mod refusals;

use crate::harness::*;
use serde_json::json;
use std::ops::Deref;
use std::sync::{LazyLock, mpsc};
use tokio::sync::{Mutex, MutexGuard, OnceCell};

const ADMIN: &str = "user0";
const NEW_PASSWORD: &str = "battery-staple-8R";
/// Pages must show this as text.
const MARKUP: &str = "<b>&\"x";

/// One test has the cluster at a time.
struct Site {
    cluster: &'static Cluster,
    /// Its host is `localhost`, because WebAuthn refuses an address.
    issuer: String,
    _turn: MutexGuard<'static, ()>,
}

impl Deref for Site {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        self.cluster
    }
}

/// Its thread never ends, so the cluster lasts exactly as long as this process.
static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let (started, cluster) = mpsc::channel();
    std::thread::spawn(move || {
        started.send(Cluster::with_accounts("console-flows", &[])).unwrap();
        loop {
            std::thread::park();
        }
    });
    cluster.recv().expect("the cluster did not start")
});

impl Site {
    async fn take() -> Self {
        static TURN: Mutex<()> = Mutex::const_new(());
        static PREPARED: OnceCell<()> = OnceCell::const_new();
        let (_turn, cluster) = (TURN.lock().await, &*CLUSTER);
        let issuer = cluster.text("issuer").replace("127.0.0.1", "localhost");
        let prepare = async || {
            cluster.make_admin(ADMIN).await;
            cluster.patch(INSTALLATION, &json!({"spec": {"issuer": issuer}})).await.expect(200);
            cluster.converge();
        };
        PREPARED.get_or_init(prepare).await;
        Self { cluster, issuer, _turn }
    }

    async fn open(&self, browser: &Browser, page: &str) {
        browser.client.goto(&format!("{}/console{page}", self.issuer)).await.unwrap();
    }

    /// Gives a password at the login form, on the way to `page`.
    async fn log_in(&self, browser: &Browser, page: &str, user: &str, password: &str) {
        self.open(browser, page).await;
        browser.leave_by(browser.log_in(user, password)).await;
    }

    /// A client without Chromium that is logged in to the console, and its CSRF token.
    async fn visitor(&self, user: &str) -> (Jar, String) {
        let mut jar = Jar::new(self.anonymous(), &self.issuer);
        let csrf = jar.log_in("/console", user).await.field("csrf");
        (jar, csrf)
    }

    async fn add_group(&self, name: &str, users: &[&str]) {
        self.post(&format!("{USER_API}/groups"), &json!({"metadata": {"name": name}, "users": users}))
            .await
            .expect(201);
    }
}

fn form(intent: &str) -> String {
    format!("[data-form={intent}]")
}
