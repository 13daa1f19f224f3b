//! The page that asks for a second factor. It posts to `/oauth/authorize`, the one path that a front proxy passes on.

use crate::authorize_params::AuthorizeParams;
use crate::pages::render;
use crate::request::Request;
use crate::response::{found, refused};
use crate::{cookies, passkeys};
use askama::Template;
use axum::response::Response;
use portcullis_identity::factors::{FactorProof, PasskeyPrompt};
use portcullis_identity::login::{Identified, LoginStep, SecondStep};
use portcullis_identity::{Error, LoginProvider, Refusal};

/// The form's field that holds the login so far.
pub(crate) const FIELD: &str = "second_step";

#[derive(Template)]
#[template(path = "second_step.html")]
struct Page<'a> {
    user: &'a str,
    action: &'a str,
    state: &'a str,
    csrf: &'a str,
    has_totp: bool,
    passkey: Option<PasskeyPrompt>,
    error: Option<String>,
}

/// Takes a browser on from its provider's verdict. `account` is for the cookie of a known browser.
pub(crate) fn continue_login(
    request: &Request,
    step: LoginStep,
    provider: &LoginProvider,
    account: &str,
    then: &AuthorizeParams,
) -> Result<Response, Refusal> {
    match step {
        LoginStep::Done(login) => cookies::start_session(request, &login, provider, account, found(&then.url())),
        LoginStep::NeedsFactor(identified) => ask(request, identified, account, then),
    }
}

pub(crate) fn ask(
    request: &Request,
    identified: Identified,
    account: &str,
    then: &AuthorizeParams,
) -> Result<Response, Refusal> {
    let csrf = cookies::csrf_token_or_new(request)?;
    let step = SecondStep::new(&request.context, identified, account, &csrf);
    Ok(cookies::set(request, cookies::CSRF, &csrf, show(request, &step, then, &csrf, None)?))
}

pub(crate) async fn submit(request: &Request) -> Result<Response, Refusal> {
    cookies::require_own_form(request)?;
    let context = &request.context;
    let csrf = request.form.text("csrf");
    let then = AuthorizeParams(request.query.clone());
    let step = SecondStep::open(context, request.form.text(FIELD), csrf)?;
    let provider = step.provider(context)?;
    let proof = passkeys::answer_in(request).map_or(FactorProof::Code(request.form.text("code")), FactorProof::Passkey);
    match step.finish(context, proof).await {
        Ok(login) => cookies::start_session(request, &login, provider, step.account(), found(&address(request, &then))),
        Err(refusal) if matches!(refusal.error(), Error::LoginDenied(_)) => Err(refusal),
        Err(refusal) => Ok(refused(&refusal, show(request, &step, &then, csrf, Some(refusal.to_string()))?)),
    }
}

fn show(
    request: &Request,
    step: &SecondStep,
    then: &AuthorizeParams,
    csrf: &str,
    error: Option<String>,
) -> Result<Response, Refusal> {
    let prompt = step.prompt(&request.context)?;
    // A passkey works only at the issuer's own host, and a front proxy has another.
    let passkey = prompt.passkey.filter(|_| !request.is_from_front_proxy());
    let has_script = passkey.is_some();
    let action = &address(request, then);
    let page = render(&Page {
        user: step.user_name(),
        action,
        state: &prompt.state,
        csrf,
        has_totp: prompt.has_totp,
        passkey,
        error,
    });
    Ok(if has_script { passkeys::allow_script(page) } else { page })
}

/// A front proxy may serve us under a path of its own, so its browsers get a relative address.
fn address(request: &Request, then: &AuthorizeParams) -> String {
    if request.is_from_front_proxy() { format!("authorize?{}", then.0.encode()) } else { then.url() }
}
