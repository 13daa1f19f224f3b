//! What sets GitLab and Google apart from any other OpenID provider.

use super::OpenId;
use super::claims::{Claims, Graph};
use super::discovery::{ANY_TENANT, Discovery};
use super::password::PasswordGrant;
use crate::remote::audience;
use crate::remote::gate::Gate;
use crate::remote::http_client::{Remote, https_url, origin};
use crate::remote::oauth::Client;
use portcullis_api::config::{GitLabConfig, GoogleConfig, OpenIdClaims, OpenIdConfig};
use portcullis_api::provider::{Egress, External};
use portcullis_clock::Clock;

const GOOGLE: &str = "https://accounts.google.com";

pub(super) enum Dialect {
    Generic,
    GitLab,
    Google { hosted_domain: String },
}

pub(crate) fn generic(
    config: &OpenIdConfig,
    settings: &External,
    egress: &Egress,
    clock: &Clock,
) -> Result<OpenId, String> {
    build(Dialect::Generic, config, settings, egress, clock)
}

pub(crate) fn gitlab(
    config: &GitLabConfig,
    settings: &External,
    egress: &Egress,
    clock: &Clock,
) -> Result<OpenId, String> {
    let config = OpenIdConfig {
        issuer: config.url.clone(),
        client_id: config.client_id.clone(),
        claims: claims(&["nickname"], &["name"]),
        ..OpenIdConfig::default()
    };
    build(Dialect::GitLab, &config, settings, egress, clock)
}

pub(crate) fn google(
    config: &GoogleConfig,
    settings: &External,
    egress: &Egress,
    clock: &Clock,
) -> Result<OpenId, String> {
    let (hosted_domain, address) = (config.hosted_domain.clone(), &settings.extras.google_url);
    let hint = (!hosted_domain.is_empty()).then(|| ("hd".to_owned(), hosted_domain.clone()));
    let config = OpenIdConfig {
        issuer: if address.is_empty() { GOOGLE.to_owned() } else { address.clone() },
        client_id: config.client_id.clone(),
        extra_scopes: vec!["email".into(), "profile".into()],
        extra_authorize_parameters: hint.into_iter().collect(),
        claims: claims(&["preferred_username", "email"], &["name", "email"]),
        ..OpenIdConfig::default()
    };
    let google = build(Dialect::Google { hosted_domain }, &config, settings, egress, clock)?;
    Ok(OpenId { password_grant: PasswordGrant::new(Some(false)), ..google })
}

fn claims(preferred_username: &[&str], name: &[&str]) -> OpenIdClaims {
    let owned = |names: &[&str]| names.iter().map(ToString::to_string).collect();
    let (preferred_username, name) = (owned(preferred_username), owned(name));
    OpenIdClaims { preferred_username, name, email: owned(&["email"]), groups: Vec::new() }
}

fn build(
    dialect: Dialect,
    config: &OpenIdConfig,
    settings: &External,
    egress: &Egress,
    clock: &Clock,
) -> Result<OpenId, String> {
    let (section, field) = match dialect {
        Dialect::Generic => ("openID", "openID.issuer"),
        Dialect::GitLab => ("gitlab", "gitlab.url"),
        Dialect::Google { .. } => ("google", "the option googleURL"),
    };
    let (address, extras) = (https_url(field, &config.issuer)?, &settings.extras);
    if address.query().is_some() {
        return Err(format!("{field} must not have a query"));
    }
    let scopes = config.extra_scopes.iter().flat_map(|scopes| scopes.split_whitespace()).chain(["openid"]);
    let has_domain = matches!(&dialect, Dialect::Google { hosted_domain } if !hosted_domain.is_empty());
    let may_be_open = has_domain || audience::may_be_open(&settings.config, extras);
    Ok(OpenId {
        dialect,
        clock: clock.clone(),
        client: Client::new(section, &config.client_id, &settings.secret)?,
        scopes: scopes.map(str::to_owned).collect(),
        parameters: config.extra_authorize_parameters.clone(),
        claims: config.claims.clone(),
        graph: extras.graph.as_ref().map(Graph::new).transpose()?,
        offline_access: extras.offline_access,
        case: extras.letter_case,
        password_grant: PasswordGrant::new(extras.password_grant),
        remote: Remote::new(settings, egress),
        gate: Gate::new(origin(&address)),
        discovery: Discovery::new(address, extras.token_issuer.clone(), may_be_open),
    })
}

impl Dialect {
    pub fn expected_issuer(&self, published: &str, claims: &Claims) -> String {
        match (self, published.strip_prefix("https://")) {
            // Google documents both spellings.
            (Self::Google { .. }, Some(bare)) if claims.text("iss") == bare => bare.to_owned(),
            _ => published.replace(ANY_TENANT, claims.text("tid")),
        }
    }

    /// Google has no scope for a refresh token, and gives one only along with consent.
    pub fn offline_parameters(&self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Google { .. } => &[("access_type", "offline"), ("prompt", "consent")],
            Self::Generic | Self::GitLab => &[],
        }
    }

    /// Why the owner of this ID token may not log in.
    pub fn objection(&self, claims: &Claims) -> Result<Option<String>, String> {
        match self {
            Self::GitLab if claims.text("sub").parse::<u64>().is_err() => {
                Err("the ID token's sub is not a number; GitLab must be version 11.1 or later".into())
            }
            Self::Google { hosted_domain } if !hosted_domain.is_empty() => {
                let is_member = claims.text("hd").eq_ignore_ascii_case(hosted_domain);
                Ok((!is_member).then(|| format!("only Google accounts of {hosted_domain} may log in here")))
            }
            _ => Ok(None),
        }
    }
}
