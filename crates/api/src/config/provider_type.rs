//! The types of identity provider.

use super::IdentityProvider;
use strum::{EnumString, VariantNames};

/// Code that must decide something for each type matches on this without a wildcard, so the compiler points out every
/// such place when a type is added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
pub enum ProviderType {
    #[strum(serialize = "HTPasswd")]
    Htpasswd,
    #[strum(serialize = "LDAP")]
    Ldap,
    #[strum(serialize = "OpenID")]
    OpenId,
    GitHub,
    GitLab,
    Google,
    Keystone,
    BasicAuth,
    RequestHeader,
}

impl IdentityProvider {
    /// The field itself is text, so that one provider of an unknown type does not make the whole list unreadable.
    pub fn provider_type(&self) -> Result<ProviderType, String> {
        self.r#type.parse().map_err(|_| {
            format!("type {:?} is not supported; it must be one of {}", self.r#type, ProviderType::VARIANTS.join(", "))
        })
    }

    pub fn is_htpasswd(&self) -> bool {
        self.r#type.parse() == Ok(ProviderType::Htpasswd)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_is_spelled_exactly_as_in_openshift() {
        let of = |name: &str| IdentityProvider { r#type: name.to_owned(), ..IdentityProvider::default() };
        assert_eq!(of("OpenID").provider_type(), Ok(ProviderType::OpenId));
        assert_eq!(
            of("ldap").provider_type().unwrap_err(),
            "type \"ldap\" is not supported; it must be one of HTPasswd, LDAP, OpenID, GitHub, GitLab, Google, \
             Keystone, BasicAuth, RequestHeader"
        );
    }
}
