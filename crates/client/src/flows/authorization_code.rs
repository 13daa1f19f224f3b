//! The authorization code grant with PKCE (RFC 7636), which the browser flow and the password flow both use.

use super::context::{LoginContext, SCOPE};
use crate::issuer::Tokens;
use crate::terminal::one_line;
use anyhow::{Context, Result, anyhow};
use portcullis_api::Secret;
use portcullis_api::well_known::KUBECTL_CLIENT;
use portcullis_pki::token::{random_text, sha256_base64url};
use url::Url;

pub(super) struct AuthorizationRequest {
    pub url: Url,
    pub state: Secret,
    redirect_uri: String,
    code_verifier: Secret,
}

impl AuthorizationRequest {
    pub fn new(context: &LoginContext<'_>, redirect_uri: String) -> Result<Self> {
        let state = random_text()?;
        let code_verifier = random_text()?;
        let mut url = context.discovered.authorization_endpoint.clone();
        url.query_pairs_mut().extend_pairs([
            ("client_id", KUBECTL_CLIENT),
            ("response_type", "code"),
            ("scope", SCOPE),
            ("redirect_uri", &redirect_uri),
            ("state", &state),
            ("code_challenge_method", "S256"),
            ("code_challenge", &sha256_base64url(code_verifier.as_bytes())),
        ]);
        if let Some(provider) = context.provider {
            url.query_pairs_mut().append_pair("idp", provider);
        }
        Ok(Self { url, state: state.into(), redirect_uri, code_verifier: code_verifier.into() })
    }

    pub async fn exchange(&self, context: &LoginContext<'_>, code: &Secret) -> Result<Tokens> {
        let grant = [
            ("grant_type", "authorization_code"),
            ("code", code.expose()),
            ("redirect_uri", &self.redirect_uri),
            ("code_verifier", self.code_verifier.expose()),
        ];
        context.issuer.request_tokens(&grant, context.clock.now()).await.context("the issuer gave no token")
    }
}

/// Returns the code or the error in the query of a redirect, or `None` if that does not answer the request with `state`.
pub(super) fn parse_response(query: &str, state: &Secret) -> Option<Result<Secret>> {
    let parameter = |name: &str| {
        let (_, value) = url::form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name)?;
        Some(value.into_owned())
    };
    if Secret::from(parameter("state")?) != *state {
        return None;
    }
    if let Some(error) = parameter("error") {
        let reason = parameter("error_description").unwrap_or(error);
        return Some(Err(anyhow!("the login was refused: {}", one_line(&reason))));
    }
    Some(Ok(parameter("code")?.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_redirects_count_only_with_their_state_and_give_no_code_beside_an_error() {
        let seeds = ["code=abc&state=ours", "state=ours&error=access_denied&error_description=a%0Ab%1B&code=abc"];
        portcullis_fuzz::fuzz_text(5000, &seeds, "&|+|state=theirs&|&error=|&code=|%0D", |query| {
            let answer = parse_response(query, &"ours".into())?;
            let pairs: Vec<(String, String)> = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
            let has = |name: &str, value: &str| pairs.contains(&(name.to_owned(), value.to_owned()));
            assert!(has("state", "ours"));
            match &answer {
                Ok(code) => assert!(has("code", code.expose()) && pairs.iter().all(|(name, _)| name != "error")),
                Err(error) => assert!(!error.to_string().contains(char::is_control)),
            }
            Some(answer.is_ok())
        });
    }
}
