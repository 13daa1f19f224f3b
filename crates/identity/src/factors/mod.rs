//! Second factors. They belong to the User, so every provider and every way in meets the same ones.

mod enrolment;
pub(crate) mod passkeys;
pub(crate) mod recovery_codes;
mod sealing;
#[cfg(test)]
mod tests;
pub(crate) mod totp;
mod verify;

pub use enrolment::Confirmation;
pub(crate) use enrolment::{Enrolment, add, describe, summarise};
pub use passkeys::{PasskeyAnswer, PasskeyPrompt, why_no_passkeys};
pub(crate) use sealing::keep_resealing;
pub use sealing::reseal;
pub use verify::FactorProof;
pub(crate) use verify::verify;
