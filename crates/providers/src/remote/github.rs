//! The provider for GitHub and GitHub Enterprise Server. It logs in with OAuth 2.0, and reads the account from the REST
//! API.

use super::account::{decode_renewal, encode_renewal, normalize_and_accept};
use super::http_client::{HttpClient, Page, Response};
use super::limiter::Limiter;
use super::login_failures::Cause;
use super::oauth_client::{OAuthClient, TokenEndpoint, TokenResponse, Tokens};
use super::urls::{append_path, form_encode, origin};
use crate::QueueRank;
use crate::contract::{Account, Pending, Provider, RedirectProvider, RotatedRenewal, UpstreamLogin, Verdict};
use http::{Method, StatusCode, header};
use portcullis_api::Secret;
use portcullis_api::config::GitHubConfig;
use portcullis_api::installation::Origin;
use portcullis_api::provider::{Egress, External};
use portcullis_api::provider_options::LetterCase;
use portcullis_clock::Clock;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::num::NonZeroU64;
use std::time::Duration;
use url::Url;

const REVOCATION_DEADLINE: Duration = Duration::from_secs(3);

pub(super) struct GitHub {
    client: OAuthClient,
    authorization_endpoint: Url,
    token_endpoint: TokenEndpoint,
    api: Url,
    organizations: Vec<String>,
    teams: Vec<String>,
    case: LetterCase,
    http: HttpClient,
    limiter: Limiter,
}

#[derive(Deserialize)]
struct User {
    id: NonZeroU64,
    login: String,
    name: Option<String>,
    email: Option<String>,
}

#[derive(Deserialize)]
struct Email {
    email: String,
    primary: bool,
    verified: Option<bool>,
}

#[derive(Deserialize)]
struct Organization {
    login: String,
}

#[derive(Deserialize)]
struct Team {
    slug: String,
    organization: Organization,
}

#[derive(Serialize, Deserialize)]
struct Renewal {
    id: NonZeroU64,
    token: Secret,
    /// A GitHub App's access tokens expire, so for an App the refresh token is stored instead.
    #[serde(rename = "refreshes")]
    is_refresh_token: bool,
}

/// Returns the URLs of the web site and of the API.
fn web_and_api_urls(hostname: &str) -> Option<(Url, Url)> {
    let hostname = if hostname.is_empty() { "github.com" } else { hostname };
    let origin = Origin::parse(&format!("https://{hostname}"))?;
    let web = Url::parse(&origin.url()).ok()?;
    let host = web.host_str()?;
    // GitHub Enterprise Cloud with data residency is at NAME.ghe.com.
    let is_run_by_github = host == "github.com" || host.ends_with(".ghe.com");
    let api =
        if is_run_by_github { Url::parse(&format!("https://api.{host}")).ok()? } else { append_path(&web, "api/v3") };
    Some((web, api))
}

impl GitHub {
    pub fn new(config: &GitHubConfig, settings: &External, egress: &Egress, clock: &Clock) -> Result<Self, String> {
        let (web, api) = web_and_api_urls(&config.hostname).ok_or("github.hostname must be HOST or HOST:PORT")?;
        // An empty entry is an error. Skipping it could leave an empty list, which would let everyone in.
        if config.organizations.iter().any(|name| name.is_empty() || name.contains('/')) {
            return Err("each of github.organizations must be the name of an organization".into());
        }
        if config.teams.iter().any(|team| team.split('/').count() != 2 || team.split('/').any(str::is_empty)) {
            return Err("each of github.teams must be ORGANIZATION/SLUG".into());
        }
        let token_url = append_path(&web, "login/oauth/access_token");
        Ok(Self {
            client: OAuthClient::new("github", &config.client_id, &settings.secret, clock)?,
            authorization_endpoint: append_path(&web, "login/oauth/authorize"),
            token_endpoint: TokenEndpoint { url: token_url, needs_basic_auth: false },
            organizations: config.organizations.clone(),
            teams: config.teams.clone(),
            case: settings.extras.letter_case,
            http: HttpClient::new(settings, egress),
            limiter: Limiter::new(origin(&api)),
            api,
        })
    }

    async fn log_in(&self, login: UpstreamLogin<'_>, code: &str, issuer: Option<&str>) -> Result<Verdict, String> {
        if let Some(issuer) = issuer {
            let is_ours = Url::parse(issuer).is_ok_and(|url| url.origin() == self.token_endpoint.url.origin());
            if !is_ours {
                return Err("the browser came back from another issuer".into());
            }
        }
        let tokens = match self.client.exchange_code(&self.http, &self.token_endpoint, login, code).await? {
            TokenResponse::Issued(tokens) => tokens,
            TokenResponse::Rejected(rejection) => return rejection.into_verdict_on_code(),
        };
        let access_token = tokens.access_token.clone();
        let outcome = self.verdict_for_login(tokens).await;
        if !matches!(outcome, Ok(Verdict::Accepted(_))) {
            self.revoke(&access_token).await;
        }
        outcome
    }

    /// GitHub keeps ten tokens for each person and drops the oldest, so one that is left unused can end a live session.
    async fn revoke(&self, access_token: &Secret) {
        let url = append_path(&self.api, &format!("applications/{}/token", form_encode(&self.client.id)));
        let request = self.http.send(Method::DELETE, &url, |request| {
            let body = serde_json::json!({"access_token": access_token.expose()});
            request.basic_auth(&self.client.id, Some(self.client.secret().expose())).json(&body)
        });
        let fault = match tokio::time::timeout(REVOCATION_DEADLINE, request).await {
            Ok(Ok(response)) if response.status.is_success() => return,
            Ok(Ok(response)) => response.unexpected_status(),
            Ok(Err(fault)) => fault,
            Err(_) => "it timed out".to_owned(),
        };
        tracing::info!("an unused GitHub token could not be revoked: {fault}");
    }

    async fn verdict_for_login(&self, tokens: Tokens) -> Result<Verdict, String> {
        let response = self.get_user(&tokens).await?;
        let user = response.json::<User>();
        // Anyone can make several GitHub accounts and withhold a scope from each. Failures of two accounts therefore do
        // not prove that the provider is at fault, so no account is named here.
        let is_unreadable = response.status.is_success() && user.is_err();
        let cause = if is_unreadable { Cause::Provider } else { Cause::UnknownAccount };
        let outcome = match user {
            Ok(user) => self.verdict_for(user, tokens).await,
            Err(fault) => Err(fault),
        };
        self.client.login_failures.record_outcome(cause, &outcome);
        outcome
    }

    async fn recheck_account(&self, renewal: &Secret, rotated: &RotatedRenewal) -> Result<Verdict, String> {
        let Some(Renewal { id, token, is_refresh_token }) = decode_renewal(renewal) else {
            return Ok(Verdict::Refused);
        };
        let tokens = if is_refresh_token {
            match self.client.refresh(&self.http, &self.token_endpoint, &token).await? {
                TokenResponse::Issued(tokens) => tokens,
                TokenResponse::Rejected(rejection) if rejection.code == "bad_refresh_token" => {
                    return Ok(Verdict::Refused);
                }
                TokenResponse::Rejected(rejection) => return Err(rejection.message),
            }
        } else {
            Tokens { access_token: token, id_token: None, refresh_token: None }
        };
        if let Some(token) = tokens.refresh_token.clone()
            && let Some(next_renewal) = encode_renewal(&Renewal { id, token, is_refresh_token })
        {
            rotated.get_or_init(|| next_renewal);
        }

        let response = self.get_user(&tokens).await?;
        if response.status == StatusCode::UNAUTHORIZED {
            return Ok(Verdict::Refused);
        }
        let user: User = response.json()?;
        if user.id != id {
            return Ok(Verdict::Refused);
        }
        self.verdict_for(user, tokens).await
    }

    async fn verdict_for(&self, user: User, tokens: Tokens) -> Result<Verdict, String> {
        let access_token = tokens.access_token.expose();
        if let Some(what) = self.missing_membership(access_token).await? {
            return Ok(Verdict::Denied(format!("your GitHub account is not in any {what} that may log in here")));
        }
        // As in OpenShift, a login does not depend on having an address.
        let emails: Vec<Email> = self.list("user/emails", access_token).await.unwrap_or_default();
        let primary = || emails.iter().max_by_key(|listed| listed.primary).map(|listed| listed.email.clone());
        let email = user.email.filter(|public| !public.is_empty()).or_else(primary).unwrap_or_default();
        // Without the list, `trustEmail` must not vouch for an address that the list might call unverified.
        let listed = emails.iter().find(|listed| listed.email == email);
        let email_verified = listed.map_or(Some(false), |listed| listed.verified);
        let renewal = Renewal {
            id: user.id,
            is_refresh_token: tokens.refresh_token.is_some(),
            token: tokens.refresh_token.unwrap_or(tokens.access_token),
        };
        let account = Account {
            id: user.id.to_string(),
            preferred_username: user.login,
            name: user.name.unwrap_or_default(),
            email,
            email_verified,
            renewal: encode_renewal(&renewal),
            origin: self.authorization_endpoint.host_str().unwrap_or_default().to_owned(),
            ..Account::default()
        };
        Ok(normalize_and_accept(account, self.case))
    }

    /// Returns "organization" or "team" if the settings require membership of one, and the account has none.
    async fn missing_membership(&self, token: &str) -> Result<Option<&'static str>, String> {
        let is_listed = |allowed: &[String], name: &str| allowed.iter().any(|entry| entry.eq_ignore_ascii_case(name));
        if !self.organizations.is_empty() {
            let organizations: Vec<Organization> = self.list("user/orgs", token).await?;
            if !organizations.iter().any(|organization| is_listed(&self.organizations, &organization.login)) {
                return Ok(Some("organization"));
            }
        }
        if !self.teams.is_empty() {
            let teams: Vec<Team> = self.list("user/teams", token).await?;
            let mut names = teams.iter().map(|team| format!("{}/{}", team.organization.login, team.slug));
            if !names.any(|name| is_listed(&self.teams, &name)) {
                return Ok(Some("team"));
            }
        }
        Ok(None)
    }

    async fn get_user(&self, tokens: &Tokens) -> Result<Response, String> {
        self.http.get_with_token(&append_path(&self.api, "user"), tokens.access_token.expose()).await
    }

    async fn list<T: DeserializeOwned>(&self, path: &str, token: &str) -> Result<Vec<T>, String> {
        let mut url = append_path(&self.api, path);
        url.set_query(Some("per_page=100"));
        let read_page = |response: &Response| Ok(Page { items: response.json()?, next_link: next_link(response) });
        self.http.get_all_pages(&url, token, read_page).await
    }
}

/// Finds the next page in a header such as `Link: <URL>; rel="prev", <URL>; rel="next"` (RFC 8288).
fn next_link(response: &Response) -> Option<String> {
    let is_next = |parameter: &str| matches!(parameter.trim(), "rel=\"next\"" | "rel=next");
    for value in response.headers.get_all(header::LINK) {
        for link in value.to_str().unwrap_or_default().split('<') {
            if let Some((url, parameters)) = link.split_once('>')
                && parameters.split([';', ',']).any(is_next)
            {
                return Some(url.to_owned());
            }
        }
    }
    None
}

impl Provider for GitHub {
    fn redirects(&self) -> Option<&dyn RedirectProvider> {
        Some(self)
    }

    fn probe(&self) -> Pending<'_, ()> {
        self.limiter.run_probe(async {
            // This request does not count against the rate limit. An Enterprise Server may refuse it, but even a
            // refusal shows that the server is up.
            let response = self.http.get(&append_path(&self.api, "rate_limit")).await?;
            if response.status.is_server_error() {
                return Err(response.unexpected_status());
            }
            self.client.check_health()
        })
    }

    fn recheck<'a>(&'a self, renewal: &'a Secret, rotated: &'a RotatedRenewal) -> Pending<'a, Verdict> {
        self.limiter.run(QueueRank::default(), self.recheck_account(renewal, rotated))
    }
}

impl RedirectProvider for GitHub {
    fn begin<'a>(&'a self, login: UpstreamLogin<'a>) -> Pending<'a, Url> {
        let checks_membership = !self.organizations.is_empty() || !self.teams.is_empty();
        let scope = if checks_membership { "user:email read:org" } else { "user:email" };
        let url = self.client.authorization_url(&self.authorization_endpoint, login, [("scope", scope)]);
        Box::pin(async { Ok(url) })
    }

    fn finish<'a>(&'a self, login: UpstreamLogin<'a>, code: &'a str, issuer: Option<&'a str>) -> Pending<'a, Verdict> {
        self.limiter.run(login.queue_rank, self.log_in(login, code, issuer))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn github_com_has_its_api_on_another_host_and_an_enterprise_server_under_a_path() {
        let api = |hostname| web_and_api_urls(hostname).map(|(_, api)| append_path(&api, "user").to_string());
        assert_eq!(api("").unwrap(), "https://api.github.com/user");
        assert_eq!(api("GitHub.com").unwrap(), "https://api.github.com/user");
        assert_eq!(api("acme.ghe.com").unwrap(), "https://api.acme.ghe.com/user");
        assert_eq!(api("notghe.com").unwrap(), "https://notghe.com/api/v3/user");
        assert_eq!(api("git.example:8443").unwrap(), "https://git.example:8443/api/v3/user");
        assert_eq!((api("https://git.example"), api("git.example/path"), api("me@git.example")), (None, None, None));
    }
}
