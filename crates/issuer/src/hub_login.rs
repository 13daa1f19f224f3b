//! A browser's way from a member to its hub, and back with a ticket.

use crate::authenticate::authenticate;
use crate::authorize_params::AuthorizeParams;
use crate::request::Request;
use crate::response::found;
use crate::{cookies, provider_choice, second_step};
use axum::response::Response;
use portcullis_identity::hub::MemberLogin;
use portcullis_identity::login::LoginStep;
use portcullis_identity::{Refusal, member};
use portcullis_replica::Params;

/// The `idp` that chooses the hub. No provider's name has a colon.
pub(crate) const IDP: &str = "hub:";

/// At the member.
pub(crate) fn send_to_hub(request: &Request, then: &AuthorizeParams) -> Result<Response, Refusal> {
    let csrf = cookies::csrf_token_or_new(request)?;
    let url = member::begin_login(&request.context, &csrf, then.url())?;
    Ok(cookies::set(request, cookies::CSRF, &csrf, found(url.as_str())))
}

/// At the hub, where `/oauth/authorize` has `member` in place of `client_id`.
pub(crate) async fn authorize(request: &Request, params: &AuthorizeParams) -> Result<Response, Refusal> {
    request.require_unrepeated(&params.0, &["member", "state", "code_challenge", "idp"])?;
    let for_member = MemberLogin::new(&request.context, params.0.text("member"), params.0.text("code_challenge"))?;
    let provider = params.chosen_provider(request)?;
    let login = match authenticate(request, provider).await? {
        Some(LoginStep::Done(login)) => login,
        Some(LoginStep::NeedsFactor(identified)) => return second_step::ask(request, identified, "", params),
        None => return provider_choice::send_to_login(request, provider, params).await,
    };
    let redirect_uri = for_member.redirect_uri();
    // The cookie has served its one authorization, and must not serve a second one that the member starts.
    let response = request.respond(for_member.ticket(&request.context, login).await.map(|ticket| {
        let query = Params::default().with("ticket", ticket.expose()).with("state", params.0.text("state"));
        found(&format!("{redirect_uri}?{}", query.encode()))
    }));
    Ok(cookies::remove_session(request, response))
}

/// At the member again.
pub(crate) async fn callback(request: Request) -> Response {
    let outcome = async {
        let (query, csrf) = (&request.query, cookies::csrf_token(&request));
        request.require_unrepeated(query, &["state", "ticket"])?;
        let (login, then) =
            member::finish_login(&request.context, csrf.as_deref(), query.text("state"), query.text("ticket")).await?;
        cookies::keep_login(&request, &login, found(&AuthorizeParams::from_then(&request, &then)?.url()))
    };
    request.respond(outcome.await)
}
