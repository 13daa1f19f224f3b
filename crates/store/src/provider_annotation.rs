//! The annotation that says which identity provider owns a Group.

use portcullis_api::names;
use portcullis_api::user::Group;
use portcullis_pki::token::sha256_hex;

const KEY_PREFIX: &str = "oauth.openshift.io/idp.";

/// The key is spelt as in OpenShift. A provider decides the members of the Groups that carry it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProviderAnnotation(String);

impl ProviderAnnotation {
    pub const VALUE: &str = "synced";

    pub fn of(provider: &str) -> Self {
        let usual = format!("{KEY_PREFIX}{provider}");
        match names::qualified(&usual) {
            Ok(()) => Self(usual),
            Err(_) => Self(format!("{KEY_PREFIX}{:.32}", sha256_hex(provider.as_bytes()))),
        }
    }

    /// The providers that own `group`. One whose name does not fit in an annotation is given as a digest.
    pub fn owners_of(group: &Group) -> impl Iterator<Item = &str> {
        keys_on(group).filter_map(|key| key.strip_prefix(KEY_PREFIX))
    }

    pub fn key(&self) -> &str {
        &self.0
    }

    pub fn is_on(&self, group: &Group) -> bool {
        group.metadata.annotations.get(&self.0).is_some_and(|value| value == Self::VALUE)
    }
}

/// The keys of the provider annotations that `group` carries.
pub(crate) fn keys_on(group: &Group) -> impl Iterator<Item = &String> {
    let annotations = group.metadata.annotations.iter();
    annotations
        .filter(|(key, value)| key.starts_with(KEY_PREFIX) && *value == ProviderAnnotation::VALUE)
        .map(|(key, _)| key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_provider_gets_a_valid_annotation() {
        assert_eq!(ProviderAnnotation::of("corp").key(), "oauth.openshift.io/idp.corp");
        assert_eq!(names::qualified(ProviderAnnotation::of("Staff & Co").key()), Ok(()));
    }
}
