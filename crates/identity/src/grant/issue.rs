//! The one place where a login becomes a stored token.

use super::response::{TokenResponse, token_lifetime, within};
use super::session;
use crate::audit::{Decision, Event, Facts};
use crate::context::Context;
use crate::error::Error;
use crate::login::Authenticated;
use crate::{openid, recheck};
use portcullis_api::login_method::amr;
use portcullis_api::meta::ObjectMeta;
use portcullis_api::oauth::{OAuthAccessToken, OAuthClient, Outsider, TokenSource};
use portcullis_api::{Secret, scope};
use portcullis_pki::token::object_name;
use portcullis_store::Error as StoreError;

pub(crate) struct Grant<'a> {
    pub login: Authenticated,
    pub client: &'a OAuthClient,
    pub scopes: Vec<String>,
    /// A code chooses its token in advance, so that only one exchange of it can succeed.
    pub token: Secret,
    /// The hash of the code that is being exchanged, if there is one.
    pub code_name: Option<String>,
    pub redirect_uri: String,
    pub nonce: Option<String>,
    /// Seconds, where 0 means no end.
    pub lifetime: i64,
    pub inactivity_timeout: i32,
    pub purpose: &'a str,
}

impl<'a> Grant<'a> {
    pub fn new(
        context: &Context,
        login: Authenticated,
        client: &'a OAuthClient,
        scopes: Vec<String>,
        token: Secret,
    ) -> Self {
        let lifetime = token_lifetime(&context.settings, client);
        let inactivity_timeout = client.inactivity_timeout(context.settings.bundle.inactivity_timeout_seconds);
        Self {
            login,
            client,
            scopes,
            token,
            code_name: None,
            redirect_uri: String::new(),
            nonce: None,
            lifetime,
            inactivity_timeout,
            purpose: "",
        }
    }

    /// This is the one write of a returning user's login. It fails with [`Error::InvalidCode`] if the token exists.
    pub async fn issue(self, context: &Context) -> Result<TokenResponse, Error> {
        let name = object_name(self.token.expose()).ok_or(Error::InvalidCode)?;
        // This spares the cluster a write that would fail anyway.
        let exists = context.store().index().map(|index| index.token(&name).is_some() || index.is_tombstone(&name))?;
        if exists {
            return Err(Error::InvalidCode);
        }

        let login = &self.login;
        let has_code = self.code_name.is_some();
        let mut token = OAuthAccessToken {
            metadata: ObjectMeta::named(name),
            client_name: self.client.metadata.name.clone(),
            client_uid: self.client.metadata.uid.clone(),
            expires_in: within(self.lifetime, login.hub_login().and_then(|hub| hub.session.expires_at), context.now()),
            inactivity_timeout_seconds: self.inactivity_timeout,
            scopes: self.scopes,
            redirect_uri: self.redirect_uri,
            user_name: login.user_name().to_owned(),
            user_uid: login.user_uid().to_owned(),
            identity: login.identity().to_owned(),
            authorize_token: self.code_name.unwrap_or_default(),
            renewal: None,
            amr: amr(login.methods()),
            auth_time: login.at(),
            parent: Box::default(),
            purpose: self.purpose.into(),
            source: TokenSource {
                password: login.password_fingerprint().into(),
                methods: login.methods().to_vec(),
                revocations: login.revocations(),
                outsider: login.hub_login().map(|hub| Box::new(Outsider::Hub(hub.clone()))),
                ..TokenSource::default()
            },
        };
        let mut response = if scope::includes(&token.scopes, scope::OFFLINE_ACCESS) {
            session::begin(context, self.client, &mut token, login.renewal())?
        } else {
            let provider = context.settings.provider_of(login.identity());
            if let Some(renewal) = login.renewal()
                && provider.is_some_and(|provider| provider.is_rechecked_by_token())
            {
                token.source.account = recheck::seal_renewal(&context.settings, renewal)?.into();
            }
            TokenResponse::new(&token, self.token, token.expires_in)
        };
        if has_code {
            response.id_token = openid::id_token(context, &token, self.nonce.as_deref())?;
        }

        let _turn = context.core.token_queue.acquire(context.source).await?;
        match context.store().create(token.clone()).await {
            Ok(_) => context.audit(Event::TokenIssued, Decision::Allow, Facts::of(&token)),
            Err(StoreError::AlreadyExists) => return Err(Error::InvalidCode),
            Err(error) => return Err(error.into()),
        }
        Ok(response)
    }
}
