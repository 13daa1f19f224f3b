//! The console. It has no rights of its own: what it shows and does goes through the gateway, with the visitor's token.

mod admin;
mod health;
mod home;
mod login_watch;
mod providers;
mod sign_in;
mod visitor;

pub(crate) use login_watch::LoginWatch;

use crate::oauth::{Call, Issuer, Problem, render};
use askama::Template;
use axum::Router;
use axum::extract::State;
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use http::{HeaderValue, header};
use portcullis_api::installation::Attachment;
use portcullis_api::well_known::{CONSOLE_CALLBACK_PATH, CONSOLE_PATH};
use std::sync::Arc;
use visitor::{Trouble, Visitor};

const STYLE: &str = include_str!("../../templates/console/style.css");
const POLICY: &str =
    "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
/// How often a page about an outage or health reloads itself.
const RELOAD_SECONDS: HeaderValue = HeaderValue::from_static("5");

#[derive(Clone, Copy, PartialEq)]
enum Page {
    Home,
    Users,
    Providers,
    Health,
}

impl Page {
    const ALL: [Self; 4] = [Self::Home, Self::Users, Self::Providers, Self::Health];

    fn path(self) -> &'static str {
        match self {
            Self::Home => CONSOLE_PATH,
            Self::Users => "/console/users",
            Self::Providers => "/console/providers",
            Self::Health => "/console/health",
        }
    }

    fn title(self) -> &'static str {
        match self {
            Self::Home => "My access",
            Self::Users => "Users",
            Self::Providers => "Providers",
            Self::Health => "Health",
        }
    }
}

/// What every page has around it.
struct Frame {
    page: Page,
    /// Those that RBAC lets the visitor see.
    pages: Vec<Page>,
    user: String,
    csrf: String,
    login_is_down: bool,
}

#[derive(Template)]
#[template(path = "console/down.html")]
struct Down<'a> {
    why: &'a str,
}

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
    let with_page =
        |router: Router<_>, page: Page| router.route(page.path(), get(move |issuer, call| show(issuer, call, page)));
    Page::ALL
        .into_iter()
        .fold(Router::new(), with_page)
        .route("/console/", get(|issuer, call| show(issuer, call, Page::Home)))
        .route(CONSOLE_CALLBACK_PATH, get(sign_in::callback))
        .route("/console/logout", post(sign_in::logout))
        .route("/console/revoke", post(home::revoke))
        .route("/console/kubeconfig", post(home::kubeconfig))
        .route("/assets/console.css", get(([(header::CONTENT_TYPE, "text/css; charset=utf-8")], STYLE)))
        .layer(map_response(async |mut response: Response| {
            response.headers_mut().entry(header::CONTENT_SECURITY_POLICY).or_insert(HeaderValue::from_static(POLICY));
            response
        }))
}

fn start_page(call: &Call) -> Response {
    render(&Start { server: &call.settings.bundle.installation.gateway })
}

/// A 200, since the console itself works.
fn down(why: &str) -> Response {
    ([("refresh", RELOAD_SECONDS)], render(&Down { why })).into_response()
}

async fn show(State(issuer): State<Arc<Issuer>>, call: Result<Call, Problem>, page: Page) -> Response {
    if issuer.replica.settings().is_ok_and(|settings| settings.bundle.stood_down) {
        return render(&StoodDown);
    }
    let call = match call {
        Ok(call) => call,
        Err(problem) => return down(&problem.description),
    };
    // OpenShift has a console of its own, and its client of this name.
    if call.settings.attachment() == Attachment::OpenShift {
        return start_page(&call);
    }
    let outage = call.issuer.login_watch.outage(&call).await;
    let shown = async {
        let visitor = Visitor::of(&call).await?;
        let (user, csrf) = (visitor.user.username.clone(), call.csrf_value()?);
        let frame =
            Frame { page, pages: admin::visible_pages(&visitor).await?, user, csrf, login_is_down: outage.is_some() };
        let body = match page {
            Page::Home => home::show(&visitor, &frame).await,
            Page::Users => admin::users(&visitor, &frame).await,
            Page::Providers => providers::show(&visitor, &frame).await,
            Page::Health => health::show(&visitor, &frame).await,
        };
        let body = match body {
            Err(Trouble::Forbidden(why)) => {
                (http::StatusCode::FORBIDDEN, render(&Forbidden { frame: &frame, why: &why })).into_response()
            }
            other => other?,
        };
        Ok(call.with_csrf(&frame.csrf, body))
    };
    match (shown.await, outage) {
        (Ok(response), _) => response,
        // Only a login can show that a provider whose answers were refused works again.
        (Err(Trouble::SignedOut), Some(_)) if call.query.get("anyway").is_some() => {
            call.answer(sign_in::begin(&call, page))
        }
        // Monitors and scripts ask whether the console is up, and cannot log in.
        (Err(Trouble::SignedOut), None) if !call.wants_page() => start_page(&call),
        (Err(Trouble::SignedOut), None) => call.answer(sign_in::begin(&call, page)),
        (Err(Trouble::Down(why) | Trouble::Forbidden(why)), None) | (Err(_), Some(why)) => down(&why),
    }
}
