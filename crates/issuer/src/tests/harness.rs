//! An issuer on each replica of a [`World`], and a client that talks to them.

use crate::{Issuer, router};
use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::ConnectInfo;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, Method, header};
use portcullis_api::Kind;
use portcullis_api::bundle::Bundle;
use portcullis_identity::testing::providers::{PROXY_CERTIFICATE, PROXY_USER_HEADER};
use portcullis_identity::testing::{AuditLog, ISSUER, World, bundle, settings};
use portcullis_pki::certificate::{Authority, Subject};
use portcullis_replica::{BundleSource, Certificates, ClusterClient, Params, Peer, Replica, Status};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use tower::ServiceExt;

pub const CALLBACK: &str = "https://app.example/callback";
/// Every client that [`Site::add_client`] makes has this secret, unless it is given another.
pub const SECRET: &str = "app-secret";
/// Add this to a query in order to ask for a session.
pub const OFFLINE: &str = "&scope=user:full+offline_access";
pub const CODE_FOR_APP: &str = "/oauth/authorize?client_id=app&response_type=code";

pub struct Site {
    world: World,
    issuers: [Arc<Issuer>; 2],
    pub routers: [Router; 2],
}

impl Deref for Site {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl DerefMut for Site {
    fn deref_mut(&mut self) -> &mut World {
        &mut self.world
    }
}

impl Site {
    /// Beside what [`World::new`] has, there is the client `app`.
    pub async fn new() -> Self {
        Self::of(World::new().await).await
    }

    pub async fn of(world: World) -> Self {
        let issuers = world.replicas.each_ref().map(|replica| {
            let no_cluster = tower::service_fn(async |_| Err::<http::Response<Body>, _>("these tests have no cluster"));
            let client = kube::Client::new(no_cluster, "");
            let cluster = ClusterClient::new(client.clone(), BundleSource { client, namespace: String::new() });
            let replica = Arc::new(Replica::new(replica.core.clone(), Arc::new(cluster)));
            Arc::new(Issuer::new(replica, Box::new(|_| Box::pin(async { Err(Status::unavailable("no cluster")) }))))
        });
        let routers = issuers.clone().map(|issuer| router(issuer, Router::new()));
        let site = Self { world, issuers, routers };
        site.add_client("app", json!({})).await;
        site
    }

    /// Only the console's kubeconfig needs these.
    pub fn give_certificates(&self) {
        let now = self.replicas[0].core.clock.now();
        let authority = Authority::load(&Authority::generate("test", now).unwrap()).unwrap();
        let serving = authority.issue(Subject::Server(&["login.example".to_owned()].into()), now).unwrap();
        let bundle = Bundle { serving_certificate: serving.certificate, serving_key: serving.key.into(), ..bundle() };
        self.issuers[0].replica.set_certificates(Certificates::new(&settings(bundle)).unwrap());
    }

    pub async fn add_client(&self, name: &str, fields: Value) {
        let mut client =
            json!({"metadata": {"name": name}, "secret": SECRET, "redirectURIs": [CALLBACK], "grantMethod": "auto"});
        json_patch::merge(&mut client, &fields);
        self.create(Kind::OAuthClient, client).await;
    }

    /// Changes a stored object by a merge patch.
    pub async fn patch(&self, kind: Kind, name: &str, patch: Value) {
        let mut object = json!(self.get(kind, name).await.unwrap());
        json_patch::merge(&mut object, &patch);
        self.records.update(portcullis_api::Object::decode(kind, object).unwrap()).await.unwrap();
        self.settle().await;
    }

    /// A new client of the first replica, with no cookies.
    pub fn agent(&self) -> Agent {
        self.agent_at(0)
    }

    pub fn agent_at(&self, replica: usize) -> Agent {
        Agent {
            router: self.routers[replica].clone(),
            audit: self.audit.clone(),
            address: [192, 0, 2, 1],
            headers: HeaderMap::new(),
            certificate: None,
            cookies: BTreeMap::new(),
        }
    }

    /// Sends a name and its usual password to `/oauth/authorize`. `query` starts with `client_id`.
    pub async fn authorize(&self, user: &str, query: &str) -> Answer {
        self.agent().with_password(user, &format!("{user}-password")).get(&format!("/oauth/authorize?{query}")).await
    }

    /// A code for `app`. `more` continues the query.
    pub async fn code(&self, user: &str, more: &str) -> String {
        self.authorize(user, &format!("client_id=app&response_type=code{more}")).await.parameter("code")
    }

    /// The answer to a whole code flow for `app`.
    pub async fn tokens(&self, user: &str, more: &str) -> Tokens {
        self.agent().exchange(&self.code(user, more).await).await.tokens()
    }

    /// Logs in as `account` at the pages of the provider `idp`, and returns the answer of our callback.
    pub async fn return_from(&self, browser: &mut Agent, idp: &str, account: &str, more: &str) -> Answer {
        let state = browser.get(&format!("{CODE_FOR_APP}&idp={idp}{more}")).await.parameter("state");
        browser.get(&format!("/oauth2callback/{idp}?state={state}&code={account}")).await
    }

    /// The same, and on to the tokens.
    pub async fn tokens_from(&self, idp: &str, account: &str, more: &str) -> Tokens {
        let mut browser = self.agent();
        let returned = self.return_from(&mut browser, idp, account, more).await;
        let code = browser.get(returned.location()).await.parameter("code");
        self.agent().exchange(&code).await.tokens()
    }

    /// The name of the token's user, or why the token is refused.
    pub async fn user_of(&self, tokens: &Tokens) -> Result<String, portcullis_identity::InvalidToken> {
        self.review(&tokens.access).await.map(|user| user.username)
    }
}

/// A browser or a program. It keeps cookies, and follows no redirect.
#[derive(Clone)]
pub struct Agent {
    router: Router,
    audit: Arc<AuditLog>,
    pub address: [u8; 4],
    pub headers: HeaderMap,
    pub certificate: Option<&'static [u8]>,
    pub cookies: BTreeMap<String, String>,
}

impl Agent {
    pub fn with_header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.insert(name, value.parse().unwrap());
        self
    }

    pub fn with_password(self, user: &str, password: &str) -> Self {
        self.with_header("authorization", &format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
    }

    pub fn through_front_proxy(self, user: &str) -> Self {
        Self { certificate: Some(PROXY_CERTIFICATE), ..self.with_header(PROXY_USER_HEADER, user) }
    }

    pub async fn get(&mut self, target: &str) -> Answer {
        self.send(Method::GET, target, String::new()).await
    }

    pub async fn post(&mut self, target: &str, form: &[(&str, &str)]) -> Answer {
        let form = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        self.send(Method::POST, target, form).await
    }

    /// Posts a form as one of our pages would, with the CSRF token from the cookie.
    pub async fn submit(&mut self, target: &str, form: &[(&str, &str)]) -> Answer {
        let csrf = self.cookies["csrf"].clone();
        self.post(target, &[form, &[("csrf", &csrf)]].concat()).await
    }

    /// Follows `authorize_url` to the login form, and submits that.
    pub async fn fill_in_form(&mut self, authorize_url: &str, user: &str, password: &str) -> Answer {
        let to_form = self.get(authorize_url).await;
        self.get(to_form.location()).await.expect(200);
        let then = to_form.parameter("then");
        self.submit(to_form.location(), &[("username", user), ("password", password), ("then", &then)]).await
    }

    /// Logs in by the form with the usual password, and returns the answer of `/oauth/authorize` that follows.
    pub async fn log_in(&mut self, authorize_url: &str, user: &str) -> Answer {
        let accepted = self.fill_in_form(authorize_url, user, &format!("{user}-password")).await;
        self.get(accepted.location()).await
    }

    /// Posts a form with the credentials of `client`.
    pub async fn post_as(&mut self, client: &str, target: &str, form: &[(&str, &str)]) -> Answer {
        self.post(target, &[form, &[("client_id", client), ("client_secret", SECRET)]].concat()).await
    }

    pub async fn exchange(&mut self, code: &str) -> Answer {
        self.post_as("app", "/oauth/token", &[("grant_type", "authorization_code"), ("code", code)]).await
    }

    pub async fn refresh(&mut self, tokens: &Tokens) -> Answer {
        self.post_as("app", "/oauth/token", &[("grant_type", "refresh_token"), ("refresh_token", &tokens.refresh)])
            .await
    }

    async fn send(&mut self, method: Method, target: &str, form: String) -> Answer {
        let cookies: Vec<String> = self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let mut request = http::Request::builder()
            .method(method)
            .uri(target.trim_start_matches(ISSUER))
            .header(header::HOST, ISSUER.trim_start_matches("https://"))
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(header::COOKIE, cookies.join("; "))
            .extension(ConnectInfo(SocketAddr::from((self.address, 40_000))))
            .extension(Arc::new(Peer::new(self.certificate.into_iter().map(Into::into).collect())))
            .body(Body::from(form))
            .unwrap();
        request.headers_mut().extend(self.headers.clone());

        let lines_before = self.audit.written();
        let (parts, body) = self.router.clone().oneshot(request).await.unwrap().into_parts();
        for line in parts.headers.get_all(header::SET_COOKIE) {
            let cookie = cookie::Cookie::parse(line.to_str().unwrap()).unwrap();
            self.cookies.insert(cookie.name().to_owned(), cookie.value().to_owned());
        }
        self.cookies.retain(|_, value| !value.is_empty());
        let text = String::from_utf8(to_bytes(body, usize::MAX).await.unwrap().into()).unwrap();
        let answer = Answer { status: parts.status.as_u16(), headers: parts.headers, text };

        // This holds for every request of every test. A 401 only asks for a password, and a device is only told to wait.
        let is_refusal = answer.status >= 400 && answer.status != 401 && !answer.text.contains("not been approved yet");
        assert!(!is_refusal || self.audit.written() > lines_before, "a refusal was not audited: {answer:?}");
        answer
    }
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tokens {
    pub access: String,
    /// This is empty unless a session was asked for.
    pub refresh: String,
    pub expires_in: i64,
    pub id_token: Option<String>,
}

impl Answer {
    /// Asserts the status, and returns the body if it is JSON.
    #[track_caller]
    pub fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{self:?}");
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    /// Asserts an OAuth error whose description has `words`.
    #[track_caller]
    pub fn expect_error(&self, status: u16, code: &str, words: &str) {
        let body = self.expect(status);
        assert_eq!(body["error"], code, "{body}");
        assert!(body["error_description"].as_str().unwrap().contains(words), "{body}");
    }

    #[track_caller]
    pub fn tokens(&self) -> Tokens {
        let body = self.expect(200);
        Tokens {
            access: body["access_token"].as_str().unwrap().to_owned(),
            refresh: body["refresh_token"].as_str().unwrap_or_default().to_owned(),
            expires_in: body["expires_in"].as_i64().unwrap(),
            id_token: body["id_token"].as_str().map(str::to_owned),
        }
    }

    #[track_caller]
    pub fn location(&self) -> &str {
        self.expect(302);
        self.headers[header::LOCATION].to_str().unwrap()
    }

    /// A parameter in the query or the fragment of the redirect.
    #[track_caller]
    pub fn parameter(&self, name: &str) -> String {
        let (_, encoded) = self.location().split_once(['?', '#']).unwrap();
        Params::parse(encoded).get(name).unwrap_or_else(|| panic!("there is no {name} in {self:?}")).to_owned()
    }
}
