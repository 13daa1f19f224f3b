//! A child token: a narrower token for a script or an agent.
//!
//! It is held to its scopes, and a review judges its parent in its place. So it has the parent's user and groups, and
//! ends when the parent does. It never outlasts the token that was shown for it, so a stolen access token cannot be
//! stretched. To last as long as a session, it must be made from the refresh token.

use super::{Parameters, store_new};
use crate::audit::Facts;
use crate::context::Context;
use crate::error::{Error, Limit};
use crate::grant::{TokenResponse, within};
use crate::refusal::Refusal;
use crate::review::{MAX_CHILD_DEPTH, ScopeEnforcer, ValidToken};
use portcullis_api::names;
use portcullis_api::oauth::{OAuthAccessToken, TokenSource};
use portcullis_api::scope::{self, MAX_SCOPES, Scope};
use std::collections::BTreeSet;

const DEFAULT_SECONDS: i64 = 60 * 60;
const MAX_SECONDS: i64 = 24 * 60 * 60;
/// A user's oldest tokens are revoked beyond a larger limit, and a script must not push out its owner's sessions.
const MAX_CHILDREN_PER_USER: usize = 200;

pub(super) async fn issue(
    context: &Context,
    parent: &ValidToken,
    parameters: Parameters<'_>,
) -> Result<TokenResponse, Refusal> {
    let of_parent = parent.outline();
    let steps = async {
        let scopes = narrower_scopes(&of_parent.scopes, parameters.scope)?;
        let lifetime = lifetime(parameters.expires_in)?;
        names::label_value(parameters.purpose).map_err(|rule| Error::Malformed(format!("the token's name {rule}")))?;
        require_room(context, parent)?;
        require_usable(context, &scopes).await?;
        let child = OAuthAccessToken {
            client_name: of_parent.client_name.clone(),
            client_uid: of_parent.client_uid.clone(),
            expires_in: within(lifetime, parent.expires_at, context.now()),
            scopes,
            user_name: of_parent.user_name.clone(),
            user_uid: of_parent.user_uid.clone(),
            identity: of_parent.identity.clone(),
            amr: of_parent.amr.clone(),
            auth_time: parent.token.auth_time,
            parent: parent.token.name().into(),
            purpose: parameters.purpose.into(),
            // A recheck may spend the provider's token, so only the parent holds it.
            source: TokenSource {
                account: Box::default(),
                parent_uid: parent.token.uid().into(),
                ..of_parent.source.clone()
            },
            ..OAuthAccessToken::default()
        };
        store_new(context, child).await
    };
    let facts = Facts { user: &of_parent.user_name, parent: parent.token.name(), ..Facts::default() };
    steps.await.map_err(|error| context.refuse_with(error, facts))
}

/// The roles that are asked for, and the scopes that `kubectl auth` needs if the parent has them.
fn narrower_scopes(of_parent: &[String], requested: &str) -> Result<Vec<String>, Error> {
    let parent_has = |wanted: &str| !scope::is_restricted(of_parent) || scope::includes(of_parent, wanted);
    let mut scopes = scope::parse_list(requested).map_err(Error::InvalidScope)?;
    for requested in &scopes {
        // With an escalating scope, a child could make itself a token that has no parent.
        let Some(Scope::Role { role, namespace, escalating: false }) = Scope::parse(requested) else {
            return Err(Error::InvalidScope("a child token takes only scopes of the form role:ROLE:NAMESPACE"));
        };
        let covers = |held: &String| {
            matches!(Scope::parse(held), Some(Scope::Role { role: held_role, namespace: held_in, .. })
                if held_role == role && (held_in == "*" || held_in == namespace))
        };
        if !parent_has(requested) && !of_parent.iter().any(covers) {
            return Err(Error::InvalidScope("a child token cannot have a scope that its parent lacks"));
        }
    }
    scopes.extend([scope::INFO, scope::CHECK_ACCESS].into_iter().filter(|scope| parent_has(scope)).map(str::to_owned));
    if scopes.len() > MAX_SCOPES {
        return Err(Error::InvalidScope("a child token can be for at most 30 namespaces"));
    }
    Ok(scopes)
}

fn lifetime(parameter: &str) -> Result<i64, Error> {
    match parameter.parse() {
        _ if parameter.is_empty() => Ok(DEFAULT_SECONDS),
        Ok(seconds @ 1..=MAX_SECONDS) => Ok(seconds),
        _ => Err(Error::ExchangeRefused("a child token lasts from 1 second to 24 hours")),
    }
}

fn require_room(context: &Context, parent: &ValidToken) -> Result<(), Error> {
    let user = &parent.outline().user_name;
    let index = context.store().index()?;
    let ancestors = std::iter::successors(Some(&parent.token), |token| index.token(&token.outline.parent));
    if ancestors.take(MAX_CHILD_DEPTH + 1).count() > MAX_CHILD_DEPTH {
        return Err(Error::ExchangeRefused("child tokens go only three generations deep"));
    }
    let children = index.token_outlines_of(user).iter().filter(|(outline, _)| outline.is_child());
    if children.map(|(_, count)| count).sum::<usize>() >= MAX_CHILDREN_PER_USER {
        return Err(Error::ExchangeRefused("you have 200 child tokens; end some in the console, or let them expire"));
    }
    context.core.exchanged_tokens.require(user, Limit::Exchanges)
}

/// A token that would be refused everywhere is better not given.
async fn require_usable(context: &Context, scopes: &[String]) -> Result<(), Error> {
    let settings = &context.settings;
    if ScopeEnforcer::at_gateway(settings) == ScopeEnforcer::ApiServer && !settings.bundle.scopes_enforced {
        return Err(Error::ExchangeRefused(
            "this cluster's API servers do not enforce scopes, so it has no child tokens; see `portcullis doctor`",
        ));
    }
    let mut roles = BTreeSet::new();
    for scope in scopes {
        if let Some(Scope::Role { role, .. }) = Scope::parse(scope)
            && roles.insert(role)
            && !context.core.cluster.role_covers_anything(role).await?
        {
            return Err(Error::RoleCoversNothing(role.to_owned()));
        }
    }
    Ok(())
}
