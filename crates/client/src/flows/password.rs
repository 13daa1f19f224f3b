//! A password, sent as Basic credentials with the request for a code.

use super::{Flow, callback};
use crate::issuer::{Tokens, send};
use crate::terminal::one_line;
use anyhow::{Context, Result, bail, ensure};
use reqwest::header::{CONTENT_TYPE, LOCATION, WWW_AUTHENTICATE};

/// Nothing listens here: the code is read from the redirect itself.
const REDIRECT: &str = "http://127.0.0.1/callback";
const NO_PASSWORDS: &str = "this provider takes no password from the command line; log in without --user";

impl Flow<'_> {
    pub(super) async fn by_password(&self, name: &str) -> Result<Tokens> {
        ensure!(!name.is_empty() && !name.contains(':'), "--user must be an account's name, which has no ':'");
        let password = crate::password::read(&format!("Password for {name}: "))?;
        let request = self.code_request(REDIRECT.to_owned())?;
        let asked = self.line.client.get(request.url.clone()).header("x-csrf-token", "1");
        let answer = send(asked.basic_auth(name, Some(password.expose()))).await;
        let answer = answer.with_context(|| format!("cannot reach {}", self.site.issuer.url))?;
        let is_sentence = answer.header(CONTENT_TYPE).is_none_or(|kind| kind.starts_with("text/plain"));
        match answer.status {
            302 => {
                let query = answer.header(LOCATION).and_then(|location| location.strip_prefix(&format!("{REDIRECT}?")));
                let code = query.and_then(|query| callback(query, &request.state)).context(NO_PASSWORDS)??;
                self.redeem(&request, &code).await
            }
            401 if answer.headers.contains_key(WWW_AUTHENTICATE) => bail!("wrong name or password; try again"),
            401 if is_sentence => bail!("the login was refused: {}", one_line(&String::from_utf8_lossy(&answer.body))),
            _ => bail!("the login failed: {}", answer.failure()),
        }
    }
}
