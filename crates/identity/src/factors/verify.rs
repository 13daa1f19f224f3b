//! Checks a second factor, and spends it.
//!
//! Right and wrong codes are both answered only after a conditional write. So no two replicas accept one code, and
//! guesses that are sent at the same moment are all counted.

use super::passkeys::{self, PasskeyAnswer};
use super::{recovery_codes, sealing, totp};
use crate::audit::{Change, Facts};
use crate::context::Context;
use crate::error::{Error, Limit};
use crate::user_state;
use portcullis_api::login_method::Method;
use portcullis_api::user::User;
use portcullis_api::user_state::{FactorKey, UserState};
use std::sync::Arc;
use std::time::Duration;

/// After this many wrong codes in a row, each further one must wait twice as long as the last.
const FREE_WRONG_CODES: u32 = 5;
const FIRST_WAIT_SECONDS: i64 = 30;
const MAX_WAIT_SECONDS: i64 = 60 * 60;

#[derive(Clone, Copy)]
pub enum FactorProof<'a> {
    /// A TOTP code or a recovery code, as it was typed.
    Code(&'a str),
    Passkey(PasskeyAnswer<'a>),
}

impl FactorProof<'_> {
    /// What kind of factor it claims to be, for the audit log.
    pub(crate) fn name(self) -> &'static str {
        let method = match self {
            Self::Code(typed) if totp::normalise(typed).is_some() => Method::Totp,
            Self::Code(_) => Method::Recovery,
            Self::Passkey(_) => Method::Passkey,
        };
        method.as_str()
    }
}

enum Outcome {
    Accepted(Method),
    RecoveryCode {
        left: usize,
    },
    /// The count is stored, so this is no error to [`user_state::edit`].
    Wrong {
        count: u32,
    },
}

/// Call this only once the first factor has been accepted, because a wrong code is a write.
pub(crate) async fn verify(context: &Context, user: &User, proof: FactorProof<'_>) -> Result<Method, Error> {
    let spend = |state: &mut UserState| match proof {
        FactorProof::Passkey(answer) => {
            passkeys::spend(context, state, answer).map(|_| Outcome::Accepted(Method::Passkey))
        }
        FactorProof::Code(typed) => match totp::normalise(typed) {
            Some(code) => spend_totp(context, state, &code),
            None => spend_recovery_code(state, typed),
        },
    };
    // What the index alone refuses takes no lock and makes no request, so a flood of it holds up nobody.
    let indexed = user_state::of(&*context.store().index()?, user).unwrap_or_default();
    spend(&mut Arc::unwrap_or_clone(indexed))?;
    let name = &user.metadata.name;
    match user_state::edit(&context.core, user, spend).await? {
        Outcome::Accepted(method) => Ok(method),
        Outcome::RecoveryCode { left } => {
            let detail = &format!("{left} left");
            context
                .audit_change(Change::RecoveryCodeUsed, Facts { actor: name, user: name, detail, ..Facts::default() });
            Ok(Method::Recovery)
        }
        Outcome::Wrong { count } => {
            if count == FREE_WRONG_CODES {
                let detail = "wrong codes after a right first factor, which someone else may have";
                context.audit_change(Change::CodesThrottled, Facts { user: name, detail, ..Facts::default() });
            }
            Err(Error::WrongCode)
        }
    }
}

fn spend_totp(context: &Context, state: &mut UserState, code: &str) -> Result<Outcome, Error> {
    let now = context.core.clock.now();
    let wait = state.wrong_code_at + wait_after(state.wrong_codes) - now.as_second();
    if state.wrong_codes >= FREE_WRONG_CODES && wait > 0 {
        return Err(Error::RateLimited { limit: Limit::WrongCodes, wait: Duration::from_secs(wait.unsigned_abs()) });
    }
    // Without a secret to compare it with, a code is no guess, and is not counted.
    let mut without_secret = Some(Error::WrongCode);
    for factor in &mut state.factors {
        let FactorKey::Totp { sealed_secret, last_step } = &mut factor.key else { continue };
        let Some(secret) = sealing::open(&context.settings, sealed_secret, now) else {
            without_secret = without_secret.and(Some(Error::FactorUnreadable));
            continue;
        };
        without_secret = None;
        match totp::step_of(&secret, code, now.as_second()) {
            Some(step) if step <= *last_step => return Err(Error::SpentCode),
            Some(step) => {
                *last_step = step;
                factor.last_used_at = Some(now);
                state.wrong_codes = 0;
                return Ok(Outcome::Accepted(Method::Totp));
            }
            None => {}
        }
    }
    if let Some(error) = without_secret {
        return Err(error);
    }
    state.wrong_codes = state.wrong_codes.saturating_add(1);
    state.wrong_code_at = now.as_second();
    Ok(Outcome::Wrong { count: state.wrong_codes })
}

fn wait_after(wrong_codes: u32) -> i64 {
    let doublings = wrong_codes.saturating_sub(FREE_WRONG_CODES);
    FIRST_WAIT_SECONDS.saturating_mul(2_i64.saturating_pow(doublings)).min(MAX_WAIT_SECONDS)
}

fn spend_recovery_code(state: &mut UserState, typed: &str) -> Result<Outcome, Error> {
    let hash = recovery_codes::hash(typed);
    let position = state.recovery_codes.iter().position(|stored| *stored == hash).ok_or(Error::WrongCode)?;
    state.recovery_codes.remove(position);
    Ok(Outcome::RecoveryCode { left: state.recovery_codes.len() })
}
