//! The console's routes, and what a visitor gets in place of a page that cannot be shown.

use super::error::ConsoleError;
use super::frame::{Frame, Page, login_is_down_page};
use super::visitor::Visitor;
use super::{actions, health, home, outage, providers, sign_in, users};
use crate::cookies;
use crate::pages::render;
use crate::request::{Rejection, Request};
use crate::state::Issuer;
use askama::Template;
use axum::Router;
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use http::{HeaderValue, StatusCode, header};
use portcullis_api::installation::Attachment;
use portcullis_api::well_known::CONSOLE_CALLBACK_PATH;
use portcullis_identity::Error;
use std::sync::Arc;

const STYLE: &str = include_str!("../../templates/console/style.css");
const POLICY: &str =
    "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

#[derive(Template)]
#[template(path = "console/stood_down.html")]
struct StoodDown;

#[derive(Template)]
#[template(path = "console/forbidden.html")]
struct Forbidden<'a> {
    frame: &'a Frame,
    why: &'a str,
}

#[derive(Template)]
#[template(path = "start.html")]
struct Start<'a> {
    server: &'a str,
}

pub(crate) fn routes() -> Router<Arc<Issuer>> {
    let mut router = Router::new();
    for page in Page::ALL {
        router = router.route(page.path(), get(move |request| show(request, page)));
    }
    router
        .route("/console/", get(|request| show(request, Page::Home)))
        .route(CONSOLE_CALLBACK_PATH, get(sign_in::callback))
        .route("/console/logout", post(actions::logout))
        .route("/console/revoke", post(actions::revoke))
        .route("/console/kubeconfig", post(actions::kubeconfig))
        .route("/assets/console.css", get(([(header::CONTENT_TYPE, "text/css; charset=utf-8")], STYLE)))
        .layer(map_response(async |mut response: Response| {
            response.headers_mut().entry(header::CONTENT_SECURITY_POLICY).or_insert(HeaderValue::from_static(POLICY));
            response
        }))
}

async fn show(request: Result<Request, Rejection>, page: Page) -> Response {
    let request = match request {
        Ok(request) => request,
        Err(rejection) if matches!(rejection.refusal.error(), Error::StoodDown) => return render(&StoodDown),
        Err(rejection) => return login_is_down_page(&rejection.refusal.to_string()),
    };
    // OpenShift has a console of its own, which owns the client of this name.
    if request.settings().attachment() == Attachment::OpenShift {
        return start_page(&request);
    }
    let csrf = match cookies::csrf_token_or_new(&request) {
        Ok(csrf) => csrf,
        Err(refusal) => return login_is_down_page(&refusal.to_string()),
    };
    let outage = outage::describe(&request).await;
    match (show_to_visitor(&request, page, csrf, outage.is_some()).await, outage) {
        (Ok(response), _) => response,
        // Monitors and scripts ask whether the console is up, and cannot log in.
        (Err(ConsoleError::SignedOut), None) if !request.accepts_html() => start_page(&request),
        (Err(ConsoleError::SignedOut), None) => request.respond(sign_in::begin(&request, page)),
        // Only a login can show that a provider whose answers were refused works again.
        (Err(ConsoleError::SignedOut), Some(_)) if request.query.get("anyway").is_some() => {
            request.respond(sign_in::begin(&request, page))
        }
        (Err(_), Some(why)) | (Err(ConsoleError::Unavailable(why) | ConsoleError::Forbidden(why)), None) => {
            login_is_down_page(&why)
        }
    }
}

async fn show_to_visitor(
    request: &Request,
    page: Page,
    csrf: String,
    login_is_down: bool,
) -> Result<Response, ConsoleError> {
    let visitor = Visitor::of(request).await?;
    let pages = visitor.visible_pages().await?;
    let frame = Frame { page, pages, user: visitor.user.username.clone(), csrf, login_is_down };
    let outcome = match page {
        Page::Home => home::show(&visitor, &frame).await,
        Page::Users => users::show(&visitor, &frame).await,
        Page::Providers => providers::show(&visitor, &frame).await,
        Page::Health => health::show(&visitor, &frame).await,
    };
    let response = match outcome {
        Err(ConsoleError::Forbidden(why)) => {
            let why = request.refuse(Error::ClusterForbids(why)).to_string();
            (StatusCode::FORBIDDEN, render(&Forbidden { frame: &frame, why: &why })).into_response()
        }
        other => other?,
    };
    Ok(cookies::set(request, cookies::CSRF, &frame.csrf, response))
}

fn start_page(request: &Request) -> Response {
    render(&Start { server: &request.settings().bundle.installation.gateway })
}
