//! A job logs in with its own ID token, under the first rule of `spec.workloadIdentities` that admits it.

use super::claims::{check_times, mismatches, show};
use super::store_new;
use crate::audit::{Decision, Event, Facts};
use crate::context::Context;
use crate::error::{Error, Limit};
use crate::grant::{MAX_ACCESS_TOKEN_SECONDS, TokenResponse, token_lifetime, within};
use crate::outage::Outage;
use crate::refusal::Refusal;
use crate::workloads::Workload;
use portcullis_api::oauth::{OAuthAccessToken, OAuthClient, Outsider, TokenSource};
use portcullis_api::scope;
use portcullis_pki::signing::unverified_claims;
use serde_json::Value;
use std::collections::hash_map::{Entry, HashMap};

const METHOD: &str = "workload";
/// The audit line of a refusal explains this many rules, those with the fewest mismatches.
const MAX_RULES_EXPLAINED: usize = 3;

pub(super) async fn log_in(context: &Context, client: &OAuthClient, id_token: &str) -> Result<TokenResponse, Refusal> {
    let id_token = id_token.trim();
    let facts = Facts { method: METHOD, ..Facts::default() };
    let claims = unverified_claims(id_token).filter(Value::is_object);
    let claims = claims.ok_or_else(|| context.refuse_with(Error::InvalidIdToken("is not a signed JWT"), facts))?;
    let workload = find_rule(context, id_token, &claims).await;
    let workload =
        workload.map_err(|(error, detail)| context.refuse_with(error, Facts { detail: &detail, ..facts }))?;

    let detail = &format!("sub is {}", show(claims.get("sub")));
    let facts = Facts { user: &workload.user, provider: workload.name(), detail, ..facts };
    let admit = async {
        context.core.exchanged_tokens.require(&workload.user, Limit::Exchanges)?;
        workload.claim_name(context).await
    };
    admit.await.map_err(|error| context.refuse_with(error, facts))?;
    context.audit(Event::Login, Decision::Allow, facts);

    let now = context.now();
    let outsider = Some(Box::new(Outsider::Workload(workload.name().to_owned())));
    let token = OAuthAccessToken {
        client_name: client.metadata.name.clone(),
        client_uid: client.metadata.uid.clone(),
        expires_in: within(token_lifetime(&context.settings, client), Some(now + MAX_ACCESS_TOKEN_SECONDS), now),
        scopes: vec![scope::FULL.to_owned()],
        user_name: workload.user.clone(),
        user_uid: workload.fingerprint.clone(),
        auth_time: now,
        source: TokenSource { outsider, ..TokenSource::default() },
        ..OAuthAccessToken::default()
    };
    context.audited(store_new(context, token)).await
}

/// The error comes with the detail for the audit log.
async fn find_rule<'a>(context: &'a Context, id_token: &str, claims: &Value) -> Result<&'a Workload, (Error, String)> {
    let settings = &context.settings;
    let issuer = claims.get("iss");
    let mut unsigned = (Error::InvalidIdToken("has an issuer that no rule names"), format!("iss is {}", show(issuer)));
    let mut near_misses = Vec::new();
    // Many rules have the same keys, and a stranger must not cost a signature check for each.
    let mut verdicts = HashMap::new();
    for workload in settings.workloads.iter().filter(|it| issuer.is_some_and(|issuer| *issuer == it.rule.spec.issuer)) {
        let found = mismatches(&workload.rule.spec, claims, settings.issuer());
        let rule = format!("rule {}", workload.name());
        // Two clusters can have one issuer's name and different keys, so each rule checks with its own.
        let verdict = match verdicts.entry((&workload.rule.spec.jwks_url, &workload.rule.ca)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let issuers = &context.core.workload_issuers;
                unknown.insert(issuers.is_signed(id_token, &workload.rule, &settings.bundle.egress).await)
            }
        };
        match verdict {
            Ok(true) => {
                check_times(claims, context.now()).map_err(|why| (Error::InvalidIdToken(why), rule.clone()))?;
                if found.is_empty() {
                    return Ok(workload);
                }
                near_misses.push((found.len(), format!("{rule}: {}", found.join(", and "))));
            }
            Ok(false) => unsigned = (Error::InvalidIdToken("is not signed by a key of its issuer"), rule),
            // A later rule must not give the job another identity only because this one could not be checked.
            Err(error) if found.is_empty() => {
                return Err((Error::ProviderUnavailable(Outage::WorkloadIssuerDown), format!("{rule}: {error}")));
            }
            Err(error) => {
                unsigned = (Error::ProviderUnavailable(Outage::WorkloadIssuerDown), format!("{rule}: {error}"))
            }
        }
    }
    if near_misses.is_empty() {
        return Err(unsigned);
    }
    near_misses.sort_by_key(|(count, _)| *count);
    let explained: Vec<String> = near_misses.into_iter().take(MAX_RULES_EXPLAINED).map(|(_, why)| why).collect();
    Err((Error::ClaimMismatch, explained.join("; ")))
}
