//! Checks a name and password against the providers where that name belongs, one at a time.

use super::Call;
use super::authenticate::{Attempt, Method};
use super::mapping::identity_name;
use super::password_route::Route;
use super::problem::Problem;
use super::throttle::Outcome;
use crate::audit::{Decision, Event, Facts};
use crate::login_provider::LoginProvider;
use crate::replica::Outage;
use portcullis_api::Secret;
use portcullis_api::names::encode_account;
use portcullis_api::user::{Identity, User};
use portcullis_api::well_known::KUBEADMIN;
use portcullis_providers::{Credentials, ProviderError, Verdict};
use portcullis_store::Store;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

/// As in OpenShift: the one account that is always cluster-admin cannot have a short password.
const MIN_KUBEADMIN_PASSWORD: usize = 23;
/// The longest that a refusal waits in place of one provider which was not asked.
const MAX_STAND_IN_WAIT: Duration = Duration::from_secs(2);
const SPRAYERS_PAUSE: Duration = Duration::from_secs(1);

struct Answers<'a> {
    store: &'a Store,
    credentials: Credentials<'a>,
    asked: Vec<&'a str>,
    /// The provider that knew the password.
    known: Option<(&'a LoginProvider, Verdict)>,
    any_refused: bool,
    outage: Option<Outage>,
}

impl Call {
    pub(super) async fn check_password(
        &self,
        only: Option<&LoginProvider>,
        method: Method,
        name: &str,
        password: &Secret,
    ) -> Result<Attempt, Problem> {
        let replica = &self.issuer.replica;
        let count = |result| replica.metrics.count_password(method == Method::Form, result);
        // People type passwords into the wrong field, so only a User's name is logged.
        let user = if self.store().index()?.live::<User>(name).is_some() || name == KUBEADMIN { name } else { "" };
        let provider = only.map_or("", |provider| &provider.name);
        let audit = |decision| {
            self.audit(Event::Login, decision, Facts { user, provider, method: method.word(), ..Facts::default() })
        };

        let known_at = only.filter(|it| self.known_account(it).is_some_and(|known| known == name)).map(|it| &*it.name);
        let mut turn = self.issuer.throttle.turn(name, self.source, known_at).await.map_err(|wait| {
            count("failure");
            audit(Decision::Deny("throttled"));
            Problem::too_many("too many wrong passwords have been tried", wait).audited()
        })?;
        let mut answers = Answers::new(self.store(), Credentials { name, password, suspicion: turn.suspicion });
        match only {
            Some(provider) => answers.ask(provider).await,
            None => {
                answers.follow(self.route(name)?).await;
                answers.disguise_refusal(&self.settings.providers).await;
            }
        }
        turn.outcome = match answers {
            Answers { known: Some(_), .. } => Outcome::Right,
            Answers { any_refused: true, .. } => Outcome::Wrong,
            _ => Outcome::Unchecked,
        };
        let is_paused = turn.is_from_a_sprayer && turn.outcome == Outcome::Wrong;
        drop(turn);
        let attempt = match answers {
            Answers { known: Some((provider, verdict)), .. } => {
                let attempt = self.conclude(provider, method, verdict).await;
                count(if matches!(attempt, Ok(Attempt::Known(_))) { "success" } else { "error" });
                attempt
            }
            // The password may be right at the provider that did not answer.
            Answers { outage: Some(outage), .. } => {
                count("error");
                audit(Decision::Error("provider_unavailable"));
                Err(Problem::from(outage).audited())
            }
            _ => {
                count("failure");
                audit(Decision::Deny("wrong_password"));
                Ok(Attempt::Anonymous)
            }
        };
        if is_paused {
            tokio::time::sleep(SPRAYERS_PAUSE).await;
        }
        attempt
    }

    fn route(&self, name: &str) -> Result<Route<'_>, Problem> {
        let index = self.store().index()?;
        let providers = &self.settings.providers;
        let holders_of = |name: &str| {
            let name = encode_account(name);
            let by_id = providers.iter().map(|provider| Identity::name_for(&provider.name, &name));
            let mut identities = index.identities_called(&name);
            identities.extend(by_id.filter(|identity| index.live::<Identity>(identity).is_some()));
            identities.iter().filter_map(|identity| Some(identity.split_once(':')?.0.to_owned())).collect()
        };
        Ok(Route::new(providers, name, holders_of))
    }
}

impl<'a> Answers<'a> {
    fn new(store: &'a Store, credentials: Credentials<'a>) -> Self {
        Self { store, credentials, asked: Vec::new(), known: None, any_refused: false, outage: None }
    }

    async fn follow(&mut self, route: Route<'a>) {
        for owner in route.owners {
            self.ask(owner).await;
            // A file that was too busy to answer may be the one whose password this is.
            if self.known.is_some() || (owner.is_local() && self.outage.is_some()) {
                return;
            }
        }
        for provider in route.directories {
            let Some(directory) = provider.source.directory() else { continue };
            let started = Instant::now();
            let answer = directory.check_if_known(self.credentials).await;
            // One that is down may have the name, so the password goes no further.
            let lacks_name = matches!(answer, Ok(None));
            self.note(provider, started, answer.map(|verdict| verdict.unwrap_or(Verdict::Refused)));
            if !lacks_name {
                return;
            }
        }
        for provider in route.last_resorts {
            self.ask(provider).await;
            if self.known.is_some() {
                return;
            }
        }
    }

    async fn ask(&mut self, provider: &'a LoginProvider) {
        let Credentials { name, password, .. } = self.credentials;
        if provider.is_kubeadmin() && (name != KUBEADMIN || password.expose().len() < MIN_KUBEADMIN_PASSWORD) {
            return;
        }
        if let Some(passwords) = provider.passwords().await {
            let started = Instant::now();
            let answer = passwords.check(self.credentials).await;
            self.note(provider, started, answer);
        }
    }

    fn note(&mut self, provider: &'a LoginProvider, started: Instant, answer: Result<Verdict, ProviderError>) {
        self.asked.push(&provider.name);
        match answer {
            Ok(Verdict::Refused) => {
                provider.refusal_micros.store(started.elapsed().as_micros().try_into().unwrap_or(0), Ordering::Relaxed);
                self.any_refused = true;
            }
            Ok(Verdict::Accepted(account))
                if self
                    .store
                    .last_known_index()
                    .is_retired(&identity_name(&provider.name, &account), &account.password) =>
            {
                self.any_refused = true;
            }
            Ok(verdict) => self.known = Some((provider, verdict)),
            Err(error) => self.outage = Some(provider.failed(error)),
        }
    }

    /// Makes a refusal take as long, and end the same way, as if every provider had been asked. Otherwise it would
    /// show where the name belongs, and so that it exists.
    async fn disguise_refusal(&mut self, providers: &'a [Arc<LoginProvider>]) {
        if self.known.is_some() {
            return;
        }
        for provider in providers.iter().filter(|it| !it.is_kubeadmin() && !self.asked.contains(&it.name.as_str())) {
            let Some(passwords) = provider.source.passwords() else { continue };
            if provider.is_local() {
                // The password stays in this process, and the verdict does not count.
                match passwords.check(self.credentials).await {
                    Ok(_) => self.any_refused = true,
                    Err(error) => self.outage = Some(provider.failed(error)),
                }
            } else if provider.fault().is_some() {
                self.outage.get_or_insert_with(|| Outage::ProviderDown(provider.name.clone()));
            } else {
                let usual = Duration::from_micros(provider.refusal_micros.load(Ordering::Relaxed));
                tokio::time::sleep(usual.min(MAX_STAND_IN_WAIT)).await;
            }
        }
    }
}
