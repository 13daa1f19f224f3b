//! Checks and encodes names. When a check fails, its error is the rule that the name breaks.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use std::borrow::Cow;

pub type Check = Result<(), &'static str>;

pub const TOKEN_PREFIX: &str = "sha256~";
const ENCODED_PREFIX: &str = "b64:";
const ENCODED_GROUP_PREFIX: &str = "b64-";
const MAX_NAME_BYTES: usize = 1024;

pub(crate) fn require(is_satisfied: bool, rule: &'static str) -> Check {
    if is_satisfied { Ok(()) } else { Err(rule) }
}

/// Checks that a name can be used as one segment of an API path. Every object's name must pass this.
pub fn path_segment(name: &str) -> Check {
    require(!name.is_empty(), "must not be empty")?;
    require(name.len() <= MAX_NAME_BYTES, "must be at most 1024 bytes")?;
    require(!matches!(name, "." | ".." | "~"), "must not be '.', '..' or '~'")?;
    require(!name.contains(['/', '%']), "must not contain '/' or '%'")?;
    require(!name.contains(char::is_control), "must not contain control characters")?;
    // API servers pass user and group names to each other in HTTP headers, which drop surrounding spaces.
    require(name.trim() == name, "must not start or end with white space")
}

/// Checks a user name. Because `:` is not allowed, nobody can get one of Kubernetes' `system:` or `kube:` names.
pub fn user(name: &str) -> Check {
    path_segment(name)?;
    require(
        name.starts_with(ENCODED_PREFIX) || !name.contains(':'),
        "must not contain ':' unless it starts with 'b64:'",
    )
}

/// Checks the name of a group or of an identity provider.
pub fn colon_free(name: &str) -> Check {
    path_segment(name)?;
    require(!name.contains(':'), "must not contain ':'")
}

pub fn token(name: &str) -> Check {
    path_segment(name)?;
    require(
        name.starts_with(TOKEN_PREFIX) && name.len() >= 32,
        "must start with 'sha256~' and be at least 32 characters",
    )
}

pub fn dns_subdomain(name: &str) -> Check {
    let is_label = |label: &str| {
        is_alphanumeric_word(label, &['-']) && !label.contains(|character: char| character.is_ascii_uppercase())
    };
    require(
        name.len() <= 253 && name.split('.').all(is_label),
        "must be a lower-case DNS name of at most 253 characters",
    )
}

/// Returns the namespace and the name, if `user` is a service account's user name.
pub fn service_account(user: &str) -> Option<(&str, &str)> {
    let (namespace, name) = user.strip_prefix("system:serviceaccount:")?.split_once(':')?;
    let is_valid_namespace = namespace.len() <= 63 && !namespace.contains('.') && dns_subdomain(namespace).is_ok();
    if is_valid_namespace && dns_subdomain(name).is_ok() { Some((namespace, name)) } else { None }
}

/// Checks the name of an OAuthClient, or of a service account that acts as one.
pub fn client(name: &str) -> Check {
    if service_account(name).is_some() { Ok(()) } else { dns_subdomain(name) }
}

/// Checks what Kubernetes calls a qualified name: a label key, an annotation key or a finalizer.
pub fn qualified(key: &str) -> Check {
    let (prefix_is_valid, name) = match key.split_once('/') {
        Some((prefix, name)) => (dns_subdomain(prefix).is_ok(), name),
        None => (true, key),
    };
    require(
        prefix_is_valid && !name.is_empty() && label_value(name).is_ok(),
        "must be an optional DNS prefix and '/', then 1 to 63 letters, digits, '-', '_' or '.'",
    )
}

pub fn label_value(value: &str) -> Check {
    require(
        value.is_empty() || (value.len() <= 63 && is_alphanumeric_word(value, &['-', '_', '.'])),
        "must be at most 63 letters, digits, '-', '_' or '.', and start and end with a letter or digit",
    )
}

/// Whether the word starts and ends with a letter or a digit, and has only those and `inner` in between.
fn is_alphanumeric_word(word: &str, inner: &[char]) -> bool {
    let alphanumeric = |character: char| character.is_ascii_alphanumeric();
    word.starts_with(alphanumeric)
        && word.ends_with(alphanumeric)
        && word.chars().all(|character| alphanumeric(character) || inner.contains(&character))
}

/// Turns a provider's account ID or user name into a valid user name.
///
/// OpenShift uses standard base64, and so does this, so that existing Identities match. But standard base64 can contain
/// `/`, which a name must not. Only then is URL-safe base64 used. That result contains a `_`, so it cannot collide with
/// a standard one.
pub fn encode_account(id: &str) -> String {
    if colon_free(id).is_ok() {
        return id.to_owned();
    }
    let standard = STANDARD_NO_PAD.encode(id);
    let encoded = if standard.contains('/') { URL_SAFE_NO_PAD.encode(id) } else { standard };
    format!("{ENCODED_PREFIX}{encoded}")
}

/// Turns a provider's group into a Group name, which is valid unless it is too long. Different groups get different
/// names.
pub fn encode_group(name: &str) -> String {
    if colon_free(name).is_ok() && !name.starts_with(ENCODED_GROUP_PREFIX) {
        return name.to_owned();
    }
    format!("{ENCODED_GROUP_PREFIX}{}", URL_SAFE_NO_PAD.encode(name))
}

/// Undoes [`encode_account`].
pub fn decode_account(name: &str) -> Cow<'_, str> {
    if let Some(encoded) = name.strip_prefix(ENCODED_PREFIX)
        && let Ok(bytes) = STANDARD_NO_PAD.decode(encoded).or_else(|_| URL_SAFE_NO_PAD.decode(encoded))
        && let Ok(decoded) = String::from_utf8(bytes)
    {
        return Cow::Owned(decoded);
    }
    Cow::Borrowed(name)
}

/// Quotes `text` if it needs that to stay one word in a shell. Use this in commands that we suggest and people paste.
pub fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|character| character.is_ascii_alphanumeric() || ":@./_-".contains(character));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// A long flag with its value, for a command that someone is to paste.
pub fn shell_flag(name: &str, value: &str) -> String {
    // As a word of its own, a value that starts with a hyphen would be read as another flag.
    let separator = if value.starts_with('-') { '=' } else { ' ' };
    format!("--{name}{separator}{}", shell_word(value))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[test]
    fn user_names_allow_what_people_are_called() {
        for name in ["Alice", "alice@example.com", "Zoë Ångström", "b64:YS9i"] {
            assert_eq!(user(name), Ok(()), "{name}");
        }
    }

    #[test]
    fn reserved_and_unroutable_user_names_are_refused() {
        for name in ["", ".", "..", "~", "a/b", "a%b", "system:admin", "kube:admin", "a\nb", " admin", "admin "] {
            assert!(user(name).is_err(), "{name:?}");
        }
        assert!(colon_free("system:masters").is_err());
    }

    #[test]
    fn accounts_are_encoded_as_openshift_does_where_that_is_valid() {
        assert_eq!(encode_account("alice"), "alice");
        assert_eq!(encode_account("a/b"), "b64:YS9i");
        assert_eq!(encode_account("50%"), "b64:NTAl");
        assert_eq!(encode_account("a/?"), "b64:YS8_");
    }

    #[test]
    fn no_group_can_pose_as_a_reserved_or_an_encoded_one() {
        assert_eq!(encode_group("Site Reliability"), "Site Reliability");
        assert_eq!(encode_group("system:masters"), "b64-c3lzdGVtOm1hc3RlcnM");
        assert_ne!(encode_group(&encode_group("/admins")), encode_group("/admins"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_account_gets_a_valid_name_of_its_own(first in "(?s).{1,40}", second in "[a:/%?>~ ]{1,4}") {
            prop_assert_eq!(user(&encode_account(&first)), Ok(()));
            prop_assert_eq!(user(&encode_account(&second)), Ok(()));
            let encoded = encode_account(&second);
            prop_assert_eq!(decode_account(&encoded), second.as_str());
            prop_assert_eq!(first == second, encode_account(&first) == encode_account(&second));
        }
    }
}
