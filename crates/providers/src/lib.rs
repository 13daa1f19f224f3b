//! Identity providers: they say who someone is, and know nothing of Users or tokens.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

mod account;
mod answers;
mod audience;
mod basic_auth;
mod contract;
mod gate;
mod github;
pub mod htpasswd;
mod keystone;
mod ldap;
mod oauth;
mod openid;
mod pool;
mod remote;
mod request_header;

pub use account::MAX_RENEWAL_BYTES;
pub use audience::require_limited_audience;
pub use contract::{
    Account, Credentials, Directory, FrontProxy, KnownAccount, Lookup, PasswordProvider, Pending, Provider,
    ProviderError, RedirectProvider, Rotated, UpstreamLogin, Verdict,
};
pub use pool::HashPool;

use portcullis_api::provider::{Egress, External, ProviderSettings};

/// Makes no request: a provider that is down must not hold up the others.
pub fn provider(settings: &ProviderSettings, egress: &Egress, pool: &HashPool) -> Box<dyn Provider> {
    match settings {
        ProviderSettings::Htpasswd { file } => Box::new(htpasswd::Htpasswd::new(file, pool.clone())),
        ProviderSettings::External(settings) => {
            external(settings, egress).unwrap_or_else(|fault| Box::new(Unusable(fault)))
        }
    }
}

/// The text of a file as an editor or a shell saved it: UTF-8, or UTF-16 after a byte order mark.
pub fn saved_text(saved: &[u8]) -> Option<String> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(saved);
    (!is_damaged).then(|| text.into_owned())
}

/// The first fault in these settings, with its field. Does no I/O.
pub fn validate(settings: &External) -> Result<(), String> {
    external(settings, &Egress::default()).map(drop)
}

fn external(settings: &External, egress: &Egress) -> Result<Box<dyn Provider>, String> {
    let config = &settings.config;
    require_limited_audience(config, &settings.extras)?;
    let missing = |field: &str| format!("its type is {}, but it has no {field}", config.r#type);
    Ok(match config.r#type.as_str() {
        "LDAP" => Box::new(ldap::Ldap::new(config.ldap.as_ref().ok_or(missing("ldap"))?, settings, egress)?),
        "OpenID" => Box::new(openid::generic(config.open_id.as_ref().ok_or(missing("openID"))?, settings, egress)?),
        "GitLab" => Box::new(openid::gitlab(config.gitlab.as_ref().ok_or(missing("gitlab"))?, settings, egress)?),
        "Google" => Box::new(openid::google(config.google.as_ref().ok_or(missing("google"))?, settings, egress)?),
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
            Box::new(request_header::RequestHeader::new(config, settings)?)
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

impl From<String> for ProviderError {
    fn from(fault: String) -> Self {
        Self::Failed(fault)
    }
}
