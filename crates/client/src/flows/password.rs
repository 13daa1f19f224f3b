//! Logs in with a password, which is sent as Basic credentials with the authorization request.

use super::authorization_code::{AuthorizationRequest, parse_response};
use super::context::LoginContext;
use crate::issuer::Tokens;
use crate::terminal::one_line;
use crate::{http, password};
use anyhow::{Context, Result, bail, ensure};
use portcullis_api::Secret;
use portcullis_api::account::SECOND_FACTOR_HEADER;
use reqwest::header::{CONTENT_TYPE, LOCATION, WWW_AUTHENTICATE};
use std::io::{IsTerminal, stdin};

/// Nothing listens here: the code is read from the redirect itself.
const REDIRECT_URI: &str = "http://127.0.0.1/callback";
const NO_PASSWORDS: &str = "this provider takes no password from the command line; log in without --user";
const USE_A_BROWSER: &str = "try again, or with a passkey, log in without --user";

pub(crate) async fn log_in(context: &LoginContext<'_>, account: &str) -> Result<Tokens> {
    ensure!(!account.is_empty() && !account.contains(':'), "--user must be an account's name, which has no ':'");
    let password = password::read(&format!("Password for {account}: "))?;
    let authorization = AuthorizationRequest::new(context, REDIRECT_URI.to_owned())?;
    let send = async |password: &Secret| {
        let request = context.issuer.http.get(authorization.url.clone());
        let request = request.header("x-csrf-token", "1").basic_auth(account, Some(password.expose()));
        http::send(request).await.with_context(|| format!("cannot reach {}", context.discovered.issuer.url))
    };
    let mut response = send(&password).await?;
    // The refusal is the same for a wrong password, so that it tells a guesser nothing.
    if response.status == 401 && response.headers.contains_key(SECOND_FACTOR_HEADER) && stdin().is_terminal() {
        let code = password::read_code("Code from your authenticator app, or a recovery code (Enter if none): ")?;
        ensure!(!code.is_empty(), "wrong name or password, or a code is needed; {USE_A_BROWSER}");
        response = send(&format!("{}{}", password.expose(), code.expose()).into()).await?;
    }
    let is_plain_text = response.header(CONTENT_TYPE).is_none_or(|media_type| media_type.starts_with("text/plain"));
    match response.status {
        302 => {
            // A redirect to anywhere else leads to a provider's own login page.
            let location = response.header(LOCATION).context(NO_PASSWORDS)?;
            let query = location.strip_prefix(&format!("{REDIRECT_URI}?")).context(NO_PASSWORDS)?;
            let code = parse_response(query, &authorization.state).context(NO_PASSWORDS)??;
            authorization.exchange(context, &code).await
        }
        401 if response.headers.contains_key(WWW_AUTHENTICATE) => bail!("wrong name or password; try again"),
        401 if is_plain_text => bail!("the login was refused: {}", one_line(&String::from_utf8_lossy(&response.body))),
        _ => bail!("the login failed: {}", response.to_error()),
    }
}
