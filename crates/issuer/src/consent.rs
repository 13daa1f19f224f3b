//! `/oauth/authorize/approve`: the page that asks a person before a `prompt` client gets access.

use crate::authenticate::authenticate;
use crate::authorize_params::AuthorizeParams;
use crate::request::Request;
use crate::response::found;
use crate::scope_descriptions::describe;
use crate::{cookies, pages, paths};
use axum::response::Response;
use portcullis_identity::authorization::AuthorizationRequest;
use portcullis_identity::login::{Authenticated, LoginStep};
use portcullis_identity::{Error, Refusal, consent};
use portcullis_replica::Params;

/// The page reads only `then`. The other parameters are there because OpenShift sends them.
pub(crate) fn send_to_page(authorization: &AuthorizationRequest, then: &AuthorizeParams) -> Response {
    let query = Params::default()
        .with("client_id", &authorization.redirect().client().metadata.name)
        .with("redirect_uri", authorization.redirect().uri().as_str())
        .with("scope", &authorization.scopes().join(" "))
        .with("then", &then.url());
    found(&format!("authorize/approve?{}", query.encode()))
}

pub(crate) async fn get(request: Request) -> Response {
    request.respond(show(&request).await)
}

pub(crate) async fn post(request: Request) -> Response {
    request.respond(decide(&request).await)
}

async fn show(request: &Request) -> Result<Response, Refusal> {
    let then = AuthorizeParams::from_then(request, request.query.text("then"))?;
    let (authorization, login) = read(request, &then).await?;
    let Some(login) = login else { return Ok(back_to_authorize(request, &then)) };
    cookies::page_with_form(request, |csrf| {
        pages::render(&pages::Consent {
            action: if request.is_from_front_proxy() { "approve" } else { paths::CONSENT },
            client: &authorization.redirect().client().metadata.name,
            user: login.user_name(),
            redirect_uri: authorization.redirect().uri().as_str(),
            scopes: authorization.scopes().iter().map(|scope| (scope.as_str(), describe(scope))).collect(),
            then: &then.url(),
            csrf,
        })
    })
}

async fn decide(request: &Request) -> Result<Response, Refusal> {
    cookies::require_own_form(request)?;
    let then = AuthorizeParams::from_then(request, request.form.text("then"))?;
    let (authorization, login) = read(request, &then).await?;
    // If someone else has logged in since the page was shown, they are asked afresh.
    let Some(login) = login.filter(|login| login.user_name() == request.form.text("user_name")) else {
        return Ok(back_to_authorize(request, &then));
    };
    let ticked: Vec<&str> = if request.form.has("approve") { request.form.all("scope").collect() } else { Vec::new() };
    let then = match consent::decide(&request.context, &authorization, &login, &ticked).await? {
        Some(approved) => then.with("scope", &approved.join(" ")),
        None => then.with("error", "access_denied"),
    };
    Ok(back_to_authorize(request, &then))
}

/// The client, its address and the scopes all come from `then`, so the page cannot show one thing and grant another.
async fn read(
    request: &Request,
    then: &AuthorizeParams,
) -> Result<(AuthorizationRequest, Option<Authenticated>), Refusal> {
    let authorization = then.authorization(request, &then.client_redirect(request).await?)?;
    let login = match authenticate(request, then.chosen_provider(request)?).await {
        // They go back to `/oauth/authorize`, which explains this in the form that their client can show.
        Err(refusal) if matches!(refusal.error(), Error::LoginDenied(_)) => None,
        outcome => outcome?,
    };
    Ok((authorization, if let Some(LoginStep::Done(login)) = login { Some(login) } else { None }))
}

/// A front proxy may serve us under a path of its own, so its browsers get a relative address.
fn back_to_authorize(request: &Request, then: &AuthorizeParams) -> Response {
    if request.is_from_front_proxy() { found(&format!("../authorize?{}", then.0.encode())) } else { found(&then.url()) }
}
