//! Builds a provider from its settings.

use super::audience::require_limited_audience;
use super::{basic_auth, github, keystone, ldap, openid, request_header};
use crate::htpasswd::Htpasswd;
use crate::{HashPool, Pending, Provider};
use portcullis_api::provider::{Egress, External, ProviderSettings};
use portcullis_clock::Clock;

/// Makes no request: a provider that is down must not hold up the others.
pub fn provider(settings: &ProviderSettings, egress: &Egress, pool: &HashPool, clock: &Clock) -> Box<dyn Provider> {
    match settings {
        ProviderSettings::Htpasswd { file } => Box::new(Htpasswd::new(file, pool.clone())),
        ProviderSettings::External(settings) => {
            external(settings, egress, clock).unwrap_or_else(|fault| Box::new(Unusable(fault)))
        }
    }
}

/// The first fault in these settings, with its field. Does no I/O.
pub fn validate(settings: &External) -> Result<(), String> {
    external(settings, &Egress::default(), &Clock::system()).map(drop)
}

fn external(settings: &External, egress: &Egress, clock: &Clock) -> Result<Box<dyn Provider>, String> {
    let config = &settings.config;
    require_limited_audience(config, &settings.extras)?;
    let missing = |field: &str| format!("its type is {}, but it has no {field}", config.r#type);
    Ok(match config.r#type.as_str() {
        "LDAP" => Box::new(ldap::Ldap::new(config.ldap.as_ref().ok_or(missing("ldap"))?, settings, egress, clock)?),
        "OpenID" => {
            Box::new(openid::generic(config.open_id.as_ref().ok_or(missing("openID"))?, settings, egress, clock)?)
        }
        "GitLab" => {
            Box::new(openid::gitlab(config.gitlab.as_ref().ok_or(missing("gitlab"))?, settings, egress, clock)?)
        }
        "Google" => {
            Box::new(openid::google(config.google.as_ref().ok_or(missing("google"))?, settings, egress, clock)?)
        }
        "GitHub" => Box::new(github::GitHub::new(config.github.as_ref().ok_or(missing("github"))?, settings, egress)?),
        "Keystone" => {
            Box::new(keystone::Keystone::new(config.keystone.as_ref().ok_or(missing("keystone"))?, settings, egress)?)
        }
        "BasicAuth" => {
            let config = config.basic_auth.as_ref().ok_or(missing("basicAuth"))?;
            Box::new(basic_auth::BasicAuth::new(config, settings, egress)?)
        }
        "RequestHeader" => {
            let config = config.request_header.as_ref().ok_or(missing("requestHeader"))?;
            Box::new(request_header::RequestHeader::new(config, settings, clock)?)
        }
        other => {
            return Err(format!(
                "type {other:?} is not supported; it must be HTPasswd, LDAP, OpenID, GitHub, GitLab, Google, Keystone, \
                 BasicAuth or RequestHeader"
            ));
        }
    })
}

/// Settings that are refused here, such as those in an older release's bundle. Nobody can log in by them, and status
/// says why.
struct Unusable(String);

impl Provider for Unusable {
    fn is_usable(&self) -> bool {
        false
    }

    fn probe(&self) -> Pending<'_, ()> {
        Box::pin(async { Err(self.0.clone().into()) })
    }
}
