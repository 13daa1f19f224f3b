//! One login stack, ours or the peer, driven the same way. Every answer is checked.

use crate::harness::*;
use crate::load::{Pace, Processes, Run, each, sustain};
use portcullis_pki::token::{random_text, sha256_base64url};
use reqwest::Client;
use serde::Deserialize;
use serde_json::json;
use std::cell::RefCell;
use std::path::PathBuf;

pub const USERS: usize = 1000;
const CLIENT: &str = "openshift-challenging-client";

pub struct Stack {
    pub name: &'static str,
    issuer: String,
    reviews: String,
    person: Client,
    api_server: Client,
    pub processes: Processes,
}

#[derive(Deserialize)]
struct Peer {
    issuer: String,
    /// Its server is the URL for TokenReviews.
    kubeconfig: PathBuf,
    ca: PathBuf,
    processes: Processes,
}

impl Stack {
    pub fn ours(cluster: &Cluster) -> Self {
        let pid = |name: &str| (name.to_owned(), cluster.process(name)["pid"].as_u64().unwrap());
        Self {
            name: "Portcullis",
            issuer: cluster.listener(0, "issuer"),
            reviews: format!("{}{OAUTH_API}/tokenreviews", cluster.url_of("server-0")),
            person: cluster.anonymous(),
            api_server: cluster.client_in("webhookKubeconfig").0,
            processes: ["etcd", "apiserver-0", "server-0", "operator"].map(pid).into(),
        }
    }

    pub fn peer() -> Option<Self> {
        let Some(file) = std::env::var_os("PORTCULLIS_PEER") else {
            println!("PORTCULLIS_PEER is not set, so there is nothing to compare with");
            return None;
        };
        let Peer { issuer, kubeconfig, ca, processes } = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
        let trust = portcullis_pki::Trust::from_pem(&std::fs::read_to_string(ca).unwrap()).unwrap();
        let (api_server, reviews) = client_from(&kubeconfig, &trust);
        assert!(
            [&issuer, &reviews].iter().all(|url| url.starts_with("https://127.0.0.1:")),
            "the peer must be on loopback"
        );
        let person = portcullis_pki::outbound::direct(&trust, None, std::time::Duration::from_secs(PATIENCE)).unwrap();
        Some(Self { name: "The Go stack", issuer, reviews, person, api_server, processes })
    }

    /// The three requests that `oc login -u` makes.
    async fn log_in(&self, number: usize) -> String {
        self.try_to_log_in(number).await.expect("the login was shed")
    }

    /// `None` if it is told to try again.
    pub async fn try_to_log_in(&self, number: usize) -> Option<String> {
        let unless_shed = |answer: Answer| (answer.status != 503).then_some(answer);
        let (verifier, issuer) = (random_text().unwrap(), &self.issuer);
        let challenge = sha256_base64url(verifier.as_bytes());
        let query =
            format!("client_id={CLIENT}&response_type=code&code_challenge={challenge}&code_challenge_method=S256");
        let ask = || self.person.get(format!("{issuer}/oauth/authorize?{query}")).header("x-csrf-token", "1");
        unless_shed(ask().answer().await)?.expect(401);
        let reply = ask().basic_auth(format!("user{}", number % USERS), Some(PASSWORD)).answer().await;
        let code = parameter(unless_shed(reply)?.location(), "code").unwrap();
        let form = [("grant_type", "authorization_code"), ("code", &code), ("code_verifier", &verifier)];
        let exchange = self.person.post(format!("{issuer}/oauth/token")).basic_auth(CLIENT, Some("")).form(&form);
        Some(access_token(&unless_shed(exchange.answer().await)?.expect(200)).to_owned())
    }

    /// Each user's token.
    pub async fn first_logins(&self) -> Vec<String> {
        let tokens = RefCell::new(vec![String::new(); USERS]);
        let keep = async |number| {
            let token = self.log_in(number).await;
            tokens.borrow_mut()[number] = token;
        };
        each(|number| number < USERS, keep).await;
        tokens.into_inner()
    }

    pub async fn logins(&self) -> Run {
        sustain(&self.processes, Pace::Saturated, async |number| drop(self.log_in(number).await)).await
    }

    pub async fn reviews(&self, tokens: &[String], pace: Pace) -> Run {
        let review =
            |token| json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token}});
        let cases: Vec<_> = tokens
            .iter()
            .zip(0..)
            .map(|(token, n)| (review(token).to_string(), format!(r#""username":"user{n}""#)))
            .collect();
        sustain(&self.processes, pace, async |number| {
            let (body, user) = &cases[number % USERS];
            let request = self.api_server.post(&self.reviews).header("content-type", "application/json");
            let answer = request.body(body.clone()).answer().await;
            assert!(answer.text.contains(user) && answer.text.contains(r#""authenticated":true"#), "{answer:#?}");
        })
        .await
    }

    pub async fn empty_requests(&self, cluster: &Cluster) -> Run {
        let url = &format!("{}/livez", cluster.url_of("server-0"));
        sustain(&self.processes, Pace::Saturated, async |_| {
            assert_eq!(self.api_server.get(url).answer().await.text, "ok")
        })
        .await
    }
}
