//! The cluster that these tests share, and the ways to log in to it.

use super::directory::BIND_PASSWORD;
use super::peer::{CA, authority, client_pair};
use crate::harness::*;
use portcullis_pki::certificate::KeyedCertificate;
use portcullis_pki::{Trust, outbound};
use reqwest::{Client, Method};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;
use tokio::sync::{Mutex, MutexGuard};
use url::Url;

/// Secret `client-secret` holds it. It needs escaping in a form.
pub const CLIENT_SECRET: &str = "client+secret/5K";
const CALLBACK: &str = "http://127.0.0.1/callback";
const CLIENT: &str = "portcullis-cli";

/// Its thread never ends, so the cluster lasts exactly as long as this process.
static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let (started, cluster) = mpsc::channel();
    std::thread::spawn(move || {
        started.send(Cluster::with_accounts("providers", &[])).unwrap();
        loop {
            std::thread::park();
        }
    });
    cluster.recv().expect("the providers' cluster did not start")
});
/// Holds whether the objects that every test names exist.
static TURN: Mutex<bool> = Mutex::const_new(false);

/// The cluster, for one test at a time: it has only one `OAuth/cluster`.
pub struct Stage {
    is_furnished: MutexGuard<'static, bool>,
}

/// A login that renews.
pub struct Session {
    pub user: String,
    /// `system:authenticated:oauth` is left out.
    pub groups: Vec<String>,
    pub token: String,
    refresh_token: String,
}

impl Deref for Stage {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &CLUSTER
    }
}

impl Answer {
    /// Asserts the status, and that the body holds `text`.
    #[track_caller]
    pub fn says(&self, status: u16, text: &str) {
        assert!(self.status == status && self.text.contains(text), "wanted {status} with {text:?} in {self:#?}");
    }

    #[track_caller]
    pub fn asks_again(&self) {
        assert_eq!((self.status, self.header("www-authenticate")), (401, r#"Basic realm="openshift""#), "{self:#?}");
    }
}

impl Stage {
    /// Returns once the last test's providers are gone, so that none outlives the options that hold its address.
    pub async fn take() -> Self {
        let mut stage = Self { is_furnished: TURN.lock().await };
        if !*stage.is_furnished {
            let pair = client_pair(&CA, "portcullis");
            stage.config_map("provider-ca", json!({"ca.crt": CA.certificate, "ca-bundle.crt": CA.certificate})).await;
            stage.config_map("other-ca", json!({"ca.crt": authority("other").certificate})).await;
            stage.secret("client-secret", json!({"clientSecret": CLIENT_SECRET})).await;
            stage.secret("client-pair", json!({"tls.crt": pair.certificate, "tls.key": pair.key})).await;
            *stage.is_furnished = true;
        }
        stage.list("").await;
        stage
    }

    async fn apply(&self, path: &str, yaml: String) {
        let request = self.admin(Method::PATCH, &format!("{path}?fieldManager=test&force=true&fieldValidation=Strict"));
        let answer = request.header("content-type", "application/apply-patch+yaml").body(yaml).answer().await;
        assert!(matches!(answer.status, 200 | 201), "{answer:#?}");
    }

    pub async fn secret(&self, name: &str, data: Value) {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data});
        self.apply(&format!("/api/v1/namespaces/openshift-config/secrets/{name}"), secret.to_string()).await;
    }

    pub async fn config_map(&self, name: &str, data: Value) {
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data});
        self.apply(&format!("/api/v1/namespaces/openshift-config/configmaps/{name}"), map.to_string()).await;
    }

    /// Sets `OAuth/cluster` to these providers, in YAML, and then `htpasswd`.
    pub async fn list(&self, providers: &str) {
        let head =
            "apiVersion: config.openshift.io/v1\nkind: OAuth\nmetadata: {name: cluster}\nspec:\n  identityProviders:";
        let last = "  - {name: htpasswd, type: HTPasswd, htpasswd: {fileData: {name: htpasswd}}}";
        self.apply("/apis/config.openshift.io/v1/oauths/cluster", format!("{head}\n{providers}\n{last}\n")).await;
        // A browser gets a choice, unless there is only htpasswd.
        let status = if providers.is_empty() { 302 } else { 200 };
        let request = || self.anonymous().get(self.start_url(""));
        eventually("the providers are in force", async || request().answer().await.status == status).await;
    }

    pub async fn set_options(&self, options: Value) {
        let patch = json!([{"op": "add", "path": "/spec/providers", "value": options}]);
        let request = self.admin(Method::PATCH, INSTALLATION).header("content-type", "application/json-patch+json");
        request.body(patch.to_string()).answer().await.expect(200);
    }

    pub async fn configure(&self, providers: &str, options_by_name: Value) {
        self.configure_with(providers, json!({"byName": options_by_name})).await;
    }

    /// The operator sees the options first, so that no provider is ever in force without its own.
    pub async fn configure_with(&self, providers: &str, options: Value) {
        self.set_options(options.clone()).await;
        for name in options["byName"].as_object().into_iter().flat_map(|by_name| by_name.keys()) {
            self.blames(name, "OAuth cluster has no provider of that name").await;
        }
        self.list(providers).await;
    }

    pub async fn degraded(&self) -> String {
        self.condition("Degraded").await["message"].as_str().unwrap().to_owned()
    }

    /// Asserts that status comes to have a line that names the provider and its fault.
    pub async fn blames(&self, provider: &str, fault: &str) {
        let (name, mut backoff) = (format!("{provider:?}"), Backoff::for_seconds(PATIENCE));
        loop {
            let message = self.degraded().await;
            if message.lines().any(|line| line.contains(&name) && line.contains(fault)) {
                return;
            }
            assert!(backoff.pause().await, "{name} is not blamed for {fault:?}:\n{message}");
        }
    }

    pub async fn is_well(&self) {
        eventually("all is well", async || self.degraded().await == "All is well").await;
    }

    /// Asserts that `login` meets an outage, whose cause goes to the log and not to the caller.
    pub async fn fails_because(&self, cause: &str, login: impl Future<Output = Answer>) {
        let earlier = self.read("logs/server-0.log").len();
        let answer = login.await;
        assert!(answer.status == 503 && !answer.text.contains(cause), "{cause}: {answer:#?}");
        eventually(cause, async || self.read("logs/server-0.log").split_off(earlier).contains(cause)).await;
    }

    /// Trusts the cluster and the providers.
    pub fn visitor(&self, identity: Option<&KeyedCertificate>) -> Client {
        let trust = self.trust().and(&Trust::from_pem(&CA.certificate).unwrap());
        outbound::direct(&trust, identity, Duration::from_secs(PATIENCE)).unwrap()
    }

    /// Starts a login that is to renew. An empty `idp` leaves the provider open.
    pub fn start_url(&self, idp: &str) -> String {
        let choice = if idp.is_empty() { String::new() } else { format!("&idp={idp}") };
        let query = format!("client_id={CLIENT}&response_type=code&redirect_uri={CALLBACK}{choice}");
        format!("{}/oauth/authorize?{query}&scope=user:full+offline_access", self.text("issuer"))
    }

    pub async fn password(&self, idp: &str, name: &str, password: &str) -> Answer {
        let request = self.anonymous().get(self.start_url(idp));
        request.basic_auth(name, Some(password)).header("x-csrf-token", "1").answer().await
    }

    pub async fn browse(&self, idp: &str) -> Answer {
        self.browse_editing(idp, |_| ()).await
    }

    pub async fn browse_editing(&self, idp: &str, edit: impl Fn(&mut Url)) -> Answer {
        self.browse_with(idp, "", edit).await
    }

    /// Follows redirects as a browser does, up to the client's own address. `edit` may change each URL on the way.
    pub async fn browse_with(&self, idp: &str, cookie: &str, edit: impl Fn(&mut Url)) -> Answer {
        let (client, mut cookies) = (self.visitor(None), BTreeMap::from([("the provider's", cookie.to_owned())]));
        let mut url = Url::parse(&self.start_url(idp)).unwrap();
        for _ in 0..10 {
            edit(&mut url);
            assert!(matches!(url.host_str(), Some("127.0.0.1" | "0.0.0.0")), "{url}");
            let jar = Vec::from_iter(cookies.values().cloned()).join("; ");
            let answer = client.get(url.clone()).header("cookie", jar).answer().await;
            cookies.extend(["csrf", "ssn"].into_iter().filter_map(|name| Some((name, answer.cookie(name)?))));
            if answer.status != 302 || answer.location().starts_with(CALLBACK) {
                return answer;
            }
            url = url.join(answer.location()).unwrap();
        }
        panic!("the redirects do not end: {url}")
    }

    pub async fn session(&self, login: Answer) -> Session {
        let code = parameter(login.location(), "code").unwrap_or_else(|| panic!("{login:#?}"));
        let form = [("client_id", CLIENT), ("redirect_uri", CALLBACK), ("code", &code)];
        self.session_of(self.exchange(&form).answer().await).await
    }

    async fn session_of(&self, issued: Answer) -> Session {
        let (issued, text) = (issued.expect(200), |value: &Value| value.as_str().unwrap().to_owned());
        let token = text(&issued["access_token"]);
        let user = self.review(0, &token).await["user"].take();
        let groups = self.groups_of(&token).await;
        Session { user: text(&user["username"]), groups, token, refresh_token: text(&issued["refresh_token"]) }
    }

    /// Returns the groups in order, without `system:authenticated:oauth`.
    pub async fn groups_of(&self, token: &str) -> Vec<String> {
        let mut groups: Vec<String> =
            serde_json::from_value(self.review(0, token).await["user"]["groups"].take()).unwrap();
        groups.retain(|group| group != "system:authenticated:oauth");
        groups.sort();
        groups
    }

    /// Frees the groups' names for another provider.
    pub async fn delete_groups(&self, names: &[&str]) {
        for name in names {
            self.delete(&format!("{USER_API}/groups/{name}")).await.expect(200);
        }
        // Changes reach a replica in order, so one that knows this token has seen those groups go.
        assert_eq!(self.review(0, &self.token("user0").await).await["authenticated"], true);
    }

    pub async fn log_in(&self, idp: &str, name: &str) -> Session {
        self.session(self.password(idp, name, PASSWORD).await).await
    }

    pub async fn log_in_by_browser(&self, idp: &str) -> Session {
        self.session(self.browse(idp).await).await
    }

    pub async fn refresh(&self, session: &Session) -> Answer {
        let form = [("grant_type", "refresh_token"), ("client_id", CLIENT), ("refresh_token", &session.refresh_token)];
        self.post_form("/oauth/token", &form).await
    }

    pub async fn renewed(&self, session: &Session) -> Session {
        self.session_of(self.refresh(session).await).await
    }

    pub async fn ends_at_refresh(&self, session: &Session) {
        self.refresh(session).await.says(400, "no longer accepts the account");
        eventually("its token ends", async || self.review(0, &session.token).await["authenticated"] != true).await;
    }

    pub async fn user(&self, name: &str) -> Value {
        self.get(&format!("{USER_API}/users/{name}")).await.expect(200)
    }

    /// The User that an Identity is mapped to, and what it records of the account.
    pub async fn identity(&self, name: &str) -> (Value, Value) {
        let mut identity = self.get(&format!("{USER_API}/identities/{name}")).await.expect(200);
        (identity["user"]["name"].take(), identity["extra"].take())
    }

    /// Logs in with `oc`, and then runs `oc whoami`.
    pub fn oc_whoami(&self, name: &str) -> Outcome {
        let (shell, server) = (self.shell(), self.text("server"));
        let bundle = std::fs::read_to_string(self.text("ca")).unwrap() + &CA.certificate;
        std::fs::write(shell.home.path().join("ca.crt"), bundle).unwrap();
        shell.run(&format!("oc login {server} --certificate-authority=ca.crt -u {name} -p {PASSWORD} >&2 && oc whoami"))
    }

    pub fn leaks_no_secret(&self) {
        let logs = self.logs();
        for secret in [PASSWORD, BIND_PASSWORD, CLIENT_SECRET, "secret%2F5K"] {
            assert!(!logs.contains(secret), "{secret} is in a log");
        }
    }
}
