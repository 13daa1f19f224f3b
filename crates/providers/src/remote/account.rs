//! Rules that hold for every provider's accounts.

use crate::{Account, Credentials, MAX_RENEWAL_BYTES, Verdict};
use portcullis_api::Secret;
use portcullis_api::provider_options::LetterCase;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) const MAX_GROUPS: usize = 2000;
const MAX_NAME_BYTES: usize = 255;
const MAX_PASSWORD_BYTES: usize = 4096;

/// Whether to send these to a server at all. To many directories an empty password is an anonymous bind that succeeds,
/// and one written in C may end a password at its first NUL.
pub(crate) fn is_plausible(Credentials { name, password, .. }: Credentials<'_>) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len())
        && (1..=MAX_PASSWORD_BYTES).contains(&password.expose().len())
        && !name.contains(char::is_control)
        && !password.expose().contains('\0')
}

/// A sign that only shares its lower case with a letter, as the Kelvin sign does with K, must not turn one person's name
/// into another's. In a name with such a sign, only ASCII is changed.
pub(crate) fn lower(name: &str) -> String {
    let is_lookalike =
        |sign: char| sign.to_lowercase().ne([sign]) && sign.to_lowercase().flat_map(char::to_uppercase).ne([sign]);
    if name.contains(is_lookalike) { name.to_ascii_lowercase() } else { name.to_lowercase() }
}

pub(crate) fn accept(mut account: Account, case: LetterCase) -> Verdict {
    if case == LetterCase::Lower {
        for name in account.groups.iter_mut().flatten().chain([&mut account.preferred_username]) {
            *name = lower(name);
        }
    }
    if let Some(groups) = &mut account.groups {
        groups.retain(|group| !group.is_empty());
        groups.sort();
        groups.dedup();
        if groups.len() > MAX_GROUPS {
            return Verdict::Denied(format!("your account is in more than {MAX_GROUPS} groups, which is too many"));
        }
    }
    Verdict::Accepted(account)
}

/// For a provider whose ID, where it gives no user name, is one as somebody typed it. Other IDs are opaque, and two
/// that differ only in case are two people.
pub(crate) fn with_typed_id(mut account: Account, case: LetterCase) -> Account {
    if case == LetterCase::Lower {
        let name =
            if account.preferred_username.is_empty() { &mut account.id } else { &mut account.preferred_username };
        *name = lower(name);
    }
    account
}

pub(crate) fn pack_renewal(renewal: &impl Serialize) -> Option<Secret> {
    let packed = Secret::from(serde_json::to_string(renewal).ok()?);
    if packed.expose().len() > MAX_RENEWAL_BYTES {
        tracing::warn!("a provider's token is larger than {MAX_RENEWAL_BYTES} bytes, so the session cannot be renewed");
        return None;
    }
    Some(packed)
}

/// `None` for what another type of provider packed, under the same name.
pub(crate) fn unpack_renewal<T: DeserializeOwned>(renewal: &Secret) -> Option<T> {
    serde_json::from_str(renewal.expose()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashMap;

    #[test]
    fn lower_case_joins_a_letter_with_its_capital_and_with_nothing_else() {
        assert_eq!([lower("Kim"), lower("ZOË Å"), lower("\u{212a}IM")], ["kim", "zoë å", "\u{212a}im"]);
        let mut capitals = HashMap::new();
        for sign in '\0'..=char::MAX {
            let lowered = lower(&sign.to_string());
            assert!(sign.is_ascii() || !lowered.is_ascii(), "{sign:?}");
            if lowered != sign.to_string() {
                assert_eq!(capitals.insert(lowered, sign), None, "{sign:?}");
            }
        }
    }
}
