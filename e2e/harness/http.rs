//! Speaks HTTP to a cluster, as its clients do.

use super::{Cluster, PASSWORD, PATIENCE, START_PATIENCE, eventually, within};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use portcullis_pki::Trust;
use portcullis_pki::certificate::KeyedCertificate;
use portcullis_pki::outbound;
use reqwest::header::HeaderMap;
use reqwest::{Client, Method, RequestBuilder, Response};
use serde_json::{Value, json};
use std::time::Duration;
use url::Url;

pub const RECORDS: &str = "/apis/store.portcullis.dev/v1/records";
pub const USER_API: &str = "/apis/user.openshift.io/v1";
pub const OAUTH_API: &str = "/apis/oauth.openshift.io/v1";

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Answer {
    async fn to(request: RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send().await?;
        Ok(Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            text: response.text().await?,
        })
    }

    /// Asserts the status, and returns the body if it is JSON.
    #[track_caller]
    pub fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{self:#?}");
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn location(&self) -> &str {
        self.expect(302);
        self.header("location")
    }

    /// The `name=value` of a cookie that was set.
    pub fn cookie(&self, name: &str) -> Option<String> {
        let pairs =
            self.headers.get_all("set-cookie").iter().filter_map(|line| line.to_str().unwrap().split(';').next());
        pairs.into_iter().find(|pair| pair.starts_with(&format!("{name}="))).map(str::to_owned)
    }
}

pub trait Send {
    async fn answer(self) -> Answer;
    /// `None` if no whole answer came.
    async fn try_answer(self) -> Option<Answer>;
    async fn lines(self) -> Lines;
}

impl Send for RequestBuilder {
    async fn answer(self) -> Answer {
        Answer::to(self).await.unwrap()
    }

    async fn try_answer(self) -> Option<Answer> {
        Answer::to(self).await.ok()
    }

    async fn lines(self) -> Lines {
        Lines { response: self.send().await.unwrap().error_for_status().unwrap(), unread: String::new() }
    }
}

/// A streaming response.
pub struct Lines {
    response: Response,
    unread: String,
}

impl Lines {
    /// `None` once the stream has ended or been cut.
    pub async fn next(&mut self) -> Option<String> {
        while !self.unread.contains('\n') {
            let chunk =
                self.response.chunk().await.inspect_err(|error| assert!(!error.is_timeout(), "the stream stayed open"));
            self.unread.push_str(std::str::from_utf8(&chunk.ok()??).unwrap());
        }
        let (line, rest) = self.unread.split_once('\n').map(|(line, rest)| (line.to_owned(), rest.to_owned()))?;
        self.unread = rest;
        Some(line)
    }

    pub async fn event(&mut self) -> Value {
        serde_json::from_str(&self.next().await.expect("the watch ended")).unwrap()
    }
}

pub async fn is_ready(client: &Client, api_server: &str) -> bool {
    client.get(format!("{api_server}/readyz")).try_answer().await.is_some_and(|answer| answer.status == 200)
}

pub async fn await_ready(client: &Client, api_server: &str) {
    within(START_PATIENCE, &format!("{api_server} is ready"), async || is_ready(client, api_server).await).await;
}

/// A parameter in a URL's query or fragment.
pub fn parameter(url: &str, name: &str) -> Option<String> {
    let url = Url::parse("https://base.invalid/").unwrap().join(url).unwrap();
    let mut pairs = url.query_pairs().chain(url::form_urlencoded::parse(url.fragment().unwrap_or_default().as_bytes()));
    pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

pub fn object_name(token: &str) -> String {
    portcullis_pki::token::object_name(token).unwrap()
}

/// With the server of this kubeconfig, which is JSON with a client certificate inside.
pub fn client_from(kubeconfig: &std::path::Path, trust: &Trust) -> (Client, String) {
    let config: Value = serde_json::from_slice(&std::fs::read(kubeconfig).unwrap()).unwrap();
    let pem = |key: &str| {
        String::from_utf8(STANDARD.decode(config["users"][0]["user"][key].as_str().unwrap()).unwrap()).unwrap()
    };
    let identity = KeyedCertificate { certificate: pem("client-certificate-data"), key: pem("client-key-data") };
    let client = outbound::direct(trust, Some(&identity), Duration::from_secs(PATIENCE)).unwrap();
    (client, config["clusters"][0]["cluster"]["server"].as_str().unwrap().to_owned())
}

impl Cluster {
    pub fn trust(&self) -> Trust {
        Trust::from_pem(&std::fs::read_to_string(self.text("ca")).unwrap()).unwrap()
    }

    pub fn client_as(&self, identity: Option<&KeyedCertificate>) -> Client {
        outbound::direct(&self.trust(), identity, Duration::from_secs(PATIENCE)).unwrap()
    }

    pub fn anonymous(&self) -> Client {
        self.client_as(None)
    }

    /// The client and the server of a kubeconfig that `cluster.json` names.
    pub fn client_in(&self, field: &str) -> (Client, String) {
        client_from(self.text(field).as_ref(), &self.trust())
    }

    /// A request to kube-apiserver with the admin's certificate.
    pub fn admin(&self, method: Method, path: &str) -> RequestBuilder {
        let (client, server) = self.client_in("adminKubeconfig");
        client.request(method, format!("{server}{path}"))
    }

    pub async fn get(&self, path: &str) -> Answer {
        self.admin(Method::GET, path).answer().await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Answer {
        self.admin(Method::POST, path).json(body).answer().await
    }

    pub async fn patch(&self, path: &str, body: &Value) -> Answer {
        self.admin(Method::PATCH, path)
            .header("content-type", "application/merge-patch+json")
            .body(body.to_string())
            .answer()
            .await
    }

    pub async fn delete(&self, path: &str) -> Answer {
        self.admin(Method::DELETE, path).answer().await
    }

    /// The names in a list.
    pub async fn names(&self, path: &str) -> Vec<String> {
        let list = self.get(path).await.expect(200);
        list["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["metadata"]["name"].as_str().unwrap().to_owned())
            .collect()
    }

    pub fn at_gateway(&self, method: Method, path: &str, token: &str) -> RequestBuilder {
        self.anonymous().request(method, format!("{}{path}", self.text("server"))).bearer_auth(token)
    }

    /// The status with which the gateway answers a request that every user may make.
    pub async fn gateway_status(&self, token: &str) -> u16 {
        self.at_gateway(Method::GET, "/api", token).answer().await.status
    }

    /// Asks one replica, as kube-apiserver does.
    pub async fn review_at(&self, replica: usize, spec: &Value) -> Answer {
        let url = format!("{}{OAUTH_API}/tokenreviews", self.url_of(&format!("server-{replica}")));
        self.client_in("webhookKubeconfig").0.post(url).json(&json!({"spec": spec})).answer().await
    }

    pub async fn review(&self, replica: usize, token: &str) -> Value {
        self.review_at(replica, &json!({"token": token})).await.expect(201)["status"].clone()
    }

    pub fn authorize(&self, query: &str) -> RequestBuilder {
        self.anonymous().get(format!("{}/oauth/authorize?{query}", self.text("issuer")))
    }

    pub async fn authorize_as(&self, user: &str, query: &str) -> Answer {
        self.authorize(query).basic_auth(user, Some(PASSWORD)).header("x-csrf-token", "1").answer().await
    }

    pub fn exchange(&self, form: &[(&str, &str)]) -> RequestBuilder {
        self.anonymous()
            .post(format!("{}/oauth/token", self.text("issuer")))
            .form(&[&[("grant_type", "authorization_code")], form].concat())
    }

    /// An implicit login by the challenging client; `more` continues its query.
    pub async fn attempt(&self, user: &str, more: &str) -> Answer {
        self.authorize_as(user, &format!("client_id=openshift-challenging-client&response_type=token{more}")).await
    }

    /// The same at one replica's own listener.
    pub async fn attempt_at(&self, replica: usize, user: &str, password: &str) -> Answer {
        let query = "client_id=openshift-challenging-client&response_type=token";
        let request = self.anonymous().get(format!("{}/oauth/authorize?{query}", self.listener(replica, "issuer")));
        request.basic_auth(user, Some(password)).header("x-csrf-token", "1").answer().await
    }

    pub async fn token_with(&self, user: &str, more: &str) -> String {
        let answer = self.attempt(user, more).await;
        parameter(answer.location(), "access_token").unwrap_or_else(|| panic!("{answer:#?}"))
    }

    pub async fn token(&self, user: &str) -> String {
        self.token_with(user, "").await
    }

    /// Makes a token or a code for `user` through the API, and returns its secret.
    pub async fn plant(&self, resource: &str, user: &str, client: &str, fields: Value) -> String {
        self.token(user).await;
        let uid = self.get(&format!("{USER_API}/users/{user}")).await.expect(200)["metadata"]["uid"].clone();
        let secret = portcullis_pki::token::new_token().unwrap();
        let mut object = json!({"metadata": {"name": object_name(&secret)}, "clientName": client, "userName": user, "userUID": uid, "scopes": ["user:full"]});
        json_patch::merge(&mut object, &fields);
        self.post(&format!("{OAUTH_API}/{resource}"), &object).await.expect(201);
        secret
    }

    /// An `auto` client for `https://app.example/cb`, changed by `fields`, once both replicas know it.
    pub async fn add_client(&self, name: &str, fields: Value) {
        let mut client =
            json!({"metadata": {"name": name}, "grantMethod": "auto", "redirectURIs": ["https://app.example/cb"]});
        json_patch::merge(&mut client, &fields);
        self.post(&format!("{OAUTH_API}/oauthclients"), &client).await.expect(201);
        self.catch_up().await;
    }

    /// Returns once both replicas have seen every earlier write: changes reach a replica in order.
    pub async fn catch_up(&self) {
        let marker = self.token("user99").await;
        for replica in 0..2 {
            let info = self.anonymous().get(format!("{}/oauth/info", self.listener(replica, "issuer")));
            info.bearer_auth(&marker).answer().await.expect(200);
        }
    }

    pub async fn make_admin(&self, user: &str) {
        let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"});
        let binding = json!({"metadata": {"name": format!("admin-{user}")}, "roleRef": role, "subjects": [{"kind": "User", "name": user}]});
        self.post("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", &binding).await.expect(201);
        let token = self.token(user).await;
        for server in self.api_servers() {
            let request = || self.anonymous().get(format!("{server}/api/v1/namespaces")).bearer_auth(&token);
            eventually("the binding works", async || request().answer().await.status == 200).await;
        }
    }

    pub fn api_servers(&self) -> Vec<String> {
        let processes = self.info["processes"].as_array().unwrap().iter();
        let servers = processes.filter(|process| process["name"].as_str().unwrap().starts_with("apiserver-"));
        servers.map(|process| process["url"].as_str().unwrap().to_owned()).collect()
    }
}
