//! The steps of one person's life, from their invitation to the end of their access.
//!
//! A step returns `None` if the faults have left it in doubt, and the life is then abandoned.

use super::Access;
use super::history::{Fact, Kind, Subject};
use super::requests::{Attempt, Place};
use crate::chaos::clients::CLIENT;
use crate::chaos::rig::{COPIES, MEMBERS};
use crate::chaos::timeline::Span;
use crate::harness::*;
use crate::people_commands::authenticator::{Authenticator, text_of};
use fastrand::Rng;
use futures::future::join_all;
use portcullis_api::token_exchange::{ACCESS_TOKEN, JWT, TICKET};
use portcullis_api::well_known::KUBECTL_CLIENT;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};
use std::cell::Cell;
use std::time::Duration;

const NEW_PASSWORD: &str = "another-horse-8R";
const GROUP: &str = "oncall";
const ATTEMPTS: usize = 30;
const RETRY_PAUSE: Duration = Duration::from_millis(300);
const PAUSE_BETWEEN_LIVES: Duration = Duration::from_secs(4);

pub(super) struct Life<'a> {
    access: &'a Access<'a>,
    pub user: String,
    /// Spent secrets count as guesses, so each person has an address of their own, where they hold up nobody else.
    client: Client,
    random: Rng,
}

/// A secret that works once, as it is presented.
pub(super) type Secret = (Subject, Attempt);

impl Access<'_> {
    /// The lives take turns to end by a suspension, by a logout, and by the end of only their grant.
    pub async fn keep_living(&self, mut random: Rng, goes_on: &Cell<bool>) {
        while goes_on.get() {
            let ending = self.next_account.get() % 3;
            let mut life = Life::new(self, random.fork());
            life.live(ending).await;
            life.run_a_job().await;
            tokio::time::sleep(PAUSE_BETWEEN_LIVES).await;
        }
    }
}

impl<'a> Life<'a> {
    pub fn new(access: &'a Access<'a>, random: Rng) -> Self {
        let number = access.next_account.replace(access.next_account.get() + 1);
        let address = format!("127.4.{}.{}", number / 250, number % 250 + 1);
        let client = access.requests.clusters.hub.client_at(&address);
        Self { access, user: format!("person{number}"), client, random }
    }

    async fn live(&mut self, ending: usize) -> Option<()> {
        let (invitation, mut app) = self.open_invitation().await?;
        let recovery_codes = recovery_codes_in(&self.spend(&invitation).await?);
        let [totp, recovery] = [(Kind::TotpCode, &app.next_code()), (Kind::RecoveryCode, &recovery_codes[0])]
            .map(|(kind, code)| self.login_with(kind, code));
        let first = self.spend(&totp).await;
        let token = token_in(&self.spend(&recovery).await.or(first)?);

        let seconds = if self.random.bool() { 3600 } else { self.random.i64(3..10) };
        let (grant, grant_id) = self.get_grant(seconds).await?;
        let dependants = self.use_everywhere(&token, grant).await?;
        tokio::time::sleep(Duration::from_millis(self.random.u64(..2000))).await;
        match ending {
            0 => self.suspend(&token, &recovery_codes[1], &dependants).await,
            1 => {
                let requests = &self.access.requests;
                self.end(&dependants, |replica| requests.log_out(replica, CLIENT, &token)).await
            }
            _ => self.end_grant(grant, &grant_id).await,
        }
    }

    /// Repeats a request at any replica until it is granted. Returns `None` if it never is.
    async fn insist(&mut self, request: impl Fn(usize) -> RequestBuilder) -> Option<(Answer, Span)> {
        for _ in 0..ATTEMPTS {
            let (answer, span) = self.access.timeline.time(request(self.random.usize(..COPIES)).try_answer()).await;
            match answer {
                Some(answer) if [200, 302].contains(&answer.status) => return Some((answer, span)),
                // A replica that is behind, or whose clock is off, may refuse what is new.
                Some(answer) => assert!(answer.status < 500 || answer.status == 503, "{answer:#?}"),
                None => {}
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
        None
    }

    async fn ask_admin(&mut self, path: &str, body: Value) -> Option<(Value, Span)> {
        let requests = &self.access.requests;
        let (answer, span) = self.insist(|replica| requests.admin(replica, Method::POST, path).json(&body)).await?;
        Some((answer.expect(200), span))
    }

    async fn exchange(&mut self, place: Place, subject: [&str; 2], more: &[(&str, &str)]) -> Option<(String, Span)> {
        let requests = &self.access.requests;
        let (answer, span) = self.insist(|replica| requests.exchange(place, replica, subject, more)).await?;
        Some((access_token(&answer.expect(200)).to_owned(), span))
    }

    /// Returns the filled-in form, and the app that it enrols.
    pub async fn open_invitation(&mut self) -> Option<(Secret, Authenticator)> {
        let requests = &self.access.requests;
        let first_login = self.login(PASSWORD.to_owned());
        self.insist(|replica| requests.attempt(&first_login, replica)).await?;
        let (link, _) = self.ask_admin(&format!("people/{}/invite", self.user), json!({"resetPassword": true})).await?;
        let code = parameter(link["invitation"].as_str().unwrap(), "code").unwrap();
        let path = format!("/invitation?code={code}");
        let (page, _) = self.insist(|replica| requests.issuer(Place::Hub, replica, Method::GET, &path)).await?;

        let mut app = Authenticator::new(&text_of(&page, "totp-secret"));
        let mut form = Vec::from(["csrf", "code", "totp_state"].map(|field| (field, page.field(field))));
        form.extend(["password", "password_again"].map(|field| (field, NEW_PASSWORD.to_owned())));
        form.push(("totp", app.next_code()));
        let cookie = page.header("set-cookie").split(';').next().unwrap().to_owned();
        let acceptance = Attempt::Invitation { from: self.client.clone(), cookie, form };
        Some(((self.access.new_subject(Kind::Invitation), acceptance), app))
    }

    fn login(&self, password: String) -> Attempt {
        Attempt::Login { from: self.client.clone(), user: self.user.clone(), password }
    }

    pub fn login_with(&self, kind: Kind, code: &str) -> Secret {
        (self.access.new_subject(kind), self.login(format!("{NEW_PASSWORD}{code}")))
    }

    /// Presents a secret to every replica at the same moment, and from then on again and again.
    pub async fn spend(&self, (subject, attempt): &Secret) -> Option<Answer> {
        self.access.repeat(*subject, attempt.clone());
        let answers = join_all((0..COPIES).map(|replica| self.access.attempt(*subject, attempt, replica))).await;
        answers.into_iter().flatten().next()
    }

    /// Returns the grant with its ID. This is not retried, because a second grant of the group would hide the first's end.
    pub async fn get_grant(&mut self, seconds: i64) -> Option<(Subject, String)> {
        let body = json!({"user": self.user, "group": GROUP, "seconds": seconds, "reason": "a test"});
        let request = self.access.requests.admin(self.random.usize(..COPIES), Method::POST, "accessgrants");
        let (answer, span) = self.access.timeline.time(request.json(&body).try_answer()).await;
        let grant = answer.filter(|answer| answer.status == 200)?.expect(200);
        let ends_at: jiff::Timestamp = grant["endsAt"].as_str().unwrap().parse().unwrap();
        let remaining = ends_at.duration_since(now()).as_secs_f64();
        let subject = self.access.new_subject(Kind::Grant);
        self.access.record(subject, Fact::Given { expires: self.access.timeline.now() + remaining }, span);
        Some((subject, grant["id"].as_str().unwrap().to_owned()))
    }

    /// Makes a child and a token for each member, and returns those. The grant is looked for at the hub and the members.
    pub async fn use_everywhere(&mut self, token: &str, grant: Subject) -> Option<Vec<Subject>> {
        let with_grant = |token: &str, place| Attempt::Token { token: token.to_owned(), place, group: Some(GROUP) };
        self.access.repeat(grant, with_grant(token, Place::Hub));
        let child = self.exchange(Place::Hub, [ACCESS_TOKEN, token], &[("scope", "role:view:default")]).await?;
        let mut dependants = vec![self.hold(Kind::ChildToken, child, Place::Hub)];
        for (number, name) in MEMBERS.into_iter().enumerate() {
            let place = Place::Member(number);
            let (ticket, _) = self.exchange(Place::Hub, [ACCESS_TOKEN, token], &[("audience", name)]).await?;
            let Some((token, span)) = self.exchange(place, [TICKET, &ticket], &[]).await else { continue };
            self.access.record(grant, Fact::Given { expires: f64::INFINITY }, span);
            self.access.repeat(grant, with_grant(&token, place));
            dependants.push(self.hold(Kind::MemberToken, (token, span), place));
        }
        Some(dependants)
    }

    fn hold(&self, kind: Kind, (token, span): (String, Span), place: Place) -> Subject {
        let subject = self.access.new_subject(kind);
        self.access.record(subject, Fact::Given { expires: f64::INFINITY }, span);
        self.access.repeat(subject, Attempt::Token { token, place, group: None });
        subject
    }

    async fn end(&mut self, subjects: &[Subject], request: impl Fn(usize) -> RequestBuilder) -> Option<()> {
        let (_, span) = self.insist(request).await?;
        subjects.iter().for_each(|&subject| self.access.record(subject, Fact::Ended, span));
        Some(())
    }

    pub async fn end_grant(&mut self, grant: Subject, id: &str) -> Option<()> {
        let (requests, path) = (&self.access.requests, format!("accessgrants/{id}/end"));
        self.end(&[grant], |replica| requests.admin(replica, Method::POST, &path).json(&json!({}))).await
    }

    /// From then on, the person tries their token, and a login with a code that they have not used.
    pub async fn suspend(&mut self, token: &str, recovery_code: &str, dependants: &[Subject]) -> Option<()> {
        let account = self.hold(Kind::Account, (token.to_owned(), Span::default()), Place::Hub);
        let (requests, path) = (&self.access.requests, format!("people/{}/disable", self.user));
        let disable = |replica| requests.admin(replica, Method::POST, &path).json(&json!({}));
        self.end(&[dependants, &[account]].concat(), disable).await?;
        self.access.repeat(account, self.login_with(Kind::Account, recovery_code).1);
        self.access.suspended.borrow_mut().push(self.user.clone());
        Some(())
    }

    pub async fn run_a_job(&mut self) -> Option<()> {
        let requests = &self.access.requests;
        let (token, span) = self.exchange(Place::Hub, [JWT, &requests.clusters.id_token()], &[]).await?;
        let job = self.hold(Kind::WorkloadToken, (token.clone(), span), Place::Hub);
        tokio::time::sleep(Duration::from_millis(self.random.u64(..1000))).await;
        self.end(&[job], |replica| requests.log_out(replica, KUBECTL_CLIENT, &token)).await
    }
}

pub(super) fn recovery_codes_in(page: &Answer) -> Vec<String> {
    text_of(page, "recovery-codes").lines().map(str::to_owned).collect()
}

pub(super) fn token_in(login: &Answer) -> String {
    parameter(login.location(), "access_token").unwrap()
}
