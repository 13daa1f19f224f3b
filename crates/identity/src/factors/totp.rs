//! Time-based one-time passwords (RFC 6238), with the parameters that every authenticator app has.

use crate::error::Error;
use portcullis_api::Secret;
use portcullis_pki::token::random_bytes;
use totp_rs::{Builder, Totp};

pub(crate) const DIGITS: usize = 6;
/// RFC 4226 recommends 160 bits.
const SECRET_BYTES: usize = 20;
/// A code from one step either side is accepted too, for a clock that is off and for slow typing.
const SKEW_STEPS: u16 = 1;

/// The secret is in base32, as people type it.
pub(super) fn new_secret() -> Result<Secret, Error> {
    Ok(totp_rs::Secret::from(random_bytes::<SECRET_BYTES>()?).to_base32().into())
}

fn builder(secret: &Secret) -> Option<Builder> {
    Some(Builder::new().with_secret(totp_rs::Secret::try_from_base32(secret.expose()).ok()?).with_skew(SKEW_STEPS))
}

/// Apps show `cluster` and `user` beside the code.
pub(super) fn uri(secret: &Secret, cluster: &str, user: &str) -> Option<String> {
    // A colon separates the two in the URI.
    let without_colons = |text: &str| text.replace(':', " ");
    let labelled = builder(secret)?.with_issuer(Some(without_colons(cluster))).with_account_name(without_colons(user));
    labelled.build().ok()?.to_url().ok()
}

/// The time step whose code this is, if that step is now or next to it.
pub(super) fn step_of(secret: &Secret, code: &str, now: i64) -> Option<u64> {
    let totp: Totp = builder(secret)?.build().ok()?;
    totp.check(code, now.try_into().ok()?)
}

/// Apps show a code as two groups of digits, and people type it so.
pub(super) fn normalise(typed: &str) -> Option<String> {
    let code: String = typed.chars().filter(|character| !character.is_whitespace()).collect();
    is_code(&code).then_some(code)
}

pub(crate) fn is_code(text: &str) -> bool {
    text.len() == DIGITS && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The key and the codes are RFC 6238's, cut to six digits.
    #[test]
    fn a_code_holds_for_its_own_step_and_one_either_side() {
        let secret = Secret::from("GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ");
        assert_eq!(step_of(&secret, "287082", 59), Some(1));
        let step = 1_234_567_890 / 30;
        for (offset, expected) in [(-31, None), (-30, Some(step)), (59, Some(step)), (60, None)] {
            assert_eq!(step_of(&secret, "005924", 1_234_567_890 + offset), expected, "{offset}");
        }
        assert_eq!(step_of(&secret, "287082", -1), None);
    }

    #[test]
    fn fuzzed_codes_are_accepted_only_with_the_right_digits() {
        let secret = Secret::from("GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ");
        let right = [29, 59, 89].map(|now| crate::testing::totp_code(secret.expose(), now));
        portcullis_fuzz::fuzz_text(3000, &["287082", " 287 082\n", "755224"], "+|2|٢|２", |typed| {
            let code = normalise(typed);
            let step = code.as_ref().and_then(|code| step_of(&secret, code, 59));
            assert_eq!(step.is_some(), right.contains(&typed.split_whitespace().collect()));
            (code.is_some(), step)
        });
    }
}
