//! Every route of the issuer, and the headers that every response gets.

use crate::state::Issuer;
use crate::{account, invitation, passkeys, provider_trial, revocation, token, token_pages, uncancelled};
use crate::{authorize, callback, consent, console, device, login_form, logout, openid, pages, paths};
use crate::{hub_login, link};
use axum::Router;
use axum::middleware::{from_fn, map_response};
use axum::response::Response;
use axum::routing::{get, post};
use http::{HeaderValue, header};
use portcullis_api::link::CALLBACK_PATH;
use portcullis_api::provider_trial::TRIAL_PATH;
use portcullis_api::well_known as known;
use portcullis_replica::Status;
use std::sync::Arc;

/// The policy has no `form-action`, because browsers apply that to the redirect after a login, which leads to the client.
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

/// `health_routes` are the replica's own, which this listener serves too.
pub fn router(issuer: Arc<Issuer>, health_routes: Router) -> Router {
    let nothing_here = async || Status::forbidden(format!("nothing is served here; start at {}", known::CONSOLE_PATH));
    let changing_routes = Router::new()
        .route(portcullis_identity::invitation::PATH, get(invitation::get).post(invitation::post))
        .merge(account::routes())
        .merge(console::routes())
        .layer(from_fn(uncancelled::changes));
    Router::new()
        .route(known::OPENID_PATH, get(openid::configuration))
        .route(known::METADATA_PATH, get(openid::configuration))
        .route(known::AUTHORITY_PATH, get(openid::authority))
        .route(paths::KEYS, get(openid::keys))
        .route(paths::USERINFO, get(openid::userinfo).post(openid::userinfo))
        .route(paths::REVOKE, post(revocation::revoke))
        .route(paths::INTROSPECT, post(revocation::introspect))
        .route(paths::DEVICE_AUTHORIZATION, post(device::start))
        .route(paths::DEVICE_PAGE, get(device::enter_code))
        .route("/oauth2callback/{provider}", get(callback::get).post(callback::post))
        .route(TRIAL_PATH, get(provider_trial::begin))
        .route(known::AUTHORIZE_PATH, get(authorize::handle).post(authorize::handle))
        .route(paths::CONSENT, get(consent::get).post(consent::post))
        .route(known::TOKEN_PATH, post(token::post).get(token::get))
        .route("/oauth/info", get(token::info))
        .route(known::TOKEN_REQUEST_PATH, get(token_pages::request_token))
        .route(known::TOKEN_DISPLAY_PATH, get(token_pages::offer).post(token_pages::display))
        .route(known::TOKEN_IMPLICIT_PATH, get(token_pages::IMPLICIT_LANDING))
        .route("/login", get(login_form::get).post(login_form::post))
        .route("/login/{provider}", get(login_form::get).post(login_form::post))
        .route("/logout", post(logout::post))
        .route(paths::PASSKEY_LOGIN, get(passkeys::get).post(passkeys::post))
        .route(CALLBACK_PATH, get(hub_login::callback))
        .merge(link::routes())
        .merge(changing_routes)
        .route(
            "/assets/passkey.js",
            get(([(header::CONTENT_TYPE, "text/javascript; charset=utf-8")], passkeys::SCRIPT)),
        )
        .route("/assets/style.css", get(([(header::CONTENT_TYPE, "text/css; charset=utf-8")], pages::STYLE)))
        .route("/assets/icon.svg", get(([(header::CONTENT_TYPE, "image/svg+xml")], pages::ICON)))
        .route("/", get(nothing_here))
        .fallback(async || Status::no_such_path())
        .with_state(issuer)
        .merge(health_routes)
        .layer(map_response(add_headers))
}

/// A page may have set a policy of its own, which then stays.
async fn add_headers(mut response: Response) -> Response {
    for (name, value) in RESPONSE_HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
