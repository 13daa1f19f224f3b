//! The issuer: OAuth endpoints and the pages that people see. Files follow the endpoints.

mod authenticate;
mod authorize;
mod browser;
mod consent;
mod custom_pages;
mod grant;
mod login;
mod mapping;
mod pages;
mod problem;
mod token;
mod token_pages;

pub(crate) use custom_pages::CustomPages;

use crate::net::params::Params;
use crate::net::{accept, body, media_type};
use crate::replica::{Replica, health_routes};
use crate::review::STOOD_DOWN;
use crate::settings::Settings;
use crate::status::Status;
use axum::Router;
use axum::extract::{FromRequest, Request};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use portcullis_api::well_known as paths;
use problem::Problem;
use std::sync::Arc;

const MAX_FORM_BYTES: usize = 32 * 1024;

/// No `form-action`: browsers apply it to the redirect that follows a login, which leads to the client.
const RESPONSE_HEADERS: [(&str, &str); 9] = [
    ("cache-control", "no-cache, no-store, max-age=0, must-revalidate"),
    ("pragma", "no-cache"),
    ("expires", "0"),
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; img-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "strict-origin-when-cross-origin"),
    ("x-dns-prefetch-control", "off"),
    ("x-xss-protection", "1; mode=block"),
];

struct Issuer {
    replica: Arc<Replica>,
    mapper: mapping::Mapper,
}

/// One request to the issuer, with the settings that were in force when it arrived.
struct Call {
    issuer: Arc<Issuer>,
    settings: Arc<Settings>,
    headers: HeaderMap,
    query: Params,
    form: Params,
}

pub(crate) fn router(replica: Arc<Replica>) -> Router {
    Router::new()
        .route(paths::AUTHORIZE_PATH, get(authorize::handle).post(authorize::handle))
        .route("/oauth/authorize/approve", get(consent::get).post(consent::post))
        .route(paths::TOKEN_PATH, post(token::post))
        .route("/oauth/info", get(token::info))
        .route(paths::TOKEN_REQUEST_PATH, get(token_pages::request))
        .route(paths::TOKEN_DISPLAY_PATH, get(token_pages::offer).post(token_pages::display))
        .route(paths::TOKEN_IMPLICIT_PATH, get(token_pages::IMPLICIT_LANDING))
        .route("/login", get(login::get).post(login::post))
        .route("/login/{provider}", get(login::get).post(login::post))
        .route("/logout", post(login::logout))
        .route(paths::CONSOLE_PATH, get(token_pages::start))
        .route("/assets/style.css", get(([(header::CONTENT_TYPE, "text/css; charset=utf-8")], pages::STYLE)))
        .route("/assets/icon.svg", get(([(header::CONTENT_TYPE, "image/svg+xml")], pages::ICON)))
        .route(
            "/",
            get(async || Status::forbidden(format!("nothing is served here; start at {}", paths::CONSOLE_PATH))),
        )
        .fallback(async || Status::no_such_path())
        .with_state(Arc::new(Issuer { replica: replica.clone(), mapper: mapping::Mapper::default() }))
        .merge(health_routes(replica))
        .layer(map_response(add_headers))
}

/// A page may have set a policy of its own.
async fn add_headers(mut response: Response) -> Response {
    for (name, value) in RESPONSE_HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// `oc` follows no other redirect status.
fn found(location: &str) -> Response {
    (StatusCode::FOUND, [(header::LOCATION, location)]).into_response()
}

impl FromRequest<Arc<Issuer>> for Call {
    type Rejection = Problem;

    async fn from_request(request: Request, issuer: &Arc<Issuer>) -> Result<Self, Problem> {
        let settings = issuer.replica.settings()?;
        if settings.bundle.stood_down {
            return Err(Problem::access_denied(STOOD_DOWN));
        }
        let (parts, body) = request.into_parts();
        let mut form = Params::default();
        if parts.method == Method::POST {
            let bytes = body::read(body, MAX_FORM_BYTES).await?;
            if !bytes.is_empty() && media_type(&parts.headers) != "application/x-www-form-urlencoded" {
                return Err(Problem::invalid_request("the body must be application/x-www-form-urlencoded"));
            }
            form = Params::parse(bytes);
        }
        let query = Params::parse(parts.uri.query().unwrap_or_default());
        Ok(Self { issuer: issuer.clone(), settings, headers: parts.headers, query, form })
    }
}

impl Call {
    fn store(&self) -> &portcullis_store::Store {
        &self.issuer.replica.store
    }

    /// Problems are JSON for programs, and a page for a browser.
    fn answer(&self, outcome: Result<Response, Problem>) -> Response {
        let accepted = accept(&self.headers);
        outcome.unwrap_or_else(|problem| {
            if accepted.contains("text/html") { problem.page(self) } else { problem.into_response() }
        })
    }
}
