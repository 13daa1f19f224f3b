//! People who log in, renew, use and revoke tokens at any replica, and write down what they are told.

use super::history::{Event, Outcome, Request};
use super::rig::COPIES;
use super::timeline::{Span, Timeline};
use crate::harness::*;
use fastrand::Rng;
use futures::future::join_all;
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub const CLIENT: &str = "openshift-challenging-client";
const ACCOUNTS: usize = 100;
pub const DEADLINE: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(60);
/// Each person keeps working on this many of their latest logins, and keeps trying as many that they revoked.
const IN_USE: usize = 12;

pub struct Clients<'a> {
    timeline: &'a Timeline,
    listeners: [[String; 3]; COPIES],
    person: Client,
    webhook: Client,
    admin: Client,
    subjects: Cell<usize>,
    pub history: RefCell<Vec<Event>>,
    /// What was acknowledged: the names of tokens' objects by subject, users with their UIDs, and groups.
    pub tokens: RefCell<BTreeMap<usize, String>>,
    pub users: RefCell<BTreeSet<(String, String)>>,
    pub groups: RefCell<BTreeSet<String>>,
}

#[derive(Clone)]
struct Login {
    subject: usize,
    account: usize,
    code: String,
    /// The answer for each generation, oldest first.
    answers: Vec<Value>,
    /// After a revocation, or a refresh without an answer, it moves on to no newer token.
    is_in_doubt: bool,
}

impl<'a> Clients<'a> {
    pub fn new(cluster: &Cluster, timeline: &'a Timeline) -> Self {
        let listeners = |replica| ["issuer", "api", "gateway"].map(|kind| cluster.listener(replica, kind));
        Self {
            timeline,
            listeners: std::array::from_fn(listeners),
            person: cluster.anonymous(),
            webhook: cluster.client_in("webhookKubeconfig").0,
            admin: cluster.client_in("adminKubeconfig").0,
            subjects: Cell::new(0),
            history: RefCell::default(),
            tokens: RefCell::default(),
            users: RefCell::default(),
            groups: RefCell::default(),
        }
    }

    pub async fn be_a_person(&self, mut random: Rng, goes_on: &Cell<bool>) {
        let (mut logins, mut revoked): (Vec<Login>, Vec<Login>) = Default::default();
        while goes_on.get() {
            tokio::time::sleep(PAUSE).await;
            let (replica, chosen) = (random.usize(..COPIES), random.usize(..IN_USE));
            // Secrets that may be spent once go to two replicas at the same moment.
            let pair = [replica, (replica + 1) % COPIES];
            match (random.u8(..100), logins.get_mut(chosen)) {
                (0..10, _) | (_, None) => {
                    logins.splice(..0, self.log_in(&pair, random.usize(..ACCOUNTS), random.bool()).await);
                    logins.truncate(IN_USE);
                }
                (10..12, _) => self.create_group(replica).await,
                (12..16, Some(login)) => drop(self.redeem(replica, login.subject, &login.code).await),
                (16..21, Some(login)) => {
                    self.revoke(replica, login).await;
                    login.is_in_doubt = true;
                    revoked.insert(0, login.clone());
                    revoked.truncate(IN_USE);
                }
                (85.., _) if chosen < revoked.len() => drop(self.review(replica, &revoked[chosen]).await),
                (21..35, Some(login)) => self.renew(&pair, login).await,
                (35..37, Some(login)) if login.answers.len() > 2 => drop(self.refresh(replica, login, 0).await),
                (37..50, Some(login)) => drop(self.use_gateway(replica, login).await),
                (_, Some(login)) => drop(self.review(replica, login).await),
            }
        }
    }

    /// Whether a new login at this replica works at its webhook and its gateway.
    pub async fn all_works_at(&self, replica: usize) -> bool {
        let Some(login) = self.log_in(&[replica], replica, false).await else { return false };
        self.review(replica, &login).await && self.use_gateway(replica, &login).await
    }

    /// Records one request, and returns its answer if that was a yes.
    async fn ask(&self, subject: usize, request: Request, http: RequestBuilder) -> Option<Answer> {
        let (answer, Span { start, end, clock_error }) = self.timeline.time(http.timeout(DEADLINE).try_answer()).await;
        let outcome = answer.as_ref().map_or(Outcome::Silence, |answer| outcome(&request, answer));
        let is_done = outcome == Outcome::Done;
        self.history.borrow_mut().push(Event { subject, request, outcome, start, end, clock_error });
        answer.filter(|_| is_done)
    }

    fn post(&self, replica: usize, path: &str, form: &[(&str, &str)]) -> RequestBuilder {
        self.person.post(format!("{}{path}", self.listeners[replica][0])).basic_auth(CLIENT, Some("")).form(form)
    }

    async fn log_in(&self, replicas: &[usize], account: usize, renews: bool) -> Option<Login> {
        let (subject, scope) =
            (self.subjects.replace(self.subjects.get() + 1), if renews { "offline_access" } else { "user:full" });
        let url = format!(
            "{}/oauth/authorize?client_id={CLIENT}&response_type=code&scope={scope}",
            self.listeners[replicas[0]][0]
        );
        let http =
            self.person.get(url).basic_auth(format!("user{account}"), Some(PASSWORD)).header("x-csrf-token", "1");
        let code = parameter(self.ask(subject, Request::Login, http).await?.location(), "code").unwrap();
        let answers = join_all(replicas.iter().map(|&replica| self.redeem(replica, subject, &code))).await;
        let answer = answers.into_iter().flatten().next()?.expect(200);
        let name = access_token(&answer)
            .split_once('.')
            .map_or_else(|| object_name(access_token(&answer)), |it| it.0.to_owned());
        self.tokens.borrow_mut().insert(subject, name);
        Some(Login { subject, account, code, answers: vec![answer], is_in_doubt: false })
    }

    async fn redeem(&self, replica: usize, subject: usize, code: &str) -> Option<Answer> {
        let form = [("grant_type", "authorization_code"), ("code", code)];
        self.ask(subject, Request::Redeem, self.post(replica, "/oauth/token", &form)).await
    }

    async fn refresh(&self, replica: usize, login: &Login, generation: usize) -> Option<Answer> {
        let form =
            [("grant_type", "refresh_token"), ("refresh_token", login.answers[generation]["refresh_token"].as_str()?)];
        let request = Request::Refresh(generation.try_into().unwrap());
        self.ask(login.subject, request, self.post(replica, "/oauth/token", &form)).await
    }

    async fn renew(&self, replicas: &[usize], login: &mut Login) {
        let answers =
            join_all(replicas.iter().map(|&replica| self.refresh(replica, login, login.answers.len() - 1))).await;
        let answers: Vec<Value> = answers.iter().flatten().map(|answer| answer.expect(200)).collect();
        assert!(answers.iter().all(|it| access_token(it) == access_token(&answers[0])), "one refresh gave two tokens");
        login.is_in_doubt |= answers.len() < replicas.len();
        login.answers.extend(answers.into_iter().next().filter(|_| !login.is_in_doubt));
    }

    async fn revoke(&self, replica: usize, login: &Login) {
        self.ask(login.subject, Request::Revoke, self.post(replica, "/oauth/revoke", &[("token", login.token())]))
            .await;
    }

    async fn review(&self, replica: usize, login: &Login) -> bool {
        let url = format!("{}{OAUTH_API}/tokenreviews", self.listeners[replica][1]);
        let http = self.webhook.post(url).json(&json!({"spec": {"token": login.token()}}));
        let Some(answer) = self.ask(login.subject, Request::Review(Some(replica)), http).await else { return false };
        let user = answer.expect(201)["status"]["user"].take();
        assert_eq!(user["username"], format!("user{}", login.account));
        self.users
            .borrow_mut()
            .insert(["username", "uid"].map(|field| user[field].as_str().unwrap().to_owned()).into());
        true
    }

    async fn use_gateway(&self, replica: usize, login: &Login) -> bool {
        let http = self.person.get(format!("{}/api", self.listeners[replica][2])).bearer_auth(login.token());
        self.ask(login.subject, Request::Review(None), http).await.is_some()
    }

    async fn create_group(&self, replica: usize) {
        let subject = self.subjects.replace(self.subjects.get() + 1);
        let name = format!("group-{subject}");
        let http = self.admin.post(format!("{}{USER_API}/groups", self.listeners[replica][1]));
        let http = http.json(&json!({"metadata": {"name": name}, "users": ["user0"]}));
        if self.ask(subject, Request::CreateGroup, http).await.is_some() {
            self.groups.borrow_mut().insert(name);
        }
    }
}

impl Login {
    fn token(&self) -> &str {
        access_token(self.answers.last().unwrap())
    }
}

fn outcome(request: &Request, answer: &Answer) -> Outcome {
    match (request, answer.status) {
        // The gateway passes on the 429 of an API server that is still starting.
        (_, 503) | (Request::Review(None), 429) => Outcome::Retry,
        (Request::Login, 302) if parameter(answer.location(), "code").is_some() => Outcome::Done,
        (Request::Redeem | Request::Refresh(_) | Request::Revoke | Request::Review(None), 200) => Outcome::Done,
        (Request::Review(Some(_)), 201) if answer.text.contains(r#""authenticated":true"#) => Outcome::Done,
        (Request::CreateGroup, 201) => Outcome::Done,
        (Request::Redeem | Request::Refresh(_), 400) | (Request::Review(Some(_)), 201) => Outcome::Refused,
        (Request::Review(None), 401) => Outcome::Refused,
        (_, status) => Outcome::Wrong(format!("{status} {} {}", answer.header("location"), answer.text)),
    }
}
