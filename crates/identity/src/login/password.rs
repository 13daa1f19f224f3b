//! A login by name and password, which is checked at the providers where that name belongs, one at a time.

use super::appended_code::{Fallback, Reading, factors_are_in_use, readings};
use super::cookies::known_account;
use super::password_route::PasswordRoute;
use super::state::{Evidence, LoginStep, complete};
use crate::accounts::lookup::is_retired;
use crate::accounts::mapping::identity_name;
use crate::audit::Facts;
use crate::chosen_passwords;
use crate::context::Context;
use crate::error::{Error, Limit};
use crate::factors::FactorProof;
use crate::guessing::CheckOutcome;
use crate::guessing::Guesser;
use crate::outage::Outage;
use crate::provider::LoginProvider;
use crate::refusal::Refusal;
use futures::future::join_all;
use portcullis_api::Secret;
use portcullis_api::login_method::Method;
use portcullis_api::user::User;
use portcullis_api::well_known::KUBEADMIN;
use portcullis_providers::{Credentials, ProviderError, Verdict};
use scopeguard::ScopeGuard;
use std::time::Duration;
use tokio::time::{Instant, sleep};

/// As in OpenShift, the one account that is always cluster-admin cannot have a short password.
const MIN_KUBEADMIN_PASSWORD_BYTES: usize = 23;
/// A refusal waits no longer than this in place of one provider that was not asked.
const MAX_IMITATED_DELAY: Duration = Duration::from_secs(2);
const SPRAYING_DELAY: Duration = Duration::from_secs(1);

pub struct PasswordAttempt<'a> {
    pub name: &'a str,
    pub password: &'a Secret,
    /// This is [`Method::Basic`] or [`Method::Form`].
    pub method: Method,
    /// The provider that the person chose, if they chose one.
    pub provider: Option<&'a LoginProvider>,
    pub known_browser_cookie: Option<&'a str>,
}

/// Whether any of `providers` takes passwords. Fails if that cannot be known, because one of them is down.
pub async fn takes_passwords(context: &Context, providers: &[&LoginProvider]) -> Result<bool, Refusal> {
    // The second question may wait for a provider's first probe, so it is asked only if the first does not settle it.
    if providers.iter().any(|provider| provider.upstream.passwords().is_some())
        || join_all(providers.iter().map(|provider| provider.passwords())).await.iter().any(Option::is_some)
    {
        return Ok(true);
    }
    match providers.iter().find(|provider| provider.fault().is_some()) {
        Some(down) => Err(context.refuse(Outage::ProviderDown(down.name.clone()))),
        None => Ok(false),
    }
}

/// Whether a refusal of HTTP Basic must say that a code may have to follow the password.
pub fn may_need_code(context: &Context) -> bool {
    factors_are_in_use(&context.store().last_known_index(), &context.settings)
}

pub async fn with_password(context: &Context, attempt: PasswordAttempt<'_>) -> Result<LoginStep, Refusal> {
    let PasswordAttempt { name, password, method, provider: chosen, known_browser_cookie } = attempt;
    let refuse = |error| {
        // People type passwords into the wrong field, so the name is logged only if it is a User's.
        let is_user = name == KUBEADMIN || context.store().last_known_index().live::<User>(name).is_some();
        let facts = Facts {
            user: if is_user { name } else { "" },
            provider: chosen.map_or("", |provider| &provider.name),
            method: method.as_str(),
            ..Facts::default()
        };
        context.refuse_with(error, facts)
    };

    let known_at = chosen.filter(|it| known_account(context, known_browser_cookie, it).as_deref() == Some(name));
    let guesser = Guesser::person(context, name, password, known_at.map(|it| it.name.as_str()));
    let permit = context.core.password_throttle.acquire(guesser);
    let mut permit = permit.await.map_err(|wait| refuse(Error::RateLimited { limit: Limit::WrongPasswords, wait }))?;

    // The route is chosen after the wait, because the name may have gained an owner meanwhile.
    let plan = context.store().index().map(|index| {
        let (first, fallback) = match method {
            Method::Basic => readings(&index, &context.settings, name, password),
            _ => (Reading { password: password.clone(), code: None }, Fallback::None),
        };
        (PasswordRoute::new(&index, &context.settings, name, chosen), first, fallback)
    });
    let (route, first, fallback) = match plan {
        Ok(plan) => plan,
        Err(error) => {
            permit.outcome = CheckOutcome::Unchecked;
            return Err(refuse(Error::LoginInterrupted(error.into())));
        }
    };

    // A client that hangs up cancels this future. A guesser could hang up on every slow answer, so that is audited too.
    let mut error_if_cancelled = scopeguard::guard(Error::LoginAbandoned, |error| drop(refuse(error)));
    let queue_rank = permit.queue_rank;
    let mut reading = &first;
    let mut check = PasswordCheck::new(context, Credentials { name, password: &reading.password, queue_rank });
    check.follow(route.clone()).await;
    if check.outcome() == CheckOutcome::Wrong {
        *error_if_cancelled = Error::WrongPassword;
    }
    check.imitate_the_others(chosen).await;
    if check.verdict.is_none() && check.outage.is_none() && !matches!(fallback, Fallback::None) {
        check.asked.clear();
        if let Fallback::Try(second) = &fallback {
            reading = second;
            check.credentials.password = &second.password;
            check.follow(route).await;
        }
        check.imitate_the_others(chosen).await;
    }
    ScopeGuard::into_inner(error_if_cancelled);

    permit.outcome = check.outcome();
    let must_delay = permit.is_from_spraying_address && permit.outcome == CheckOutcome::Wrong;
    drop(permit);

    let refusal = match (check.verdict, check.outage) {
        (Some((provider, verdict)), _) => {
            let factor = reading.code.as_ref().map(|code| FactorProof::Code(code.expose()));
            return complete(context, provider, method, verdict, Evidence { factor, chosen_hash: check.chosen_hash })
                .await;
        }
        // The password may be right at the provider that did not answer.
        (None, Some(outage)) => refuse(Error::ProviderUnavailable(outage)),
        (None, None) => refuse(Error::WrongPassword),
    };
    if must_delay {
        sleep(SPRAYING_DELAY).await;
    }
    Err(refusal)
}

/// Asks one provider about a password as a login would, and logs nobody in. The inner error says why the provider gave
/// no verdict.
pub(crate) async fn check_password(
    context: &Context,
    provider: &LoginProvider,
    name: &str,
    password: &Secret,
) -> Result<Result<Verdict, String>, Error> {
    let permit = context.core.password_throttle.acquire(Guesser::person(context, name, password, None)).await;
    let mut permit = permit.map_err(|wait| Error::RateLimited { limit: Limit::WrongPasswords, wait })?;
    let mut check = PasswordCheck::new(context, Credentials { name, password, queue_rank: permit.queue_rank });
    check.ask(provider).await;
    permit.outcome = check.outcome();
    Ok(match (check.verdict, check.failure) {
        (Some((_, verdict)), _) => Ok(verdict),
        (None, Some(cause)) => Err(cause),
        (None, None) => Ok(Verdict::Refused),
    })
}

/// What the providers have said about one password so far.
struct PasswordCheck<'a> {
    context: &'a Context,
    credentials: Credentials<'a>,
    asked: Vec<&'a str>,
    /// The provider that knew the password, and whether it lets the person in.
    verdict: Option<(&'a LoginProvider, Verdict)>,
    /// What stood in for the line of the password file that was asked last.
    chosen_hash: Option<Secret>,
    was_refused: bool,
    outage: Option<Outage>,
    /// What the provider behind `outage` said. It is for admins only.
    failure: Option<String>,
}

impl<'a> PasswordCheck<'a> {
    fn new(context: &'a Context, credentials: Credentials<'a>) -> Self {
        Self {
            context,
            credentials,
            asked: Vec::new(),
            verdict: None,
            chosen_hash: None,
            was_refused: false,
            outage: None,
            failure: None,
        }
    }

    fn outcome(&self) -> CheckOutcome {
        if self.verdict.is_some() {
            CheckOutcome::Right
        } else if self.was_refused {
            CheckOutcome::Wrong
        } else {
            CheckOutcome::Unchecked
        }
    }

    async fn follow(&mut self, route: PasswordRoute<'a>) {
        for owner in route.owners {
            self.ask(owner).await;
            // A file that was too busy to answer may be the one whose password this is.
            if self.verdict.is_some() || (owner.is_htpasswd() && self.outage.is_some()) {
                return;
            }
        }
        for provider in route.directories {
            let Some(directory) = provider.upstream.directory() else { continue };
            let started = Instant::now();
            self.chosen_hash = None;
            let answer = directory.check_if_known(self.credentials).await;
            // A directory that is down may have the name, so the password goes further only after a clear "not here".
            let lacks_name = matches!(answer, Ok(None));
            self.record(provider, started, answer.map(|verdict| verdict.unwrap_or(Verdict::Refused)));
            if !lacks_name {
                return;
            }
        }
        for provider in route.last_resorts {
            self.ask(provider).await;
            if self.verdict.is_some() {
                return;
            }
        }
    }

    async fn ask(&mut self, provider: &'a LoginProvider) {
        let Credentials { name, password, .. } = self.credentials;
        if provider.is_kubeadmin() && (name != KUBEADMIN || password.expose().len() < MIN_KUBEADMIN_PASSWORD_BYTES) {
            return;
        }
        if let Some(passwords) = provider.passwords().await {
            let started = Instant::now();
            self.chosen_hash = self.find_chosen_hash(provider);
            let answer = match (provider.upstream.local_accounts(), &self.chosen_hash) {
                (Some(accounts), Some(hash)) => accounts.check_against(self.credentials, hash).await,
                _ => passwords.check(self.credentials).await,
            };
            self.record(provider, started, answer);
        }
    }

    fn find_chosen_hash(&self, provider: &LoginProvider) -> Option<Secret> {
        let account = provider.upstream.local_accounts()?.account(self.credentials.name)?;
        let identity = identity_name(&provider.name, &account);
        let index = self.context.store().last_known_index();
        chosen_passwords::hash_in_place_of(&index, &identity, &account.password_fingerprint)
    }

    fn record(&mut self, provider: &'a LoginProvider, started: Instant, answer: Result<Verdict, ProviderError>) {
        self.asked.push(&provider.name);
        let is_retired = |account| {
            let index = self.context.store().last_known_index();
            is_retired(&index, &identity_name(&provider.name, account), &account.password_fingerprint)
        };
        match answer {
            Ok(Verdict::Refused) => {
                provider.set_last_refusal_time(started.elapsed());
                self.was_refused = true;
            }
            Ok(Verdict::Accepted(ref account)) if is_retired(account) => self.was_refused = true,
            Ok(verdict) => self.verdict = Some((provider, verdict)),
            Err(error) => {
                self.failure = Some(error.to_string());
                self.outage = Some(provider.report_failure(error));
            }
        }
    }

    /// Makes a refusal take as long, and end the same way, as if every provider had been asked. Otherwise it would
    /// show where the name belongs, and so that it exists.
    async fn imitate_the_others(&mut self, chosen: Option<&'a LoginProvider>) {
        if self.verdict.is_some() {
            return;
        }
        for provider in self.context.settings.providers_or(chosen) {
            if provider.is_kubeadmin() || self.asked.contains(&provider.name.as_str()) {
                continue;
            }
            let Some(passwords) = provider.upstream.passwords() else { continue };
            if provider.is_htpasswd() {
                // The password stays in this process, and the verdict does not count.
                match passwords.check(self.credentials).await {
                    Ok(_) => self.was_refused = true,
                    Err(error) => self.outage = Some(provider.report_failure(error)),
                }
            } else if provider.fault().is_some() {
                self.outage.get_or_insert_with(|| Outage::ProviderDown(provider.name.clone()));
            } else {
                sleep(provider.last_refusal_time().min(MAX_IMITATED_DELAY)).await;
            }
        }
    }
}
