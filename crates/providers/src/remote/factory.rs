//! Builds a provider from its settings.

use super::audience::require_limited_audience;
use super::basic_auth::BasicAuth;
use super::github::GitHub;
use super::keystone::Keystone;
use super::ldap::Ldap;
use super::openid::OpenId;
use super::request_header::RequestHeader;
use crate::contract::{Pending, Provider, ProviderError};
use crate::hash_pool::HashPool;
use crate::htpasswd::Htpasswd;
use portcullis_api::config::ProviderType;
use portcullis_api::provider::{Egress, External, ProviderSettings};
use portcullis_clock::Clock;

/// Builds a provider. This sends no request, so a provider that is down does not delay the others.
pub fn provider(settings: &ProviderSettings, egress: &Egress, pool: &HashPool, clock: &Clock) -> Box<dyn Provider> {
    match settings {
        ProviderSettings::Htpasswd { file } => Box::new(Htpasswd::new(file, pool.clone())),
        ProviderSettings::External(settings) => match external_provider(settings, egress, clock) {
            Ok(provider) => provider,
            Err(fault) => Box::new(Misconfigured { fault }),
        },
    }
}

/// Checks a provider's settings without any I/O. The error describes the first fault, and names its field.
pub fn validate(settings: &External) -> Result<(), String> {
    // The provider is dropped unused, so nothing reads this clock.
    external_provider(settings, &Egress::default(), &Clock::system()).map(drop)
}

fn external_provider(settings: &External, egress: &Egress, clock: &Clock) -> Result<Box<dyn Provider>, String> {
    let config = &settings.config;
    require_limited_audience(config, &settings.extras)?;
    let missing = |field: &str| format!("its type is {}, but it has no {field}", config.r#type);
    match config.provider_type()? {
        ProviderType::Ldap => {
            let section = config.ldap.as_ref().ok_or_else(|| missing("ldap"))?;
            Ok(Box::new(Ldap::new(section, settings, egress, clock)?))
        }
        ProviderType::OpenId => {
            let section = config.open_id.as_ref().ok_or_else(|| missing("openID"))?;
            Ok(Box::new(OpenId::generic(section, settings, egress, clock)?))
        }
        ProviderType::GitLab => {
            let section = config.gitlab.as_ref().ok_or_else(|| missing("gitlab"))?;
            Ok(Box::new(OpenId::gitlab(section, settings, egress, clock)?))
        }
        ProviderType::Google => {
            let section = config.google.as_ref().ok_or_else(|| missing("google"))?;
            Ok(Box::new(OpenId::google(section, settings, egress, clock)?))
        }
        ProviderType::GitHub => {
            let section = config.github.as_ref().ok_or_else(|| missing("github"))?;
            Ok(Box::new(GitHub::new(section, settings, egress, clock)?))
        }
        ProviderType::Keystone => {
            let section = config.keystone.as_ref().ok_or_else(|| missing("keystone"))?;
            Ok(Box::new(Keystone::new(section, settings, egress, clock)?))
        }
        ProviderType::BasicAuth => {
            let section = config.basic_auth.as_ref().ok_or_else(|| missing("basicAuth"))?;
            Ok(Box::new(BasicAuth::new(section, settings, egress, clock)?))
        }
        ProviderType::RequestHeader => {
            let section = config.request_header.as_ref().ok_or_else(|| missing("requestHeader"))?;
            Ok(Box::new(RequestHeader::new(section, settings, clock)?))
        }
        ProviderType::Htpasswd => Err(missing("password file")),
    }
}

/// Stands in for a provider whose settings are invalid, as those in an older release's bundle can be. Nobody can log in
/// through it, and its probe puts the fault in status.
struct Misconfigured {
    fault: String,
}

impl Provider for Misconfigured {
    fn is_usable(&self) -> bool {
        false
    }

    fn probe(&self) -> Pending<'_, ()> {
        Box::pin(async { Err(ProviderError::Failed(self.fault.clone())) })
    }
}
