//! The page behind an invitation's link. Only its form spends the invitation.

use crate::login_command::login_command;
use crate::pages::render;
use crate::request::Request;
use crate::response::refused;
use crate::{cookies, passkeys, qr};
use askama::Template;
use axum::response::Response;
use portcullis_api::Secret;
use portcullis_api::account::TotpOffer;
use portcullis_api::installation::Attachment;
use portcullis_api::names::{shell_flag, shell_word};
use portcullis_identity::accounts::admin::MIN_PASSWORD_CHARACTERS;
use portcullis_identity::factors::{Confirmation, PasskeyPrompt, why_no_passkeys};
use portcullis_identity::invitation::{FactorNeed, OpenInvitation};
use portcullis_identity::{Error, Refusal};

#[derive(Template)]
#[template(path = "invitation.html")]
struct Form<'a> {
    user: &'a str,
    account: Option<String>,
    code: &'a str,
    csrf: &'a str,
    sets_password: bool,
    min_password_length: usize,
    factor: Option<FactorChoice>,
    error: Option<String>,
}

struct FactorChoice {
    is_required: bool,
    totp: TotpOffer,
    qr_code: String,
    /// The error says why this issuer has no passkeys.
    passkey: Result<PasskeyPrompt, &'static str>,
}

#[derive(Template)]
#[template(path = "invitation_done.html")]
struct Done<'a> {
    user: &'a str,
    recovery_codes: Vec<String>,
    command: String,
    oc_command: String,
    takes_code: bool,
    has_console: bool,
}

#[derive(Template)]
#[template(path = "invitation_invalid.html")]
struct Invalid<'a> {
    why: &'a str,
}

pub(crate) async fn get(request: Request) -> Response {
    let code = request.query.text("code");
    let page =
        OpenInvitation::find(&request.context, code).and_then(|invitation| show(&request, &invitation, code, None));
    respond(&request, page)
}

pub(crate) async fn post(request: Request) -> Response {
    respond(&request, submit(&request).await)
}

fn respond(request: &Request, outcome: Result<Response, Refusal>) -> Response {
    match outcome {
        Err(refusal) if matches!(refusal.error(), Error::InvalidInvitation) => {
            refused(&refusal, render(&Invalid { why: &refusal.to_string() }))
        }
        outcome => request.respond(outcome),
    }
}

fn show(
    request: &Request,
    invitation: &OpenInvitation,
    code: &str,
    error: Option<String>,
) -> Result<Response, Refusal> {
    let mut factor = None;
    if invitation.factor != FactorNeed::Enrolled {
        let totp = invitation.offer_totp(request.form.text("totp_state"))?;
        let passkey = match why_no_passkeys(request.settings()) {
            Some(why) => Err(why),
            None => Ok(invitation.offer_passkey()?),
        };
        let is_required = invitation.factor == FactorNeed::Required;
        factor = Some(FactorChoice { is_required, qr_code: qr::svg(&totp.uri), totp, passkey });
    }
    let has_script = factor.as_ref().is_some_and(|factor| factor.passkey.is_ok());
    cookies::page_with_form(request, |csrf| {
        let page = render(&Form {
            user: invitation.user_name(),
            account: invitation.account_name(),
            code,
            csrf,
            sets_password: invitation.sets_password(),
            min_password_length: MIN_PASSWORD_CHARACTERS,
            factor,
            error,
        });
        if has_script { passkeys::allow_script(page) } else { page }
    })
}

async fn submit(request: &Request) -> Result<Response, Refusal> {
    cookies::require_own_form(request)?;
    let form = &request.form;
    let code = form.text("code");
    let invitation = OpenInvitation::find(&request.context, code)?;
    let password = Secret::from(form.text("password"));
    let totp = form.get("totp").filter(|typed| !typed.trim().is_empty());
    let totp = totp.map(|code| Confirmation::Totp { state: form.text("totp_state"), code });
    let confirmation = passkeys::answer_in(request).map(Confirmation::Passkey).or(totp);
    let accepted = if password == form.text("password_again").into() {
        invitation.accept(&password, confirmation).await
    } else {
        Err(request.malformed("the two passwords differ"))
    };
    let added = match accepted {
        Ok(added) => added,
        Err(refusal) if matches!(refusal.error(), Error::InvalidInvitation) => return Err(refusal),
        Err(refusal) => return Ok(refused(&refusal, show(request, &invitation, code, Some(refusal.to_string()))?)),
    };

    // A passkey works only in a browser.
    let account = invitation.account_name().filter(|_| !matches!(confirmation, Some(Confirmation::Passkey(_))));
    let settings = request.settings();
    let how = account.as_ref().map_or("--web".to_owned(), |account| shell_flag("username", account));
    Ok(render(&Done {
        user: invitation.user_name(),
        takes_code: account.is_some() && (added.is_some() || invitation.factor == FactorNeed::Enrolled),
        recovery_codes: added.map(|added| added.recovery_codes).unwrap_or_default(),
        command: login_command(settings, account.as_deref()),
        oc_command: format!("oc login {} {how}", shell_word(&settings.bundle.installation.gateway)),
        has_console: settings.attachment() != Attachment::OpenShift,
    }))
}
