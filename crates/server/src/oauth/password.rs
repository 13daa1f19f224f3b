//! Checks a name and password against the providers that take them.

use super::Call;
use super::authenticate::{Attempt, Method};
use super::problem::Problem;
use super::throttle::Outcome;
use crate::audit::{Decision, Event, Facts};
use crate::login_provider::{LoginProvider, Yields};
use crate::replica::Outage;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use portcullis_api::Secret;
use portcullis_api::user::User;
use portcullis_api::well_known::KUBEADMIN;
use portcullis_providers::{Credentials, Verdict};
use std::time::Duration;
use tokio::time::timeout;

/// As in OpenShift: the one account that is always cluster-admin cannot have a short password.
const MIN_KUBEADMIN_PASSWORD: usize = 23;
/// After this, the next provider is asked as well, so that a slow one holds up only its own users.
const HEAD_START: Duration = Duration::from_millis(700);
const SPRAYERS_PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Answers<'a> {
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
        let all = self.settings.providers.iter().map(AsRef::as_ref);
        let candidates = only.map_or_else(|| all.collect(), |provider| vec![provider]);
        let answers = ask_in_order(candidates, Credentials { name, password, suspicion: turn.suspicion }).await;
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
}

async fn ask_in_order<'a>(mut providers: Vec<&'a LoginProvider>, credentials: Credentials<'_>) -> Answers<'a> {
    let is_kubeadmin = |provider: &LoginProvider| matches!(provider.yields, Yields::Kubeadmin { .. });
    let may_be_kubeadmin =
        credentials.name == KUBEADMIN && credentials.password.expose().len() >= MIN_KUBEADMIN_PASSWORD;
    providers.retain(|provider| may_be_kubeadmin || !is_kubeadmin(provider));
    // kubeadmin goes first, so that its password reaches no other provider.
    providers.sort_by_cached_key(|provider| (!is_kubeadmin(provider), provider.fault().is_some()));

    let ask = async |provider: &'a LoginProvider| match provider.passwords().await {
        Some(passwords) => (provider, Some(passwords.check(credentials).await)),
        None => (provider, None),
    };
    let (mut answers, mut asked, mut rest) = (Answers::default(), FuturesUnordered::new(), providers.into_iter());
    loop {
        let next = rest.next();
        asked.extend(next.map(ask));
        let answer = match next {
            Some(provider) if !provider.is_local() => timeout(HEAD_START, asked.next()).await,
            _ => Ok(asked.next().await),
        };
        match answer {
            Ok(None) => return answers,
            Ok(Some((_, Some(Ok(Verdict::Refused))))) => answers.any_refused = true,
            Ok(Some((provider, Some(Ok(verdict))))) => return Answers { known: Some((provider, verdict)), ..answers },
            Ok(Some((provider, Some(Err(error))))) => {
                answers.outage = Some(provider.failed(error));
                if is_kubeadmin(provider) {
                    return answers;
                }
            }
            Ok(Some((_, None))) | Err(_) => {}
        }
    }
}
