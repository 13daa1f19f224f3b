//! The console's routes, and what a visitor gets in place of a page that cannot be shown.

use super::clusters;
use super::error::ConsoleError;
use super::frame::{Frame, RefusedForm, login_is_down_page};
use super::page::{LOGIN_PATH, Page};
use super::visitor::Visitor;
use super::{access, actions, audit, factors, group, groups, health, home, invite, notice, outage, person, providers};
use super::{review, settings, sign_in, users};
use crate::cookies;
use crate::pages::render;
use crate::request::{Rejection, Request};
use crate::response::refused;
use crate::state::Issuer;
use askama::Template;
use axum::Router;
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::{get, post};
use http::{HeaderValue, header};
use portcullis_api::installation::Attachment;
use portcullis_api::well_known::CONSOLE_CALLBACK_PATH;
use portcullis_identity::{Error, Refusal};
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
    heading: &'static str,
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
        let handlers = get(move |request| show(request, page)).post(move |request| submit(request, page));
        router = router.route(page.path(), handlers);
    }
    router
        .route("/console/", get(|request| show(request, Page::Home)))
        .route(LOGIN_PATH, get(sign_in::again))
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
        (Err(ConsoleError::SignedOut), None) => {
            request.respond(sign_in::begin(&request, &page.address(request.query.text("name"))))
        }
        // Only a login can show that a provider whose answers were refused works again.
        (Err(ConsoleError::SignedOut), Some(_)) if request.query.get("anyway").is_some() => {
            request.respond(sign_in::begin(&request, &page.address(request.query.text("name"))))
        }
        (Err(_), Some(why)) => login_is_down_page(&why),
        (Err(error), None) => login_is_down_page(&error.to_string()),
    }
}

async fn show_to_visitor(
    request: &Request,
    page: Page,
    csrf: String,
    login_is_down: bool,
) -> Result<Response, ConsoleError> {
    let visitor = Visitor::of(request).await?;
    let frame = Frame { login_is_down, notice: notice::read(request), ..frame_for(&visitor, page, csrf).await? };
    let response = match content(&visitor, &frame).await {
        Ok(response) => response,
        Err(error) if error.is_outage() || matches!(error, ConsoleError::SignedOut) => return Err(error),
        Err(error) => in_place_of_content(&frame, &error.audited(request)),
    };
    Ok(cookies::set(request, cookies::CSRF, &frame.csrf, notice::forget(request, response)))
}

async fn frame_for(visitor: &Visitor<'_>, page: Page, csrf: String) -> Result<Frame, ConsoleError> {
    Ok(Frame {
        page,
        address: page.address(visitor.request.query.text("name")),
        menu: visitor.menu().await?,
        user: visitor.user.username.clone(),
        csrf,
        login_is_down: false,
        now: visitor.request.context.now(),
        notice: None,
        refused: None,
    })
}

async fn content(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, ConsoleError> {
    match frame.page {
        Page::Home if factors::is_enrolling(frame) => factors::show_enrolment(visitor, frame).await,
        Page::Home => home::show(visitor, frame).await,
        Page::Access => access::show(visitor, frame).await,
        Page::Users => users::show(visitor, frame).await,
        Page::Person => person::show(visitor, frame).await,
        Page::Invite => invite::show(visitor, frame).await,
        Page::Groups => groups::show(visitor, frame).await,
        Page::Group => group::show(visitor, frame).await,
        Page::Review => review::show(visitor, frame).await,
        Page::Audit => audit::show(visitor, frame).await,
        Page::Providers => providers::show(visitor, frame).await,
        Page::Clusters => clusters::show(visitor, frame).await,
        Page::Settings => settings::show(visitor, frame).await,
        Page::Health => health::show(visitor, frame).await,
    }
}

fn in_place_of_content(frame: &Frame, refusal: &Refusal) -> Response {
    let heading = match (refusal.error(), &frame.refused) {
        (_, Some(_)) => "That was not done",
        (Error::ClusterForbids(_) | Error::Forbidden(_), _) => "You may not see this page",
        _ => "This page cannot be shown",
    };
    refused(refusal, render(&Forbidden { frame, heading, why: &refusal.to_string() }))
}

async fn submit(request: Request, page: Page) -> Response {
    request.respond(submit_own_form(&request, page).await)
}

async fn submit_own_form(request: &Request, page: Page) -> Result<Response, Refusal> {
    cookies::require_own_form(request)?;
    let audited = |error: ConsoleError| error.audited(request);
    let visitor = Visitor::of(request).await.map_err(audited)?;
    let mut frame = frame_for(&visitor, page, request.form.text("csrf").to_owned()).await.map_err(audited)?;
    let refusal = match act(&visitor, &frame).await {
        Ok(response) => return Ok(response),
        Err(error) => audited(error),
    };
    frame.refused = Some(RefusedForm::new(&refusal, &request.form));
    Ok(match content(&visitor, &frame).await {
        Ok(page) => refused(&refusal, page),
        Err(_) => in_place_of_content(&frame, &refusal),
    })
}

async fn act(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, ConsoleError> {
    match frame.page {
        Page::Home => home::submit(visitor, frame).await,
        Page::Access => access::submit(visitor, frame).await,
        Page::Person => person::submit(visitor, frame).await,
        Page::Invite => invite::submit(visitor, frame).await,
        Page::Groups => groups::submit(visitor).await,
        Page::Group => group::submit(visitor, frame).await,
        Page::Settings => settings::submit(visitor, frame).await,
        Page::Providers => providers::submit(visitor, frame).await,
        Page::Users | Page::Review | Page::Audit | Page::Clusters | Page::Health => Err(ConsoleError::unknown_intent()),
    }
}

fn start_page(request: &Request) -> Response {
    render(&Start { server: &request.settings().bundle.installation.gateway })
}
