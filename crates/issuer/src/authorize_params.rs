//! The parameters of `/oauth/authorize`. The login and consent pages carry them along as `then`, and return with them.

use crate::hub_login;
use crate::request::Request;
use portcullis_api::well_known::AUTHORIZE_PATH;
use portcullis_identity::authorization::{AuthorizationRequest, ClientRedirect, Parameters};
use portcullis_identity::{Error, LoginProvider, Refusal};
use portcullis_replica::Params;
use url::Url;

const NAMES: [&str; 9] = [
    "client_id",
    "response_type",
    "redirect_uri",
    "scope",
    "state",
    "code_challenge",
    "code_challenge_method",
    "idp",
    "nonce",
];

/// This holds only a query, so a page that returns to it can be sent nowhere but `/oauth/authorize`.
#[derive(Clone)]
pub(crate) struct AuthorizeParams(pub Params);

impl AuthorizeParams {
    pub fn from_then(request: &Request, then: &str) -> Result<Self, Refusal> {
        match then.split_once('?') {
            Some((AUTHORIZE_PATH, query)) => Ok(Self(Params::parse(query))),
            _ => Err(request.malformed("this page was not reached from an application's login request")),
        }
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        Self(self.0.clone().with(name, value))
    }

    pub fn url(&self) -> String {
        format!("{AUTHORIZE_PATH}?{}", self.0.encode())
    }

    pub fn absolute_url(&self, request: &Request) -> Option<Url> {
        Url::parse(&format!("{}{}", request.settings().issuer(), self.url())).ok()
    }

    /// The provider that `idp` names, if it is given.
    pub fn chosen_provider<'a>(&self, request: &'a Request) -> Result<Option<&'a LoginProvider>, Refusal> {
        let Some(name) = self.0.get("idp").filter(|name| *name != hub_login::IDP) else { return Ok(None) };
        request.settings().provider(name).map(Some).ok_or_else(|| request.refuse(Error::UnknownProvider("idp")))
    }

    pub async fn client_redirect(&self, request: &Request) -> Result<ClientRedirect, Refusal> {
        request.require_unrepeated(&self.0, &NAMES)?;
        ClientRedirect::new(&request.context, self.0.get("client_id"), self.0.get("redirect_uri")).await
    }

    pub fn authorization(&self, request: &Request, redirect: &ClientRedirect) -> Result<AuthorizationRequest, Refusal> {
        let parameters = Parameters {
            response_type: self.0.text("response_type"),
            scope: self.0.text("scope"),
            code_challenge: self.0.text("code_challenge"),
            code_challenge_method: self.0.text("code_challenge_method"),
            nonce: self.0.text("nonce"),
            prompt: self.0.text("prompt"),
            error: self.0.text("error"),
        };
        AuthorizationRequest::new(&request.context, redirect, &parameters)
    }
}
