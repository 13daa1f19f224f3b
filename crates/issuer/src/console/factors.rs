//! The forms with which a person changes their own second factors and password.

use super::error::ConsoleError;
use super::frame::Frame;
use super::notice;
use super::visitor::Visitor;
use crate::pages::render;
use crate::{cookies, passkeys, qr};
use askama::Template;
use axum::response::Response;
use portcullis_api::account::{FactorAdded, TotpOffer};
use portcullis_identity::factors::{Confirmation, PasskeyPrompt};

#[derive(Template)]
#[template(path = "console/add_totp.html")]
struct AddTotp<'a> {
    frame: &'a Frame,
    offer: TotpOffer,
    qr_code: String,
}

#[derive(Template)]
#[template(path = "console/add_passkey.html")]
struct AddPasskey<'a> {
    frame: &'a Frame,
    prompt: PasskeyPrompt,
}

/// This is the only time that the codes are shown.
#[derive(Template)]
#[template(path = "console/recovery_codes.html")]
struct RecoveryCodes<'a> {
    frame: &'a Frame,
    done: String,
    codes: Vec<String>,
}

#[derive(Template)]
#[template(path = "console/password_changed.html")]
struct PasswordChanged;

pub(super) async fn submit(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, ConsoleError> {
    let (request, session) = (visitor.request, visitor.session().await?);
    let form = &request.form;
    let name = form.text("name");
    match form.text("intent") {
        "offer-totp" | "offer-passkey" => show_enrolment(visitor, frame).await,
        "add-totp" => {
            let confirmation = Confirmation::Totp { state: form.text("totp_state"), code: form.text("code") };
            Ok(after_adding(visitor, frame, session.confirm(confirmation, name).await?))
        }
        "add-passkey" => {
            let answer = passkeys::answer_in(request).ok_or_else(|| ConsoleError::invalid("no passkey was made"))?;
            Ok(after_adding(visitor, frame, session.confirm(Confirmation::Passkey(answer), name).await?))
        }
        "remove-factor" => {
            let removed = session.remove_factor(form.text("item")).await?;
            Ok(notice::send_to(request, &frame.address, &format!("Removed {}.", removed.name)))
        }
        "recovery-codes" => {
            let codes = session.new_recovery_codes().await?.recovery_codes;
            Ok(render(&RecoveryCodes { frame, done: "Your earlier codes no longer work".to_owned(), codes }))
        }
        "password" if form.text("password") != form.text("again") => Err(ConsoleError::invalid("the passwords differ")),
        "password" => {
            session.change_password(&form.text("password").into()).await?;
            Ok(cookies::remove(request, cookies::CONSOLE, render(&PasswordChanged)))
        }
        _ => Err(ConsoleError::unknown_intent()),
    }
}

/// Whether the form that was refused is one of those on a page of enrolment, and can be tried again there.
pub(super) fn is_enrolling(frame: &Frame) -> bool {
    frame.was_refused("add-totp", "") || frame.was_refused("add-passkey", "")
}

/// After a wrong code the secret stays the same, so that it need not be scanned again.
pub(super) async fn show_enrolment(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, ConsoleError> {
    let (form, session) = (&visitor.request.form, visitor.session().await?);
    if form.text("intent").ends_with("passkey") {
        return Ok(passkeys::allow_script(render(&AddPasskey { frame, prompt: session.offer_passkey()? })));
    }
    let offer = session.offer_totp(form.text("totp_state"))?;
    Ok(render(&AddTotp { frame, qr_code: qr::svg(&offer.uri), offer }))
}

fn after_adding(visitor: &Visitor<'_>, frame: &Frame, added: FactorAdded) -> Response {
    let done = format!("Added {}", added.factor.name);
    if added.recovery_codes.is_empty() {
        return notice::send_to(visitor.request, &frame.address, &format!("{done}."));
    }
    render(&RecoveryCodes { frame, done, codes: added.recovery_codes })
}
