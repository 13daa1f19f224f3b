//! Which new passwords are accepted, and how long an old one stays retired.
//!
//! Replicas run with a copy of the password file that lags behind its Secret. So when a password is changed or its
//! account removed, its fingerprint is retired: every replica then refuses it and its tokens, whatever file it holds.

use anyhow::{Result, ensure};
use portcullis_api::Object;
use zeroize::Zeroizing;

const MIN_NEW_CHARACTERS: usize = 12;
const MAX_NEW_BYTES: usize = 72;

pub(crate) fn check_new(name: &str, password: &str) -> Result<()> {
    ensure!(
        password.len() <= MAX_NEW_BYTES,
        "the password is longer than {MAX_NEW_BYTES} bytes, and bcrypt would ignore the rest"
    );
    ensure!(!password.contains(char::is_control), "the password holds a control character");
    ensure!(
        password.chars().count() >= MIN_NEW_CHARACTERS,
        "the password has fewer than {MIN_NEW_CHARACTERS} characters"
    );
    let lowercase = Zeroizing::new(password.to_lowercase());
    ensure!(lowercase.trim() != name.to_lowercase(), "the password is the user's name");
    let first = lowercase.chars().next();
    ensure!(lowercase.chars().any(|character| Some(character) != first), "the password is one character repeated");
    Ok(())
}

pub(crate) fn retire(retired: &mut Vec<String>, fingerprints: &[String]) {
    retired.extend_from_slice(fingerprints);
    retired.sort();
    retired.dedup();
}

/// Once every replica has the password `in_force`, none holds an earlier one, so those are forgotten. If `in_force`
/// is itself retired, a later command has replaced it, and it stays retired.
pub(crate) fn keep_retired_after_rollout(retired: &mut Vec<String>, in_force: &str) {
    retired.retain(|fingerprint| fingerprint == in_force);
}

/// On a release, an account's passwords stay retired only while its line is gone from the Secret but still in force.
/// Otherwise an admin has put the line back, or may do so.
pub(crate) fn stay_retired_on_release(is_in_secret: bool, is_in_force: bool) -> bool {
    !is_in_secret && is_in_force
}

/// Replicas delete the tokens that name a retired password. This returns true for a token that names no password, and
/// may have come from the account with this `identity`, which is mapped to `user`.
pub(crate) fn may_be_from_old_password(object: &Object, identity: &str, user: Option<&str>) -> bool {
    let Object::OAuthAccessToken(token) = object else { return false };
    if token.identity.is_empty() {
        user == Some(token.user_name.as_str())
    } else {
        token.identity == identity && token.source.password.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_password_is_not_one_that_a_guesser_tries_first() {
        let fault = |password: &str| check_new("Administrator", password).err().map(|error| error.to_string());
        for (password, rule) in [
            ("eleven-long", "fewer than 12"),
            ("ééééééé-ééé", "fewer than 12"),
            ("administrator ", "the user's name"),
            ("aaaaaaAAAAAA", "one character repeated"),
            ("            ", "one character repeated"),
        ] {
            assert!(fault(password).is_some_and(|fault| fault.contains(rule)), "{password}");
        }
        assert_eq!(fault("twelve--long"), None);
    }
}
