//! Tries a login at one provider for an admin, and tells how each step went. It writes nothing, and issues nothing.

mod steps;
#[cfg(test)]
mod tests;

use crate::audit::{Decision, Event, Facts, Reason};
use crate::caller::{Caller, Right};
use crate::cluster::Action;
use crate::context::Context;
use crate::error::Error;
use crate::login::{self, TrialAnswer};
use crate::provider::LoginProvider;
use crate::refusal::Refusal;
use portcullis_api::kinds;
use portcullis_api::provider_trial::StepName::{InForce, Password, Reachable};
use portcullis_api::provider_trial::{StepName, TRIAL_PATH, Trial, TrialRequest};
use portcullis_api::well_known::{CLUSTER, callback_url};
use portcullis_pki::seal::Purpose;
use serde::{Deserialize, Serialize};
use steps::Steps;
use url::Url;

const TICKET_SECONDS: i64 = 10 * 60;
const MAX_FIELD_BYTES: usize = 1024;

/// What the address for a browser holds. Whoever has it learns only what their own login would give.
#[derive(Serialize, Deserialize)]
struct Ticket {
    provider: String,
    tested_by: String,
}

/// The caller must be allowed to change the login settings. Such a person could let themselves in as anyone, so it
/// gives nothing away that a trial shows a right password without asking for a second factor.
pub async fn run(caller: &Caller, request: &TrialRequest) -> Result<Trial, Refusal> {
    let context = &caller.context;
    let attempt = async {
        let holder = if context.settings.bundle.oauth.is_some() { kinds::OAUTH } else { kinds::PORTCULLIS };
        let update = Action { verb: "update", group: holder.group, resource: holder.plural, name: CLUSTER };
        caller.require(Right::Other(update)).await?;
        check(request)?;
        try_provider(context, caller.name(), request).await
    };
    conclude(context, caller.name(), attempt.await)
}

fn check(request: &TrialRequest) -> Result<(), Error> {
    let TrialRequest { provider, user, password } = request;
    if [provider, user, password.expose()].iter().any(|field| field.len() > MAX_FIELD_BYTES) {
        return Err(Error::Malformed(format!("a name or a password may have at most {MAX_FIELD_BYTES} bytes")));
    }
    if user.is_empty() != password.is_empty() {
        return Err(Error::Malformed("give both a user and a password, or neither".to_owned()));
    }
    Ok(())
}

async fn try_provider(context: &Context, tested_by: &str, request: &TrialRequest) -> Result<Steps, Error> {
    let mut steps = Steps::new(&request.provider);
    let Some(provider) = find_provider(context, &request.provider) else {
        return Ok(steps.fail(InForce, "no provider of this name is in force; `portcullis provider list` may say why"));
    };
    let probe = provider.upstream.probe().await;
    match &probe {
        Err(fault) if !provider.upstream.is_usable() => return Ok(steps.fail(InForce, fault)),
        _ => steps.pass(InForce, "the replicas have it"),
    }
    match probe {
        Ok(()) if provider.is_htpasswd() => steps.pass(Reachable, "its password file is loaded"),
        Ok(()) if provider.upstream.front_proxy().is_some() => {
            steps.skip(Reachable, "its proxy connects to the replicas")
        }
        Ok(()) => steps.pass(Reachable, "it answers a replica"),
        // A probe also fails after logins have. Only a login that works clears that, so the trial goes on to one.
        Err(fault) => steps.note_failure(Reachable, fault),
    }

    if !request.user.is_empty() {
        if provider.passwords().await.is_none() {
            return Ok(steps.fail(Password, "this provider takes no passwords; leave out the user"));
        }
        let verdict = login::check_password(context, provider, &request.user, &request.password).await?;
        return steps.follow(context, provider, Password, verdict).await;
    }
    if provider.upstream.redirects().is_some() {
        let ticket = Ticket { provider: provider.name.clone(), tested_by: tested_by.to_owned() };
        let ticket = context.settings.sealer.seal(Purpose::ProviderTrial, &ticket, context.now() + TICKET_SECONDS)?;
        let issuer = context.settings.issuer();
        let callback = callback_url(issuer, &provider.name);
        steps.skip(StepName::Login, format!("it happens in a browser, and needs the redirect URI {callback}"));
        steps.trial.url = Some(format!("{issuer}{TRIAL_PATH}?ticket={ticket}"));
    } else if provider.upstream.front_proxy().is_some() {
        steps.skip(StepName::Login, "only its proxy can vouch for someone, so log in through that");
    } else {
        steps.skip(Password, "no user was given");
    }
    Ok(steps)
}

/// The bootstrap administrator's is no provider that an admin has added.
fn find_provider<'a>(context: &'a Context, name: &str) -> Option<&'a LoginProvider> {
    context.settings.provider(name).filter(|provider| !provider.is_kubeadmin())
}

/// Returns the provider's address, for a browser that has opened the address of a trial.
pub async fn begin_in_browser(context: &Context, ticket: &str, csrf_cookie: &str) -> Result<Url, Refusal> {
    let has_expired = || Error::Malformed("this address has expired; run `portcullis provider test` again".to_owned());
    let ticket: Ticket = context.open(Purpose::ProviderTrial, ticket).ok_or_else(|| context.refuse(has_expired()))?;
    let provider = find_provider(context, &ticket.provider);
    let provider = provider.ok_or_else(|| context.refuse(Error::UnknownProvider("this address")))?;
    let redirect_uri = callback_url(context.settings.issuer(), &provider.name);
    login::begin_trial(context, provider, &redirect_uri, csrf_cookie, ticket.tested_by).await
}

/// Goes on from the answer with which the browser has come back.
pub async fn finish_in_browser(
    context: &Context,
    provider: &LoginProvider,
    answer: TrialAnswer,
) -> Result<Trial, Refusal> {
    let steps = Steps::new(&provider.name).follow(context, provider, StepName::Login, answer.verdict).await;
    conclude(context, &answer.tested_by, steps)
}

/// Writes the trial's one line in the audit log.
fn conclude(context: &Context, actor: &str, steps: Result<Steps, Error>) -> Result<Trial, Refusal> {
    let facts = Facts { actor, source: Some(context.source), ..Facts::default() };
    let refuse = |error| Refusal::of_attempt(&context.core, Some(Event::ProviderTested), error, facts);
    let trial = steps.map_err(refuse)?.trial;
    let failed = trial.failed_step();
    let decision = match failed {
        None => Decision::Allow,
        Some(InForce | Reachable) => Decision::Error(Reason::ProviderUnavailable),
        Some(_) => Decision::Deny(Reason::ProviderDenied),
    };
    let detail = failed.map(|step| format!("it failed at the step {step}")).unwrap_or_default();
    let provider = find_provider(context, &trial.provider).map_or("", |provider| &provider.name);
    let facts = Facts { provider, user: &trial.user, identity: &trial.identity, detail: &detail, ..facts };
    context.audit(Event::ProviderTested, decision, facts);
    Ok(trial)
}
