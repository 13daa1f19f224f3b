//! The code that a person carries from a device to a browser.
//!
//! Nothing is stored when it is made, so it describes itself. Of its 16 characters, 2 are the scopes, 9 are random and
//! 5 are a keyed check of the rest, the client and the time.

use portcullis_api::scope::{OPENID_SCOPES, USER_SCOPES};
use portcullis_pki::seal::{Purpose, Sealer};
use portcullis_pki::token::random_text;
use std::fmt;

/// This is Crockford's base 32, which leaves out the letters that look like digits.
const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const SCOPE_DIGITS: usize = 2;
const BODY_DIGITS: usize = 11;
const DIGITS: usize = 16;
const PERIOD_SECONDS: i64 = 300;
pub(super) const LIFETIME_SECONDS: i64 = 2 * PERIOD_SECONDS;

/// Each digit is below 32.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct UserCode(Vec<u8>);

fn known_scopes() -> impl Iterator<Item = &'static str> {
    USER_SCOPES.into_iter().chain(OPENID_SCOPES)
}

/// Takes five uniform bits from each base64url character. The first is skipped, because it is never `-`.
fn digits(base64url: &str) -> impl Iterator<Item = u8> {
    const BASE64URL: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    base64url
        .bytes()
        .skip(1)
        .filter_map(|byte| (0..).zip(BASE64URL).find(|(_, known)| **known == byte))
        .map(|(value, _)| value % 32)
}

impl UserCode {
    /// Returns `None` if a scope cannot be put in a code, which is so for role scopes.
    pub fn new(
        sealer: &Sealer,
        client_uid: &str,
        scopes: &[String],
        now: i64,
    ) -> Result<Option<Self>, portcullis_pki::Error> {
        let bit = |scope: &String| known_scopes().position(|known| known == scope).map(|place| 1_u16 << place);
        let Some(mask) = scopes.iter().map(bit).sum::<Option<u16>>() else { return Ok(None) };
        let mut code = Self(vec![(mask / 32) as u8, (mask % 32) as u8]);
        code.0.extend(digits(&random_text()?).take(BODY_DIGITS - SCOPE_DIGITS));
        Ok(Some(code.with_check_digits(sealer, client_uid, now / PERIOD_SECONDS)))
    }

    /// Reads a code as people type it: in either case, with or without dashes.
    pub fn parse(typed: &str) -> Option<Self> {
        let digit = |character: char| {
            let meant = match character.to_ascii_uppercase() {
                'O' => '0',
                'I' | 'L' => '1',
                other => other,
            };
            (0..).zip(ALPHABET).find(|(_, known)| char::from(**known) == meant).map(|(value, _)| value)
        };
        let digits: Option<Vec<u8>> =
            typed.chars().filter(|character| character.is_alphanumeric()).map(digit).collect();
        digits.filter(|digits| digits.len() == DIGITS).map(Self)
    }

    pub fn scopes(&self) -> Vec<String> {
        let mask = self.0.iter().take(SCOPE_DIGITS).fold(0, |mask, &digit| mask * 32 + u16::from(digit));
        known_scopes()
            .enumerate()
            .filter(|(place, _)| mask >> place & 1 == 1)
            .map(|(_, scope)| scope.to_owned())
            .collect()
    }

    /// Whether it was made lately, for this client. The device code decides exactly when it ends.
    pub fn is_for(&self, sealer: &Sealer, client_uid: &str, now: i64) -> bool {
        // The next period is allowed too, for a code from a replica whose clock is ahead.
        [0, -1, -2, 1]
            .iter()
            .any(|offset| *self == self.with_check_digits(sealer, client_uid, now / PERIOD_SECONDS + offset))
    }

    fn with_check_digits(&self, sealer: &Sealer, client_uid: &str, period: i64) -> Self {
        let body = Self(self.0.iter().copied().take(BODY_DIGITS).collect());
        let check = sealer.derive(Purpose::Device, &["check", &body.to_string(), client_uid, &period.to_string()]);
        Self(body.0.into_iter().chain(digits(&check)).take(DIGITS).collect())
    }
}

impl fmt::Display for UserCode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spell = |group: &[u8]| {
            group.iter().filter_map(|&digit| ALPHABET.get(usize::from(digit))).map(|&byte| char::from(byte)).collect()
        };
        formatter.write_str(&self.0.chunks(4).map(spell).collect::<Vec<String>>().join("-"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_survives_typing_and_is_good_only_unchanged_for_its_client_and_for_a_while() {
        let sealer = Sealer::new(&"A".repeat(43)).unwrap();
        let scopes = ["user:full", "offline_access"].map(str::to_owned);
        let code = UserCode::new(&sealer, "app", &scopes, 3000).unwrap().unwrap();
        let typed = code.to_string().to_lowercase().replace('-', " ").replace('0', "o").replace('1', "l");
        assert_eq!((UserCode::parse(&typed).as_ref(), code.scopes()), (Some(&code), scopes.into()));
        assert!(code.is_for(&sealer, "app", 3000 + LIFETIME_SECONDS));
        assert!(!code.is_for(&sealer, "app", 3900) && !code.is_for(&sealer, "other", 3000));
        for place in 0..DIGITS {
            let mut changed = code.clone();
            changed.0[place] ^= 1;
            assert!(!changed.is_for(&sealer, "app", 3000));
        }
        assert_eq!(UserCode::parse("ABCD-EFGH"), None);
        assert_eq!(UserCode::new(&sealer, "app", &["role:view:web".to_owned()], 0).unwrap(), None);
    }
}
