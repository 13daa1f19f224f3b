//! `oc login -u` sends one password and takes no second question, so a code follows the password.
//!
//! A password can end in six digits of its own. Whether the name has a factor decides how the text is read, and the
//! split comes before any hashing, because bcrypt ignores the end of a long password.

use crate::accounts::lookup::identities_called;
use crate::factors::{recovery_codes, totp};
use crate::settings::Settings;
use crate::user_state;
use portcullis_api::Secret;
use portcullis_api::names::encode_account;
use portcullis_api::user::{Identity, User};
use portcullis_store::Index;
use std::sync::Arc;

/// One way to read what was typed.
#[derive(Clone)]
pub(super) struct Reading {
    pub password: Secret,
    pub code: Option<Secret>,
}

/// What to do if the first reading is refused.
pub(super) enum Fallback {
    None,
    /// A directory may know a person by a name that we do not.
    Try(Reading),
    /// Take as long as another try would, so that the time does not show which names are known.
    Imitate,
}

/// Whether any login in this cluster may need a code. If none does, HTTP Basic works just as it does in OpenShift.
pub(super) fn factors_are_in_use(index: &Index, settings: &Settings) -> bool {
    index.anyone_has_a_factor() || settings.mfa().required || !settings.mfa().groups.is_empty()
}

pub(super) fn readings(index: &Index, settings: &Settings, name: &str, typed: &Secret) -> (Reading, Fallback) {
    let whole = Reading { password: typed.clone(), code: None };
    let Some(split) = split(typed.expose()).filter(|_| index.anyone_has_a_factor()) else {
        return (whole, Fallback::None);
    };
    let has_remote_passwords =
        settings.providers.iter().any(|provider| !provider.is_htpasswd() && provider.upstream.passwords().is_some());
    let users = users_called(index, settings, name);
    let with_factor = users.iter().filter(|user| user_state::has_factor(index, user)).count();
    match (with_factor, users.len()) {
        (0, 0) if has_remote_passwords => (whole, Fallback::Try(split)),
        (0, _) => (whole, Fallback::Imitate),
        // Namesakes at two providers are two Users, and only one may have a factor.
        (some, all) if some < all => (split, Fallback::Try(whole)),
        _ => (split, Fallback::Imitate),
    }
}

fn split(typed: &str) -> Option<Reading> {
    let split_at = |length: usize, is_code: fn(&str) -> bool| {
        let (password, code) = typed.split_at_checked(typed.len().checked_sub(length)?)?;
        (is_code(code) && !password.is_empty()).then(|| Reading { password: password.into(), code: Some(code.into()) })
    };
    split_at(totp::DIGITS, totp::is_code).or_else(|| split_at(recovery_codes::LENGTH, recovery_codes::is_code))
}

/// The Users that someone who types `name` may be.
fn users_called(index: &Index, settings: &Settings, name: &str) -> Vec<Arc<User>> {
    let mut identities = Vec::new();
    for spelling in [encode_account(name), encode_account(&name.to_lowercase())] {
        identities.extend(identities_called(index, &spelling));
        identities.extend(settings.providers.iter().map(|provider| Identity::name_for(&provider.name, &spelling)));
    }
    let user_of = |identity: &String| index.live::<User>(&index.live::<Identity>(identity)?.user.name);
    identities.iter().filter_map(user_of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_passwords_lose_nothing_when_a_code_is_split_off() {
        let seeds = ["hunter2", "pässword123456", "123456", "secretabcd-EFGH-2345-wxyz"];
        portcullis_fuzz::fuzz_text(5000, &seeds, "1|٣|abcd-|000000", |typed| {
            for code in ["012345", "abcd-efgh-2345-wxyz"] {
                let password = split(&format!("{typed}{code}")).map(|reading| reading.password);
                assert_eq!(password, (!typed.is_empty()).then(|| typed.into()));
            }
            let reading = split(typed)?;
            let (password, code) = (reading.password.expose(), reading.code.as_ref().unwrap().expose());
            assert!(!password.is_empty() && code.is_ascii() && format!("{password}{code}") == typed);
            Some(code.len())
        });
    }
}
