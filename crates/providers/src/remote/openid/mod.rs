//! OpenID Connect, which GitLab and Google speak too.

mod claims;
mod dialect;
mod discovery;
mod id_token;
mod password;

pub(crate) use dialect::{generic, gitlab, google};

use crate::remote::account::{accept, pack_renewal, unpack_renewal};
use crate::remote::answers::Subject;
use crate::remote::gate::Gate;
use crate::remote::http_client::Remote;
use crate::remote::oauth::{Client, Tokens};
use crate::{Account, PasswordProvider, Pending, Provider, RedirectProvider, Rotated, UpstreamLogin, Verdict};
use claims::{Claims, Graph, Groups};
use dialect::Dialect;
use discovery::{Discovery, Metadata};
use password::PasswordGrant;
use portcullis_api::Secret;
use portcullis_api::config::OpenIdClaims;
use portcullis_api::provider_options::LetterCase;
use portcullis_clock::Clock;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use url::Url;

const OFFLINE_SCOPE: &str = "offline_access";

pub(crate) struct OpenId {
    dialect: Dialect,
    client: Client,
    scopes: BTreeSet<String>,
    parameters: BTreeMap<String, String>,
    claims: OpenIdClaims,
    graph: Option<Graph>,
    offline_access: Option<bool>,
    case: LetterCase,
    discovery: Discovery,
    password_grant: PasswordGrant,
    remote: Remote,
    gate: Gate,
    clock: Clock,
}

#[derive(Serialize, Deserialize)]
struct Renewal {
    sub: String,
    token: Secret,
}

impl OpenId {
    fn scope(&self, extra: Option<&str>) -> String {
        Vec::from_iter(self.scopes.iter().map(String::as_str).chain(extra).collect::<BTreeSet<_>>()).join(" ")
    }

    /// Every login asks for offline access, since without a refresh token nobody learns that the account has gone.
    fn login_scope(&self, metadata: &Metadata) -> String {
        let has_scope = self.dialect.offline_parameters().is_empty()
            && self.offline_access.unwrap_or(metadata.offers_offline_access);
        self.scope(has_scope.then_some(OFFLINE_SCOPE))
    }

    /// The claims of a token that the provider has signed. The outer error is a failure to fetch its keys.
    async fn signed(&self, metadata: &Metadata, token: &Secret) -> Result<Result<Claims, String>, String> {
        let mut signed = id_token::read(token.expose(), &self.discovery.keys(&self.remote, metadata).await?);
        if matches!(signed, Ok(None)) {
            // The keys may have been rotated. Only the provider can cause this request, since tokens come from it.
            signed = id_token::read(token.expose(), &self.discovery.fetch_keys(&self.remote, metadata).await?);
        }
        let unknown_key = || "the ID token's signature is not from any key that the provider publishes".to_owned();
        Ok(signed.and_then(|claims| claims.ok_or_else(unknown_key)))
    }

    /// Fails unless a signed token is for us, and current.
    fn check_claims(&self, metadata: &Metadata, claims: &Claims, nonce: Option<&str>) -> Result<(), String> {
        let issuer = self.dialect.expected_issuer(&metadata.issuer, claims);
        let expected = id_token::Expected { issuer: &issuer, client: &self.client.id, nonce };
        id_token::check(claims, &expected, self.clock.now()).map_err(|fault| format!("the ID token {fault}"))
    }

    /// Judges the provider's answer to a login, and takes note of it for status.
    async fn log_in(&self, metadata: &Metadata, tokens: Tokens, nonce: Option<&str>) -> Result<Verdict, String> {
        let answers = &self.client.answers;
        let Some(id_token) = &tokens.id_token else {
            return answers.note(Subject::UnknownAccount, Err("the provider returned no id_token for the code".into()));
        };
        let claims = self.signed(metadata, id_token).await?;
        let claims = claims.inspect_err(|fault| answers.refused(Subject::Provider, fault))?;
        let account = claims.text("sub").to_owned();
        let is_outsider = matches!(self.dialect.objection(&claims), Ok(Some(_)));
        let outcome = match self.check_claims(metadata, &claims, nonce) {
            Ok(()) => self.admit(metadata, tokens, claims).await,
            Err(fault) => Err(fault),
        };
        // Someone who may not log in here can still leave the nonce out of their own request.
        if is_outsider { outcome } else { answers.note(Subject::Account(&account), outcome) }
    }

    async fn admit(&self, metadata: &Metadata, tokens: Tokens, claims: Claims) -> Result<Verdict, String> {
        match self.dialect.objection(&claims)? {
            Some(reason) => Ok(Verdict::Denied(reason)),
            None => self.describe(metadata, tokens, claims).await,
        }
    }

    async fn describe(&self, metadata: &Metadata, tokens: Tokens, mut claims: Claims) -> Result<Verdict, String> {
        let (sub, access_token) = (claims.text("sub").to_owned(), tokens.access_token.expose());
        if let Some(url) = &metadata.userinfo {
            let answer = self.remote.get_as(url, access_token).await?;
            let more: Claims = answer.json()?;
            if more.text("sub") != sub {
                return Err(answer.fault("its sub is not the ID token's"));
            }
            claims.overlay(more);
        }
        let groups = match (claims.groups(&self.claims.groups), &self.graph) {
            (Groups::Listed(groups), _) => Some(groups),
            // A refresh need not yield an ID token, and then its silence says nothing.
            (Groups::Absent, _) => (!self.claims.groups.is_empty() && tokens.id_token.is_some()).then(Vec::new),
            (Groups::Elsewhere, Some(graph)) => Some(graph.groups(&self.remote, access_token).await?),
            (Groups::Elsewhere, None) => return Ok(Verdict::Denied(claims::OVERAGE.to_owned())),
        };
        let token = tokens.refresh_token.filter(|token| !token.is_empty());
        let account = Account {
            preferred_username: claims.first(&self.claims.preferred_username),
            name: claims.first(&self.claims.name),
            email: claims.first(&self.claims.email),
            groups,
            renewal: token.and_then(|token| pack_renewal(&Renewal { sub: sub.clone(), token })),
            id: sub,
            origin: self.discovery.host().to_owned(),
            ..Account::default()
        };
        Ok(accept(account, self.case))
    }

    async fn refresh(&self, renewal: &Secret, rotated: &Rotated) -> Result<Verdict, String> {
        let Some(Renewal { sub, token }) = unpack_renewal(renewal) else { return Ok(Verdict::Refused) };
        let metadata = self.discovery.metadata(&self.remote).await?;
        let mut tokens = match self.client.refresh(&self.remote, &metadata.token, &token).await? {
            Ok(tokens) => tokens,
            Err(rejection) if rejection.ends_refresh_token => return Ok(Verdict::Refused),
            Err(rejection) => return Err(rejection.message),
        };
        tokens.refresh_token.take_if(|next| next.is_empty() || *next == token);
        if let Some(next) =
            tokens.refresh_token.clone().and_then(|token| pack_renewal(&Renewal { sub: sub.clone(), token }))
        {
            rotated.get_or_init(|| next);
        }
        tokens.refresh_token.get_or_insert(token);
        let Some(id_token) = &tokens.id_token else {
            return self.describe(&metadata, tokens, Claims::of_subject(sub)).await;
        };
        let claims = self.signed(&metadata, id_token).await??;
        self.check_claims(&metadata, &claims, None)?;
        if claims.text("sub") == sub { self.admit(&metadata, tokens, claims).await } else { Ok(Verdict::Refused) }
    }
}

impl Provider for OpenId {
    fn passwords(&self) -> Option<&dyn PasswordProvider> {
        self.password_grant.is_offered().then_some(self)
    }

    fn redirects(&self) -> Option<&dyn RedirectProvider> {
        Some(self)
    }

    fn gives_groups(&self) -> bool {
        !self.claims.groups.is_empty()
    }

    fn probe(&self) -> Pending<'_, ()> {
        self.gate.probe(async {
            let metadata = self.discovery.fetch_metadata(&self.remote).await?;
            self.discovery.keys(&self.remote, &metadata).await?;
            self.try_password_grant(&metadata).await;
            self.client.standing()
        })
    }

    fn recheck<'a>(&'a self, renewal: &'a Secret, rotated: &'a Rotated) -> Pending<'a, Verdict> {
        self.gate.login(0, self.refresh(renewal, rotated))
    }
}

impl RedirectProvider for OpenId {
    fn begin<'a>(&'a self, login: UpstreamLogin<'a>) -> Pending<'a, Url> {
        self.gate.login(0, async move {
            let metadata = self.discovery.metadata(&self.remote).await?;
            let scope = self.login_scope(&metadata);
            let offline = if self.offline_access == Some(false) { &[] } else { self.dialect.offline_parameters() };
            let mut parameters = vec![("scope", scope.as_str())];
            parameters.extend(self.parameters.iter().map(|(name, value)| (name.as_str(), value.as_str())));
            parameters.extend_from_slice(offline);
            parameters.push(("nonce", login.nonce));
            Ok(self.client.authorization_url(&metadata.authorization, login, parameters))
        })
    }

    fn finish<'a>(&'a self, login: UpstreamLogin<'a>, code: &'a str, issuer: Option<&'a str>) -> Pending<'a, Verdict> {
        self.gate.login(0, async move {
            let metadata = self.discovery.metadata(&self.remote).await?;
            metadata.check_callback(issuer)?;
            let Some(tokens) = self.client.redeem(&self.remote, &metadata.token, login, code).await? else {
                return Ok(Verdict::Refused);
            };
            self.log_in(&metadata, tokens, Some(login.nonce)).await
        })
    }
}
