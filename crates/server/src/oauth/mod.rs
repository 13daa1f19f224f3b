//! The issuer: OAuth endpoints and the pages that people see. Files follow the endpoints.

mod authenticate;
mod authorize;
mod browser;
mod callback;
mod consent;
mod custom_pages;
mod device;
mod grant;
mod login;
mod mapping;
mod mapping_fault;
mod openid;
mod pages;
mod password;
mod password_route;
mod problem;
mod recheck;
mod refresh;
mod returns;
mod revocation;
mod throttle;
mod token;
mod token_pages;
mod user_code;

pub(crate) use custom_pages::CustomPages;
pub(crate) use grant::{Grant, Proof};
pub(crate) use openid::authority;
pub(crate) use pages::render;
pub(crate) use problem::Problem;
pub(crate) use recheck::still_counts;

use crate::apiserver::Peer;
use crate::audit::{Decision, Event, Facts};
use crate::gateway::Gateway;
use crate::lanes::Lanes;
use crate::net::params::Params;
use crate::net::{accept, body, media_type};
use crate::replica::Replica;
use crate::review::STOOD_DOWN;
use crate::settings::Settings;
use crate::status::Status;
use axum::Router;
use axum::extract::{ConnectInfo, FromRequest, Request};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use portcullis_api::well_known as paths;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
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

pub(crate) struct Issuer {
    pub replica: Arc<Replica>,
    pub gateway: Arc<Gateway>,
    pub login_watch: crate::console::LoginWatch,
    mapper: mapping::Mapper,
    session_lanes: Lanes,
    throttle: throttle::Throttle,
    devices: device::Devices,
    returns: returns::Returns,
    refreshes: refresh::Allowances,
}

/// One request to the issuer, with the settings that were in force when it arrived.
pub(crate) struct Call {
    pub issuer: Arc<Issuer>,
    pub settings: Arc<Settings>,
    pub source: IpAddr,
    peer: Option<Arc<Peer>>,
    headers: HeaderMap,
    pub query: Params,
    pub form: Params,
}

pub(crate) fn router(replica: Arc<Replica>, gateway: Arc<Gateway>) -> Router {
    let (login_watch, mapper, session_lanes, throttle, devices, returns, refreshes) = Default::default();
    let issuer = Issuer {
        replica: replica.clone(),
        gateway,
        login_watch,
        mapper,
        session_lanes,
        throttle,
        devices,
        returns,
        refreshes,
    };
    Router::new()
        .route(paths::OPENID_PATH, get(openid::configuration))
        .route(paths::METADATA_PATH, get(openid::configuration))
        .route(paths::AUTHORITY_PATH, get(async |call: Call| authority(&call.settings)))
        .route(openid::KEYS_PATH, get(openid::keys))
        .route(openid::USERINFO_PATH, get(openid::userinfo).post(openid::userinfo))
        .route(revocation::REVOKE_PATH, post(revocation::revoke))
        .route(revocation::INTROSPECT_PATH, post(revocation::introspect))
        .route(device::START_PATH, post(device::start))
        .route(device::PAGE_PATH, get(device::enter))
        .route("/oauth2callback/{provider}", get(callback::get))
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
        .merge(crate::console::routes())
        .route("/assets/style.css", get(([(header::CONTENT_TYPE, "text/css; charset=utf-8")], pages::STYLE)))
        .route("/assets/icon.svg", get(([(header::CONTENT_TYPE, "image/svg+xml")], pages::ICON)))
        .route(
            "/",
            get(async || Status::forbidden(format!("nothing is served here; start at {}", paths::CONSOLE_PATH))),
        )
        .fallback(async || Status::no_such_path())
        .with_state(Arc::new(issuer))
        .merge(crate::health::routes(replica))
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
pub(crate) fn found(location: &str) -> Response {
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
        let source =
            parts.extensions.get::<ConnectInfo<SocketAddr>>().map_or(Ipv6Addr::UNSPECIFIED.into(), |it| it.ip());
        let (source, peer) = (source.to_canonical(), parts.extensions.get().cloned());
        Ok(Self { issuer: issuer.clone(), settings, source, peer, headers: parts.headers, query, form })
    }
}

impl Call {
    pub fn store(&self) -> &portcullis_store::Store {
        &self.issuer.replica.store
    }

    fn audit(&self, event: Event, decision: Decision, facts: Facts<'_>) {
        self.issuer.replica.audit(event, decision, Facts { source: Some(self.source), ..facts });
    }

    fn audit_problem(&self, problem: &Problem) {
        if !problem.is_audited {
            tracing::debug!(error = problem.code, why = ?problem.description, "a request was refused");
            let decision = if problem.status.is_server_error() { Decision::Error } else { Decision::Deny };
            let named = self.form.get("client_id").or(self.query.get("client_id"));
            let client = named.filter(|name| portcullis_api::names::client(name).is_ok()).unwrap_or_default();
            self.audit(Event::Request, decision(problem.code), Facts { client, ..Facts::default() });
        }
    }

    /// For an endpoint that only programs call.
    fn answer_in_json(&self, outcome: Result<impl IntoResponse, Problem>) -> Response {
        outcome.inspect_err(|problem| self.audit_problem(problem)).into_response()
    }

    pub fn wants_page(&self) -> bool {
        accept(&self.headers).contains("text/html")
    }

    /// Problems are JSON for programs, and a page for a browser.
    pub fn answer(&self, outcome: Result<Response, Problem>) -> Response {
        match outcome {
            Err(problem) if self.wants_page() => {
                self.audit_problem(&problem);
                problem.page(self)
            }
            other => self.answer_in_json(other),
        }
    }
}
