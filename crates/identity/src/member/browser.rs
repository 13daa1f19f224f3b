//! A browser's login at a member, by way of the hub's pages.
//!
//! Nothing is stored meanwhile. `state` is sealed and tied to the browser's CSRF cookie, and the PKCE code verifier is
//! derived from it.

use super::link;
use super::tickets::{redeem, require_link};
use crate::context::Context;
use crate::error::{Error, Limit};
use crate::login::{Authenticated, complete_from_hub};
use crate::refusal::Refusal;
use portcullis_api::Secret;
use portcullis_api::link::Redeem;
use portcullis_api::network::network_of;
use portcullis_api::well_known::AUTHORIZE_PATH;
use portcullis_pki::seal::Purpose;
use portcullis_pki::token::sha256_base64url;
use serde::{Deserialize, Serialize};
use url::Url;

/// This is long enough for a second factor, or for a forgotten password.
const STATE_SECONDS: i64 = 15 * 60;

#[derive(Serialize, Deserialize)]
struct State {
    binding: Secret,
    /// Where the browser goes after the login.
    then: String,
}

fn derive(context: &Context, label: &str, from: &str) -> Secret {
    context.settings.sealer.derive(Purpose::Link, &[label, from]).into()
}

/// The hub's issuer, if this cluster is a member.
pub fn hub_url(context: &Context) -> Option<String> {
    Some(link(&context.store().last_known_index())?.hub.url.clone())
}

/// Returns the hub's address to send the browser to. [`finish_login`] gives `then` back.
pub fn begin_login(context: &Context, csrf_cookie: &str, then: String) -> Result<Url, Refusal> {
    let steps = || {
        let link = require_link(context)?;
        let state = State { binding: derive(context, "binding", csrf_cookie), then };
        let state = context.settings.sealer.seal(Purpose::Link, &state, context.now() + STATE_SECONDS)?;
        let code_challenge = sha256_base64url(derive(context, "verifier", &state).expose().as_bytes());
        let query = [("member", &link.member), ("state", &state), ("code_challenge", &code_challenge)];
        Url::parse_with_params(&format!("{}{AUTHORIZE_PATH}", link.hub.url), query).map_err(|_| Error::UnknownTarget)
    };
    steps().map_err(|error| context.refuse(error))
}

/// Returns the login, and where the browser is to go next.
pub async fn finish_login(
    context: &Context,
    csrf_cookie: Option<&str>,
    sealed_state: &str,
    ticket: &str,
) -> Result<(Authenticated, String), Refusal> {
    let steps = async {
        let is_this_browsers =
            |state: &State| csrf_cookie.is_some_and(|csrf| state.binding == derive(context, "binding", csrf));
        let state = context.open(Purpose::Link, sealed_state).filter(is_this_browsers).ok_or(Error::ForeignCallback)?;
        context.core.exchanges.require(&network_of(context.source).to_string(), Limit::Exchanges)?;
        let code_verifier = Some(derive(context, "verifier", sealed_state));
        let (login, _) = redeem(context, &Redeem { ticket: ticket.into(), code_verifier }).await?;
        Ok((login, state.then))
    };
    let (login, then) = context.audited(steps).await?;
    Ok((complete_from_hub(context, login)?, then))
}
