//! An error that has been written to the audit log.

use crate::audit::{Event, Facts};
use crate::core::Core;
use crate::denial::Denial;
use crate::error::Error;

/// The only way to make one audits it. Rules return this type, and the issuer can answer with no other, so no refusal
/// goes unaudited.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Refusal(Error);

impl Refusal {
    pub fn new(core: &Core, error: Error, facts: Facts<'_>) -> Self {
        Self::of_attempt(core, None, error, facts)
    }

    /// The line has the event that was `attempted`, if one is given, in place of the error's own.
    pub(crate) fn of_attempt(core: &Core, attempted: Option<Event>, error: Error, facts: Facts<'_>) -> Self {
        match &error {
            Error::Unavailable(outage) | Error::ProviderUnavailable(outage) | Error::LoginInterrupted(outage) => {
                outage.log();
            }
            Error::LoginDenied(Denial::Unmapped(fault)) => {
                tracing::warn!(fault = ?fault.to_string(), "a login was refused after its provider accepted it");
            }
            _ => tracing::debug!(error = error.code().as_str(), why = ?error.to_string(), "a request was refused"),
        }
        let facts = match &error {
            Error::RefreshTokenReused(token) | Error::AccountRefused(token) => {
                Facts { source: facts.source, ..Facts::of(token) }
            }
            _ => facts,
        };
        if let Some((event, decision)) = error.audit_entry() {
            core.audit(attempted.unwrap_or(event), decision, facts);
        }
        Self(error)
    }

    pub fn error(&self) -> &Error {
        &self.0
    }
}
