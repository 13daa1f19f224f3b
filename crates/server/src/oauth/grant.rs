//! A grant, the code that carries it, and the token that it yields.
//!
//! A code is the sealed grant, with the token already chosen inside it. Creating that token's record spends the code:
//! the cluster lets only one create of a name succeed, and the store keeps the name taken while the code could live.

use super::Call;
use super::authenticate::Person;
use super::problem::Problem;
use super::{openid, refresh};
use crate::audit::{Decision, Event, Facts};
use crate::recheck;
use crate::settings::Settings;
use jiff::Timestamp;
use portcullis_api::meta::ObjectMeta;
use portcullis_api::names::TOKEN_PREFIX;
use portcullis_api::oauth::{OAuthAccessToken, OAuthAuthorizeToken, OAuthClient, TokenSource};
use portcullis_api::{Kind, Object, Secret, redirect, scope};
use portcullis_pki::seal::Purpose;
use portcullis_pki::token::{new_token, object_name, sha256_base64url};
use portcullis_store::{CODE_LIFETIME, Claim, Error as StoreError};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) enum Pkce {
    Plain(Secret),
    S256(Secret),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Grant {
    client: String,
    person: Person,
    scopes: Vec<String>,
    redirect: String,
    pkce: Option<Pkce>,
    pub(super) token: Secret,
    /// For the ID token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) nonce: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Issued {
    pub access_token: Secret,
    pub expires_in: i64,
    pub scope: String,
    pub token_type: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh_token: Option<Secret>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id_token: Option<String>,
    #[serde(skip)]
    pub user: String,
}

impl Issued {
    pub(super) fn new(token: &OAuthAccessToken, access_token: Secret, expires_in: i64) -> Self {
        let (scope, user) = (token.scopes.join(" "), token.user_name.clone());
        Self { access_token, expires_in, scope, token_type: "Bearer", refresh_token: None, id_token: None, user }
    }
}

/// What a client presents with a code.
#[derive(Default)]
pub(crate) struct Proof<'a> {
    pub redirect_uri: Option<&'a str>,
    pub verifier: Option<&'a str>,
}

impl Pkce {
    pub fn new(challenge: &str, method: &str) -> Option<Self> {
        let variant = if method == "S256" { Self::S256 } else { Self::Plain };
        (!challenge.is_empty()).then(|| variant(challenge.into()))
    }

    fn is_met_by(&self, verifier: &str) -> bool {
        match self {
            Self::Plain(challenge) => *challenge == verifier.into(),
            Self::S256(challenge) => *challenge == sha256_base64url(verifier.as_bytes()).into(),
        }
    }
}

const ANOTHERS_CODE: &str = "the code was issued to another client";

pub(super) const DEAD_CODE: &str = "the code is unknown, expired or already used";

fn dead_code() -> Problem {
    Problem::unauthorized_client(DEAD_CODE)
}

impl Grant {
    pub(super) fn new(
        client: &OAuthClient,
        person: Person,
        scopes: Vec<String>,
        redirect: String,
        pkce: Option<Pkce>,
    ) -> Result<Self, Problem> {
        let (client, token) = (client.metadata.uid.clone(), new_token()?.into());
        Ok(Self { client, person, scopes, redirect, pkce, token, nonce: None })
    }

    pub fn seal(&self, settings: &Settings) -> Result<String, Problem> {
        let sealed = settings.sealer.seal(Purpose::Code, self, Timestamp::now().as_second() + CODE_LIFETIME)?;
        Ok(format!("{TOKEN_PREFIX}{sealed}"))
    }

    /// Exchanges a code for `client`, which has authenticated. A refusal leaves the code unspent.
    pub async fn redeem(call: &Call, client: &OAuthClient, code: &str, proof: Proof<'_>) -> Result<Issued, Problem> {
        let (sealed, name) = code.strip_prefix(TOKEN_PREFIX).zip(object_name(code)).ok_or_else(dead_code)?;
        let (grant, stored) = match call.settings.sealer.open::<Self>(Purpose::Code, sealed, Timestamp::now()) {
            Some(grant) => (grant, None),
            None => Self::from_stored(call, client, &name).map(|(grant, stored)| (grant, Some(stored)))?,
        };
        grant.check(client, &proof)?;
        if let Some(stored) = stored {
            call.store().delete(&stored).await.map_err(|error| match error {
                StoreError::NotFound | StoreError::Conflict => dead_code(),
                other => other.into(),
            })?;
        }
        grant.issue(call, client, Some(name)).await
    }

    /// A code that was made through the API. Deleting its record is what spends it.
    fn from_stored(call: &Call, client: &OAuthClient, name: &str) -> Result<(Self, Object), Problem> {
        let index = call.store().index()?;
        let is_current =
            |code: &std::sync::Arc<OAuthAuthorizeToken>| code.expires_at() > Some(Timestamp::now().as_second());
        let code = index.live::<OAuthAuthorizeToken>(name).filter(is_current).ok_or_else(dead_code)?;
        if code.client_name != client.metadata.name {
            return Err(Problem::invalid_grant(ANOTHERS_CODE));
        }
        let at = code.metadata.created_second();
        let person = Person { name: code.user_name.clone(), uid: code.user_uid.clone(), at, ..Person::default() };
        let pkce = Pkce::new(&code.code_challenge, &code.code_challenge_method);
        let redirect =
            redirect::resolve(&client.redirect_uris, Some(code.redirect_uri.as_str()).filter(|uri| !uri.is_empty()));
        let grant = Self::new(client, person, code.scopes.clone(), redirect.map_err(|_| dead_code())?.into(), pkce)?;
        Ok((grant, Object::OAuthAuthorizeToken(code.clone())))
    }

    fn check(&self, client: &OAuthClient, proof: &Proof<'_>) -> Result<(), Problem> {
        if self.client != client.metadata.uid {
            return Err(Problem::invalid_grant(ANOTHERS_CODE));
        }
        if !redirect::resolve(&client.redirect_uris, proof.redirect_uri).is_ok_and(|uri| uri.as_str() == self.redirect)
        {
            return Err(Problem::invalid_request("redirect_uri differs from the one that the code was sent to"));
        }
        if !scope::client_allows(client, &self.scopes) {
            return Err(Problem::invalid_grant("the client may no longer have the code's scopes"));
        }
        match (&self.pkce, proof.verifier) {
            (None, None) => Ok(()),
            (Some(pkce), Some(verifier)) if pkce.is_met_by(verifier) => Ok(()),
            (Some(_), None) => Err(Problem::invalid_request("code_verifier is missing")),
            // A verifier for a code without a challenge means that someone removed the challenge (RFC 9700, 4.8).
            (_, Some(_)) => Err(Problem::invalid_grant("code_verifier does not match the code's challenge")),
        }
    }

    /// Another token for the holder of `token`, which ends no later than that one.
    pub async fn duplicate(call: &Call, client: &OAuthClient, token: &Secret) -> Result<Secret, Problem> {
        let session = call.issuer.replica.session(&call.settings, Claim::of(token.expose())).await?;
        let session = session.map_err(|why| Problem::access_denied(why.to_string()))?;
        let (token, expires_at) = (session.outline(), session.expires_at);
        let person = Person {
            name: token.user_name.clone(),
            uid: token.user_uid.clone(),
            identity: token.identity.clone(),
            renewal: recheck::open(&call.settings, &token.source.account),
            password: token.source.password.to_string(),
            at: session.created_second(),
        };
        let left = expires_at.map_or(0, |end| (end - Timestamp::now().as_second()).max(1));
        let client =
            OAuthClient { access_token_max_age_seconds: Some(left.try_into().unwrap_or(i32::MAX)), ..client.clone() };
        let grant = Self::new(&client, person, token.scopes.clone(), String::new(), None)?;
        Ok(grant.issue(call, &client, None).await?.access_token)
    }

    /// The one write of a returning user's login.
    pub async fn issue(self, call: &Call, client: &OAuthClient, code_name: Option<String>) -> Result<Issued, Problem> {
        if !call.still_exists(&self.person).await? {
            return Err(Problem::invalid_grant("the code's user no longer exists"));
        }
        let bundle = &call.settings.bundle;
        let name = object_name(self.token.expose()).ok_or_else(dead_code)?;
        // Spares the cluster a write that would fail anyway.
        let is_spent = call
            .store()
            .index()
            .map(|index| index.object(Kind::OAuthAccessToken, &name).is_some() || index.is_tombstone(&name))?;
        if is_spent {
            return Err(dead_code());
        }
        let mut token = OAuthAccessToken {
            metadata: ObjectMeta::named(name),
            client_name: client.metadata.name.clone(),
            client_uid: self.client,
            expires_in: token_life(&call.settings, client),
            inactivity_timeout_seconds: client.inactivity_timeout(bundle.inactivity_timeout_seconds),
            scopes: self.scopes,
            redirect_uri: self.redirect,
            user_name: self.person.name,
            user_uid: self.person.uid,
            identity: self.person.identity,
            authorize_token: code_name.unwrap_or_default(),
            renewal: None,
            source: TokenSource { password: self.person.password.into(), ..TokenSource::default() },
        };
        let mut issued = if scope::includes(&token.scopes, scope::OFFLINE_ACCESS) {
            refresh::begin(call, client, &mut token, self.person.renewal)?
        } else {
            let provider = token.identity.split_once(':').and_then(|(provider, _)| call.settings.provider(provider));
            if let Some(renewal) = self.person.renewal.filter(|_| provider.is_some_and(|it| it.is_asked_by_token())) {
                token.source.account = recheck::seal(&call.settings, &renewal)?.into();
            }
            Issued::new(&token, self.token, token.expires_in)
        };
        if !token.authorize_token.is_empty() {
            issued.id_token = openid::id_token(call, &token, self.person.at, self.nonce.as_deref())?;
        }
        match call.store().create(token.clone()).await {
            Ok(_) => call.audit(Event::TokenIssued, Decision::Allow, Facts::of(&token)),
            Err(StoreError::AlreadyExists) => return Err(dead_code()),
            Err(other) => return Err(other.into()),
        }
        Ok(issued)
    }
}

/// In seconds; 0 for no end.
pub(super) fn token_life(settings: &Settings, client: &OAuthClient) -> i64 {
    client.access_token_max_age_seconds.unwrap_or(settings.bundle.token_max_age_seconds).into()
}
