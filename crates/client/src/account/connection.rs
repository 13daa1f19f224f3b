//! Requests to the issuer's account endpoints, with the token of a kubeconfig context.

use super::options::AccountOptions;
use crate::cache::SessionFile;
use crate::discovery;
use crate::http::{self, RequestError, Response, Server};
use crate::kubeconfig::{Credentials, Kubeconfig};
use crate::session::current_session;
use crate::trust::ServerVerifier;
use anyhow::{Context, Result, anyhow, bail};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use portcullis_api::account::{ACCOUNT_PATH, OwnAccount};
use portcullis_api::login_method::Method;
use portcullis_api::names::{decode_account, shell_word};
use portcullis_clock::Clock;
use reqwest::RequestBuilder;
use reqwest::header::DATE;
use serde::de::DeserializeOwned;

/// The OAuth error with which the issuer asks for a fresh login.
const LOGIN_REQUIRED: &str = "login_required";

pub(super) struct Connection<'a> {
    options: &'a AccountOptions,
    clock: &'a Clock,
    credentials: Credentials,
    pub issuer: Server,
    /// The account as it was when the command started.
    pub account: OwnAccount,
    /// Whether the login was recent enough, at that time, to change a password or a factor.
    is_fresh: bool,
}

impl<'a> Connection<'a> {
    pub async fn open(options: &'a AccountOptions, clock: &'a Clock) -> Result<Self> {
        let kubeconfig = Kubeconfig::read(options.kubeconfig.as_deref())?;
        let credentials = kubeconfig.credentials_of(options.context.as_deref())?;
        let issuer = match &credentials {
            Credentials::Session(key) => current_session(key, false, clock).await?.issuer.server()?,
            Credentials::Token { server, .. } => {
                let mut verifier = ServerVerifier::new(None, &options.ca_fingerprint, &kubeconfig)?;
                discovery::issuer_of(&discovery::parse_address(server)?, &mut verifier).await?
            }
        };
        let mut connection =
            Self { options, clock, credentials, issuer, account: OwnAccount::default(), is_fresh: false };
        let response = connection.send(|http, url| http.get(url), ACCOUNT_PATH).await?;
        connection.account = parse(&response)?;
        // This machine's clock may be wrong, and it is the issuer's that counts.
        let now = time_of(&response).unwrap_or_else(|| clock.now());
        connection.is_fresh = connection.account.fresh_until.is_some_and(|end| now < end);
        Ok(connection)
    }

    /// The member's name, if the context is a member's and the account is at its hub.
    pub fn member(&self) -> Option<&str> {
        match &self.credentials {
            Credentials::Session(key) => key.member.as_deref(),
            Credentials::Token { .. } => None,
        }
    }

    /// Commands call this before they ask for anything, so that nobody types in vain.
    pub fn require_fresh_login(&self) -> Result<()> {
        if self.is_fresh { Ok(()) } else { Err(self.stale_login()) }
    }

    /// A refusal of what was sent is a [`RequestError::Refused`].
    pub async fn post<T: DeserializeOwned>(&self, path: &str, form: &[(&str, &str)]) -> Result<T> {
        parse(&self.send(|http, url| http.post(url).form(form), path).await?)
    }

    /// Forgets a session that the issuer has ended, so that kubectl says at once how to log in again.
    pub async fn forget_session(&self) -> Result<()> {
        if let Credentials::Session(key) = &self.credentials {
            SessionFile::of(key)?.lock().await?.remove()?;
        }
        Ok(())
    }

    /// Returns the command that repeats this login, in the same kubeconfig.
    pub fn login_command(&self) -> String {
        let command = match &self.credentials {
            Credentials::Session(key) => key.login_command(),
            Credentials::Token { server, .. } => oc_login_command(server, &self.account),
        };
        match &self.options.kubeconfig {
            Some(path) => format!("{command} --kubeconfig={}", shell_word(&path.to_string_lossy())),
            None => command,
        }
    }

    fn stale_login(&self) -> anyhow::Error {
        if let Some(flag) = instead_of_device_code(&self.account) {
            let command = self.login_command();
            return anyhow!(
                "a login with a device code cannot do this; use the console, or first run: {command} {flag}"
            );
        }
        let proof = if self.account.factors.is_empty() { "" } else { ", with your second factor" };
        anyhow!("this needs a login from the last few minutes{proof}; first run: {}", self.login_command())
    }

    async fn send(&self, build: impl Fn(&reqwest::Client, &str) -> RequestBuilder, path: &str) -> Result<Response> {
        let issuer = self.issuer.origin.url();
        let attempt = async |was_refused| {
            // The token is fetched each time, because it may have come due while the person was typing.
            let token = match &self.credentials {
                Credentials::Session(key) => current_session(key, was_refused, self.clock).await?.tokens.access,
                Credentials::Token { token, .. } => token.clone(),
            };
            let request = build(&self.issuer.client()?, &format!("{issuer}{path}")).bearer_auth(token.expose());
            http::send(request).await.with_context(|| format!("cannot reach {issuer}"))
        };
        let mut response = attempt(false).await?;
        if refuses_token(&response) && matches!(self.credentials, Credentials::Session(_)) {
            response = attempt(true).await?;
        }
        match response.status {
            200..300 => Ok(response),
            _ if refuses_token(&response) => bail!("your session has ended; log in again: {}", self.login_command()),
            404 if path == ACCOUNT_PATH => bail!("{issuer} does not offer this; ask your administrator to upgrade it"),
            _ if asks_for_login(&response) => Err(self.stale_login()),
            _ => Err(response.to_error().into()),
        }
    }
}

fn asks_for_login(response: &Response) -> bool {
    matches!(response.to_error(), RequestError::Refused { code, .. } if code == LOGIN_REQUIRED)
}

fn refuses_token(response: &Response) -> bool {
    response.status == 401 && !asks_for_login(response)
}

fn time_of(response: &Response) -> Option<Timestamp> {
    DateTimeParser::new().parse_timestamp(response.header(DATE)?).ok()
}

fn parse<T: DeserializeOwned>(response: &Response) -> Result<T> {
    // The parser's own message could quote a secret.
    serde_json::from_slice(&response.body).ok().context("cannot read the issuer's answer")
}

fn used(account: &OwnAccount, method: Method) -> bool {
    account.methods.iter().any(|used| used == method.as_str())
}

/// Returns the name that the person types to log in. The Identity holds it only for an account in a password file.
fn typed_name(account: &OwnAccount) -> Option<String> {
    let (_, id) = account.identity.split_once(':').filter(|_| account.has_password)?;
    Some(shell_word(&decode_account(id)))
}

/// A device code is never a fresh proof, and `login` would choose one again. This is the flag for another way.
fn instead_of_device_code(account: &OwnAccount) -> Option<String> {
    let factors = &account.factors;
    let needs_no_browser = factors.is_empty() || factors.iter().any(|factor| factor.r#type == Method::Totp.as_str());
    used(account, Method::Device).then(|| match typed_name(account) {
        Some(name) if needs_no_browser => format!("--user={name}"),
        _ => "--browser".to_owned(),
    })
}

fn oc_login_command(server: &str, account: &OwnAccount) -> String {
    let command = format!("oc login {}", shell_word(server));
    match (used(account, Method::Basic), typed_name(account)) {
        (true, Some(name)) => format!("{command} --username={name}"),
        (false, _) if !account.identity.is_empty() => format!("{command} --web"),
        _ => command,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oc_command_repeats_the_way_in_which_the_person_logged_in() {
        for (identity, method, has_password, flags) in [
            ("staff:b64:YS9i", "basic", true, " --username=a/b"),
            ("staff:Zoë Å", "basic", true, " --username='Zoë Å'"),
            ("ldap:dWlk", "basic", false, ""),
            ("corp:1234", "redirect", false, " --web"),
            ("", "", false, ""),
        ] {
            let methods = vec![method.to_owned()];
            let account = OwnAccount { identity: identity.to_owned(), methods, has_password, ..OwnAccount::default() };
            assert_eq!(oc_login_command("https://a.example", &account), format!("oc login https://a.example{flags}"));
        }
    }

    #[test]
    fn after_a_device_code_the_advice_is_another_way_to_log_in() {
        for (method, has_password, factor, flag) in [
            ("device", true, "totp", Some("--user=alice")),
            ("device", true, "passkey", Some("--browser")),
            ("device", false, "totp", Some("--browser")),
            ("form", true, "totp", None),
        ] {
            let fields = serde_json::json!({
                "identity": "staff:alice",
                "methods": [method],
                "hasPassword": has_password,
                "factors": [{"type": factor}],
            });
            assert_eq!(instead_of_device_code(&serde_json::from_value(fields).unwrap()).as_deref(), flag);
        }
    }
}
