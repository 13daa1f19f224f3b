//! The three ways to get a session.

mod browser;
mod device;
mod password;

use super::discovery::Site;
use super::issuer::{Line, Tokens};
use super::options::LoginOptions;
use crate::terminal::one_line;
use anyhow::{Context, Result, anyhow};
use portcullis_api::Secret;
use portcullis_api::well_known::KUBECTL_CLIENT;
use portcullis_pki::token::{random_text, sha256_base64url};
use url::Url;

const SCOPE: &str = "user:full offline_access";

struct Flow<'a> {
    site: &'a Site,
    line: &'a Line<'a>,
    provider: Option<&'a str>,
}

pub(super) async fn run(site: &Site, line: &Line<'_>, options: &LoginOptions) -> Result<Tokens> {
    let flow = Flow { site, line, provider: options.provider.as_deref() };
    match &options.user {
        Some(name) => flow.by_password(name).await,
        None if options.browser || (!options.device && browser::is_at_hand()) => flow.by_browser().await,
        None => flow.by_device().await,
    }
}

/// One request for a code, which only its maker can redeem.
struct CodeRequest {
    url: Url,
    redirect: String,
    state: Secret,
    verifier: Secret,
}

impl Flow<'_> {
    fn code_request(&self, redirect: String) -> Result<CodeRequest> {
        let (state, verifier) = (random_text()?, random_text()?);
        let mut url = self.site.authorization_endpoint.clone();
        url.query_pairs_mut()
            .extend_pairs([("client_id", KUBECTL_CLIENT), ("response_type", "code"), ("scope", SCOPE)])
            .extend_pairs([("redirect_uri", &redirect), ("state", &state)])
            .extend_pairs([
                ("code_challenge_method", "S256"),
                ("code_challenge", &sha256_base64url(verifier.as_bytes())),
            ])
            .extend_pairs(self.provider.map(|provider| ("idp", provider)));
        Ok(CodeRequest { url, redirect, state: state.into(), verifier: verifier.into() })
    }

    async fn redeem(&self, request: &CodeRequest, code: &Secret) -> Result<Tokens> {
        let form = [
            ("grant_type", "authorization_code"),
            ("code", code.expose()),
            ("redirect_uri", &request.redirect),
            ("code_verifier", request.verifier.expose()),
        ];
        self.line.grant(&form).await.context("the issuer gave no token")
    }
}

/// The code or the refusal in a callback's query. `None` if it does not answer the request with this `state`.
fn callback(query: &str, state: &Secret) -> Option<Result<Secret>> {
    let value = |name: &str| {
        url::form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    };
    value("state").map(Secret::from).filter(|answered| answered == state)?;
    match value("error") {
        Some(code) => {
            Some(Err(anyhow!("the login was refused: {}", one_line(&value("error_description").unwrap_or(code)))))
        }
        None => value("code").map(|code| Ok(code.into())),
    }
}
