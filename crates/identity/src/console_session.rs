//! The secrets of the console, which is an OAuth client that stores nothing.

use crate::context::Context;
use crate::refusal::Refusal;
use portcullis_api::Secret;
use portcullis_pki::seal::Purpose;

/// PKCE's code verifier. It is derived from the browser's CSRF cookie, so no other browser can finish the login.
pub fn code_verifier(context: &Context, csrf_cookie: &str, state: &str) -> String {
    context.settings.sealer.derive(Purpose::Console, &[csrf_cookie, state])
}

/// The cookie has no end of its own, because its token is reviewed on every request.
pub fn cookie_for(context: &Context, token: &Secret) -> Result<String, Refusal> {
    context.settings.sealer.seal(Purpose::Console, token, i64::MAX).map_err(|error| context.refuse(error))
}

pub fn token_in(context: &Context, cookie: &str) -> Option<Secret> {
    context.open(Purpose::Console, cookie)
}
