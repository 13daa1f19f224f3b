//! A client that keeps cookies and fills in forms, for what needs no Chromium.

use super::{Answer, Cluster, PASSWORD, PATIENCE, Send, parameter};
use reqwest::{Client, RequestBuilder};
use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;
use url::Url;

pub struct Jar {
    client: Client,
    pub cookies: BTreeMap<String, String>,
    /// Where the last answer came from.
    pub url: Url,
}

impl Cluster {
    /// One that connects from another loopback address. Only a replica's own listener sees that address.
    #[expect(clippy::disallowed_methods, reason = "the product never chooses its address")]
    pub fn client_at(&self, source: &str) -> Client {
        let builder =
            Client::builder().tls_backend_preconfigured(portcullis_pki::tls::client(&self.trust(), None).unwrap());
        let builder = builder.no_proxy().redirect(reqwest::redirect::Policy::none());
        builder.local_address(source.parse::<IpAddr>().unwrap()).timeout(Duration::from_secs(PATIENCE)).build().unwrap()
    }

    pub fn jar(&self) -> Jar {
        Jar::new(self.anonymous(), self.text("issuer"))
    }
}

impl Answer {
    /// The value of the page's first field of this name.
    #[track_caller]
    pub fn field(&self, name: &str) -> String {
        let (_, rest) =
            self.text.split_once(&format!(r#"name="{name}" value=""#)).unwrap_or_else(|| panic!("{self:#?}"));
        rest.split('"').next().unwrap().replace("&#38;", "&")
    }
}

impl Jar {
    pub fn new(client: Client, origin: &str) -> Self {
        Self { client, cookies: BTreeMap::new(), url: origin.parse().unwrap() }
    }

    pub async fn get(&mut self, target: &str) -> Answer {
        self.url = self.url.join(target).unwrap();
        self.follow(self.client.get(self.url.clone())).await
    }

    pub async fn post(&mut self, target: &str, form: &[(&str, &str)]) -> Answer {
        self.url = self.url.join(target).unwrap();
        self.follow(self.client.post(self.url.clone()).form(form)).await
    }

    /// Follows redirects as far as they stay on this server.
    async fn follow(&mut self, mut request: RequestBuilder) -> Answer {
        loop {
            let cookies: Vec<_> = self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
            let answer = request.header("cookie", cookies.join("; ")).header("accept", "text/html").answer().await;
            for line in answer.headers.get_all("set-cookie") {
                let (name, value) = line.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
                self.cookies.insert(name.to_owned(), value.to_owned());
            }
            let next = self.url.join(answer.header("location")).unwrap();
            if answer.status != 302 || next.origin() != self.url.origin() {
                return answer;
            }
            self.url = next;
            request = self.client.get(self.url.clone());
        }
    }

    /// Goes to `target`, and answers the login form that it leads to.
    pub async fn log_in(&mut self, target: &str, user: &str) -> Answer {
        let csrf = self.get(target).await.field("csrf");
        let then = parameter(self.url.as_str(), "then").unwrap();
        let form = self.url.path().to_owned();
        self.post(&form, &[("csrf", &csrf), ("then", &then), ("username", user), ("password", PASSWORD)]).await
    }
}
