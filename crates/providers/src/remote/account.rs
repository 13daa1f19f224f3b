//! Rules for credentials and accounts that all remote providers share.

use crate::contract::{Account, Credentials, MAX_RENEWAL_BYTES, Verdict};
use portcullis_api::Secret;
use portcullis_api::provider_options::LetterCase;
use serde::Serialize;
use serde::de::DeserializeOwned;

const MAX_NAME_BYTES: usize = 255;
const MAX_PASSWORD_BYTES: usize = 4096;

/// Whether these credentials may be sent to a server. Many directories treat an empty password as an anonymous bind,
/// which succeeds. A server that is written in C may cut a password off at its first NUL.
pub(super) fn is_safe_to_send(Credentials { name, password, .. }: Credentials<'_>) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len())
        && (1..=MAX_PASSWORD_BYTES).contains(&password.expose().len())
        && !name.contains(char::is_control)
        && !password.expose().contains('\0')
}

/// Converts a name to lower case, without turning one person's name into another's.
///
/// Some characters share their lower case with an ordinary letter: the Kelvin sign becomes `k`. In a name that has such
/// a character, only the ASCII letters are converted.
pub(super) fn lowercase(name: &str) -> String {
    let is_lookalike = |character: char| {
        let changes = character.to_lowercase().ne([character]);
        let changes_back = character.to_lowercase().flat_map(char::to_uppercase).eq([character]);
        changes && !changes_back
    };
    if name.contains(is_lookalike) { name.to_ascii_lowercase() } else { name.to_lowercase() }
}

/// Applies the option `letterCase`, removes empty and repeated groups, and accepts the account. The ID is left alone,
/// because two opaque IDs that differ only in case belong to two people.
pub(super) fn normalize_and_accept(mut account: Account, case: LetterCase) -> Verdict {
    if case == LetterCase::Lower {
        account.preferred_username = lowercase(&account.preferred_username);
        for group in account.groups.iter_mut().flatten() {
            *group = lowercase(group);
        }
    }
    if let Some(groups) = &mut account.groups {
        groups.retain(|group| !group.is_empty());
        groups.sort();
        groups.dedup();
    }
    Verdict::Accepted(account)
}

/// Applies the option `letterCase` to the user name, or to the ID if there is no user name. Use this only for a
/// provider whose ID is then the login name as somebody typed it.
pub(super) fn normalize_name_or_id(mut account: Account, case: LetterCase) -> Account {
    if case == LetterCase::Lower {
        if account.preferred_username.is_empty() {
            account.id = lowercase(&account.id);
        } else {
            account.preferred_username = lowercase(&account.preferred_username);
        }
    }
    account
}

/// Makes an [`Account::renewal`]. Returns `None` if it would be too large to store.
pub(super) fn encode_renewal(renewal: &impl Serialize) -> Option<Secret> {
    let encoded = Secret::from(serde_json::to_string(renewal).ok()?);
    if encoded.expose().len() > MAX_RENEWAL_BYTES {
        tracing::warn!("a provider's token is larger than {MAX_RENEWAL_BYTES} bytes, so the session cannot be renewed");
        return None;
    }
    Some(encoded)
}

/// Returns `None` if the renewal has another form, as it does after a provider's type was changed but not its name.
pub(super) fn decode_renewal<T: DeserializeOwned>(renewal: &Secret) -> Option<T> {
    serde_json::from_str(renewal.expose()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashMap;

    #[test]
    fn lower_case_joins_a_letter_with_its_capital_and_with_nothing_else() {
        assert_eq!([lowercase("Kim"), lowercase("ZOË Å"), lowercase("\u{212a}IM")], ["kim", "zoë å", "\u{212a}im"]);
        let mut capitals = HashMap::new();
        for character in '\0'..=char::MAX {
            let lowered = lowercase(&character.to_string());
            assert!(character.is_ascii() || !lowered.is_ascii(), "{character:?}");
            if lowered != character.to_string() {
                assert_eq!(capitals.insert(lowered, character), None, "{character:?}");
            }
        }
    }
}
