//! The device flow's endpoint, and its two pages: one for the code, and one for the decision.

use crate::authenticate::authenticate;
use crate::authorize_params::AuthorizeParams;
use crate::client_auth::authenticate_client;
use crate::request::Request;
use crate::response::{found, or_json_error, refused};
use crate::scope_descriptions::describe;
use crate::{cookies, pages, paths, provider_choice, second_step};
use axum::Json;
use axum::response::Response;
use portcullis_identity::Refusal;
use portcullis_identity::grant::device::{self, DeviceRequest};
use portcullis_identity::login::LoginStep;
use portcullis_replica::Params;

pub(crate) const GRANT_TYPE: &str = "urn:ietf:params:oauth:grant-type:device_code";

pub(crate) async fn start(request: Request) -> Response {
    let outcome = async {
        let client = authenticate_client(&request).await?;
        let page = format!("{}{}", request.settings().issuer(), paths::DEVICE_PAGE);
        device::start(&request.context, &client, request.form.text("scope"), page).await.map(Json)
    };
    or_json_error(outcome.await)
}

pub(crate) async fn enter_code(request: Request) -> Response {
    let Some(typed) = request.query.get("user_code") else {
        return pages::render(&pages::DeviceCode { error: None });
    };
    match DeviceRequest::find(&request.context, typed) {
        Ok(device) => found(&approval_params(&device).url()),
        Err(refusal) => refused(&refusal, pages::render(&pages::DeviceCode { error: Some(&refusal.to_string()) })),
    }
}

/// This always asks, whatever the client's `grantMethod`, because a link must not be enough to hand over an account.
pub(crate) async fn approve(request: &Request, params: &AuthorizeParams) -> Result<Response, Refusal> {
    let device = DeviceRequest::find(&request.context, params.0.text("user_code"))?;
    let provider = params.chosen_provider(request)?;
    let login = match authenticate(request, provider).await? {
        Some(LoginStep::Done(login)) => login,
        Some(LoginStep::NeedsFactor(identified)) => {
            return second_step::ask(request, identified, "", &approval_params(&device));
        }
        None => return provider_choice::send_to_login(request, provider, &approval_params(&device)).await,
    };
    // The form names the user who was shown it. Without that, or after a change of user, the page is shown.
    if request.form.text("user_name") != login.user_name() {
        return cookies::page_with_form(request, |csrf| {
            pages::render(&pages::DeviceApproval {
                client: device.client_name(),
                user: login.user_name(),
                user_code: &device.user_code(),
                scopes: device.scopes().iter().map(|scope| describe(scope)).collect(),
                csrf,
            })
        });
    }
    cookies::require_own_form(request)?;
    let is_approved = request.form.has("approve");
    device.decide(&request.context, &login, is_approved).await?;
    Ok(cookies::remove_session(request, pages::render(&pages::DeviceDone { is_approved })))
}

fn approval_params(device: &DeviceRequest) -> AuthorizeParams {
    AuthorizeParams(Params::default().with("user_code", &device.user_code()))
}
