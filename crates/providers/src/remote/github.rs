//! GitHub and GitHub Enterprise Server: plain OAuth 2.0, and then the REST API.

use crate::remote::account::{accept, pack_renewal, unpack_renewal};
use crate::remote::answers::Subject;
use crate::remote::gate::Gate;
use crate::remote::http_client::{Answer, Remote, origin, under};
use crate::remote::oauth::{Client, TokenEndpoint, Tokens};
use crate::{Account, Pending, Provider, RedirectProvider, Rotated, UpstreamLogin, Verdict};
use http::{StatusCode, header};
use portcullis_api::Secret;
use portcullis_api::config::GitHubConfig;
use portcullis_api::installation::Origin;
use portcullis_api::provider::{Egress, External};
use portcullis_api::provider_options::LetterCase;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::num::NonZeroU64;
use url::Url;

pub(crate) struct GitHub {
    client: Client,
    authorization: Url,
    token: TokenEndpoint,
    api: Url,
    organizations: Vec<String>,
    teams: Vec<String>,
    case: LetterCase,
    remote: Remote,
    gate: Gate,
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
    /// A GitHub App's access tokens expire, so its refresh token is kept instead.
    refreshes: bool,
}

/// The web site's address, and the API's.
fn addresses(hostname: &str) -> Option<(Url, Url)> {
    if hostname.is_empty() {
        return Url::parse("https://github.com").ok().zip(Url::parse("https://api.github.com").ok());
    }
    let web = Url::parse(&Origin::parse(&format!("https://{hostname}"))?.url()).ok()?;
    Some((web.clone(), under(&web, "api/v3")))
}

impl GitHub {
    pub fn new(config: &GitHubConfig, settings: &External, egress: &Egress) -> Result<Self, String> {
        let (web, api) = addresses(&config.hostname).ok_or("github.hostname must be HOST or HOST:PORT")?;
        // Dropping an empty entry could turn a restriction into none.
        if config.organizations.iter().any(|name| name.is_empty() || name.contains('/')) {
            return Err("each of github.organizations must be the name of an organization".into());
        }
        if config.teams.iter().any(|team| team.split('/').count() != 2 || team.split('/').any(str::is_empty)) {
            return Err("each of github.teams must be ORGANIZATION/SLUG".into());
        }
        Ok(Self {
            client: Client::new("github", &config.client_id, &settings.secret)?,
            authorization: under(&web, "login/oauth/authorize"),
            token: TokenEndpoint { url: under(&web, "login/oauth/access_token"), needs_basic: false },
            organizations: config.organizations.clone(),
            teams: config.teams.clone(),
            case: settings.extras.letter_case,
            remote: Remote::new(settings, egress),
            gate: Gate::new(origin(&api)),
            api,
        })
    }

    async fn list<T: DeserializeOwned>(&self, path: &str, token: &str) -> Result<Vec<T>, String> {
        let mut url = under(&self.api, path);
        url.set_query(Some("per_page=100"));
        self.remote.list(&url, token, |page| Ok((page.json()?, next_link(page)))).await
    }

    async fn get_user(&self, tokens: &Tokens) -> Result<Answer, String> {
        self.remote.get_as(&under(&self.api, "user"), tokens.access_token.expose()).await
    }

    /// `answer` is from [`Self::get_user`].
    async fn judge(&self, tokens: Tokens, answer: Answer, expected: Option<NonZeroU64>) -> Result<Verdict, String> {
        let token = tokens.access_token.expose();
        if answer.status == StatusCode::UNAUTHORIZED && expected.is_some() {
            return Ok(Verdict::Refused);
        }
        let user: User = answer.json()?;
        if expected.is_some_and(|id| id != user.id) {
            return Ok(Verdict::Refused);
        }
        if let Some(what) = self.missing_membership(token).await? {
            return Ok(Verdict::Denied(format!("your GitHub account is not in any {what} that may log in here")));
        }
        let email = match user.email.filter(|email| !email.is_empty()) {
            Some(email) => email,
            // As in OpenShift, a login does not depend on an address.
            None => {
                let emails: Vec<Email> = self.list("user/emails", token).await.unwrap_or_default();
                emails.into_iter().max_by_key(|email| email.primary).map(|email| email.email).unwrap_or_default()
            }
        };
        let refreshes = tokens.refresh_token.is_some();
        let renewal = Renewal { id: user.id, token: tokens.refresh_token.unwrap_or(tokens.access_token), refreshes };
        let account = Account {
            id: user.id.to_string(),
            preferred_username: user.login,
            name: user.name.unwrap_or_default(),
            email,
            renewal: pack_renewal(&renewal),
            origin: self.authorization.host_str().unwrap_or_default().to_owned(),
            ..Account::default()
        };
        Ok(accept(account, self.case))
    }

    async fn missing_membership(&self, token: &str) -> Result<Option<&'static str>, String> {
        let is_in = |allowed: &[String], name: &str| allowed.iter().any(|entry| entry.eq_ignore_ascii_case(name));
        if !self.organizations.is_empty() {
            let own: Vec<Organization> = self.list("user/orgs", token).await?;
            if !own.iter().any(|organization| is_in(&self.organizations, &organization.login)) {
                return Ok(Some("organization"));
            }
        }
        if !self.teams.is_empty() {
            let own: Vec<Team> = self.list("user/teams", token).await?;
            if !own.iter().any(|team| is_in(&self.teams, &format!("{}/{}", team.organization.login, team.slug))) {
                return Ok(Some("team"));
            }
        }
        Ok(None)
    }
}

fn next_link(page: &Answer) -> Option<String> {
    let values = page.headers.get_all(header::LINK).iter().filter_map(|value| value.to_str().ok());
    let mut links = values.flat_map(|value| value.split('<')).filter_map(|link| link.split_once('>'));
    let is_next = |parameter: &str| matches!(parameter.trim(), "rel=\"next\"" | "rel=next");
    links.find(|(_, parameters)| parameters.split([';', ',']).any(is_next)).map(|(url, _)| url.to_owned())
}

impl Provider for GitHub {
    fn redirects(&self) -> Option<&dyn RedirectProvider> {
        Some(self)
    }

    /// This path is free of the rate limit. An Enterprise Server may refuse it, which still shows that it is up.
    fn probe(&self) -> Pending<'_, ()> {
        self.gate.probe(async {
            let answer = self.remote.get(&under(&self.api, "rate_limit")).await?;
            if answer.status.is_server_error() { Err(answer.unexpected()) } else { self.client.standing() }
        })
    }

    fn recheck<'a>(&'a self, renewal: &'a Secret, rotated: &'a Rotated) -> Pending<'a, Verdict> {
        self.gate.login(0, async {
            let Some(Renewal { id, token, refreshes }) = unpack_renewal(renewal) else { return Ok(Verdict::Refused) };
            let tokens = match refreshes {
                false => Tokens { access_token: token, id_token: None, refresh_token: None },
                true => match self.client.refresh(&self.remote, &self.token, &token).await? {
                    Ok(tokens) => tokens,
                    Err(rejection) if rejection.code == "bad_refresh_token" => return Ok(Verdict::Refused),
                    Err(rejection) => return Err(rejection.message),
                },
            };
            if let Some(next) =
                tokens.refresh_token.clone().and_then(|token| pack_renewal(&Renewal { id, token, refreshes }))
            {
                rotated.get_or_init(|| next);
            }
            let answer = self.get_user(&tokens).await?;
            self.judge(tokens, answer, Some(id)).await
        })
    }
}

impl RedirectProvider for GitHub {
    fn begin<'a>(&'a self, login: UpstreamLogin<'a>) -> Pending<'a, Url> {
        let is_open = self.organizations.is_empty() && self.teams.is_empty();
        let scope = if is_open { "user:email" } else { "user:email read:org" };
        Box::pin(async move { Ok(self.client.authorization_url(&self.authorization, login, [("scope", scope)])) })
    }

    fn finish<'a>(&'a self, login: UpstreamLogin<'a>, code: &'a str, issuer: Option<&'a str>) -> Pending<'a, Verdict> {
        self.gate.login(0, async move {
            if issuer.is_some_and(|issuer| !Url::parse(issuer).is_ok_and(|url| url.origin() == self.token.url.origin()))
            {
                return Err("the browser came back from another issuer".into());
            }
            let Some(tokens) = self.client.redeem(&self.remote, &self.token, login, code).await? else {
                return Ok(Verdict::Refused);
            };
            let answer = self.get_user(&tokens).await?;
            // Anyone can make several accounts here, and withhold a scope, so accounts are not told apart.
            let is_unreadable = answer.status.is_success() && answer.parse::<User>().is_none();
            let subject = if is_unreadable { Subject::Provider } else { Subject::UnknownAccount };
            self.client.answers.note(subject, self.judge(tokens, answer, None).await)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn github_com_has_its_api_on_another_host_and_an_enterprise_server_under_a_path() {
        let api = |hostname| addresses(hostname).map(|(_, api)| under(&api, "user").to_string());
        assert_eq!(api("").unwrap(), "https://api.github.com/user");
        assert_eq!(api("git.example:8443").unwrap(), "https://git.example:8443/api/v3/user");
        assert_eq!((api("https://git.example"), api("git.example/path"), api("me@git.example")), (None, None, None));
    }
}
