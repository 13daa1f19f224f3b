//! `portcullis mfa add totp`.

use super::connection::Connection;
use crate::http::RequestError;
use crate::terminal::{Output, note, plain, say, say_json};
use crate::{password, qr_code};
use anyhow::{Context, Result, ensure};
use portcullis_api::account::{FactorAdded, TOTP_CONFIRM_PATH, TOTP_PATH, TotpOffer};
use serde_json::json;
use std::io::{IsTerminal, Write, stdin, stdout};

const ATTEMPTS_AT_A_TERMINAL: usize = 5;

/// Shows a new secret, and stores it once the person has typed a code that it gives.
pub(super) async fn enrol(connection: &Connection<'_>, name: &str, output: Output) -> Result<FactorAdded> {
    connection.require_fresh_login()?;
    let offer: TotpOffer = connection.post(TOTP_PATH, &[]).await?;
    match output {
        Output::Json => say_json(&json!({"uri": offer.uri, "secret": offer.secret}))?,
        Output::Text => show(&offer)?,
    }
    // A program waits for that line before it writes the code.
    stdout().flush()?;

    let mut attempts_left = if stdin().is_terminal() { ATTEMPTS_AT_A_TERMINAL } else { 1 };
    loop {
        let code = password::read_code("Code from the app: ")?;
        ensure!(!code.is_empty(), "no code was given, so no factor was added");
        let form = [("state", offer.state.as_str()), ("code", code.expose()), ("name", name)];
        let result = connection.post(TOTP_CONFIRM_PATH, &form).await;
        attempts_left -= 1;
        match &result {
            Err(error) if attempts_left > 0 && is_refusal(error) => note(format!("{error} (Enter to give up)")),
            _ => return result.context("cannot add the factor"),
        }
    }
}

fn is_refusal(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(RequestError::Refused { .. }))
}

fn show(offer: &TotpOffer) -> Result<()> {
    let secret = plain(&offer.secret);
    match qr_code::draw(&offer.uri) {
        Ok(picture) if stdout().is_terminal() => {
            write!(stdout(), "Scan this with an authenticator app:\n\n{picture}\n")?;
            say(format!("Or type this secret into the app: {secret}"));
        }
        _ => say(format!("Type this secret into an authenticator app: {secret}\nOr open {}", plain(&offer.uri))),
    }
    Ok(())
}
