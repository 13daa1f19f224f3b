//! Slows the guessing of passwords and codes. docs/security.md states the rules.

mod callbacks;
mod failures;
mod passwords;
#[cfg(test)]
mod tests;
mod user_codes;

pub(crate) use callbacks::CallbackLimiter;
pub(crate) use passwords::{CheckOutcome, Guesser, PasswordThrottle};
pub(crate) use user_codes::UserCodeLimiter;
