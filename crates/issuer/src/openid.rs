//! Discovery, the keys, the certificate authority, and userinfo.

use crate::request::Request;
use crate::response::{or_json_error, refused};
use crate::{device, paths};
use axum::Json;
use axum::response::Response;
use http::header;
use portcullis_api::scope::{OPENID_SCOPES, USER_SCOPES};
use portcullis_api::token_exchange;
use portcullis_api::well_known::oauth_metadata;
use portcullis_identity::member;
use portcullis_identity::{Error, openid};
use portcullis_pki::signing::ALGORITHM;
use portcullis_replica::headers::credentials;
use serde_json::{Value, json};

const CLAIMS: [&str; 13] = [
    "iss",
    "sub",
    "aud",
    "exp",
    "iat",
    "auth_time",
    "amr",
    "nonce",
    "preferred_username",
    "groups",
    "name",
    "email",
    "email_verified",
];

/// This is the document that `oc` reads, with the fields that OpenShift lacks.
pub(crate) async fn configuration(request: Request) -> Json<Value> {
    let issuer = request.settings().issuer();
    let url = |path| format!("{issuer}{path}");
    let additions = json!({
        "jwks_uri": url(paths::KEYS),
        "userinfo_endpoint": url(paths::USERINFO),
        "device_authorization_endpoint": url(paths::DEVICE_AUTHORIZATION),
        "revocation_endpoint": url(paths::REVOKE),
        "introspection_endpoint": url(paths::INTROSPECT),
        "scopes_supported": ([OPENID_SCOPES, USER_SCOPES].concat()),
        "grant_types_supported": [
            "authorization_code", "implicit", "refresh_token", device::GRANT_TYPE, token_exchange::GRANT_TYPE,
        ],
        "subject_types_supported": ["public"],
        "id_token_signing_alg_values_supported": [ALGORITHM],
        "token_endpoint_auth_methods_supported": ["client_secret_basic", "client_secret_post", "none"],
        "claims_supported": CLAIMS,
        "request_uri_parameter_supported": false,
        "kubernetes_server": request.settings().bundle.installation.gateway,
        // A merge drops this if it is null.
        "portcullis_hub": member::hub_url(&request.context),
    });
    let mut document = oauth_metadata(issuer);
    json_patch::merge(&mut document, &additions);
    Json(document)
}

pub(crate) async fn keys(request: Request) -> Json<Value> {
    Json(json!({"keys": openid::public_keys(request.settings())}))
}

pub(crate) async fn authority(request: Request) -> Response {
    let certificates = request.issuer.replica.certificates().map_err(|outage| request.refuse(outage));
    or_json_error(certificates.map(|certificates| certificates.public_authority_response()))
}

pub(crate) async fn userinfo(request: Request) -> Response {
    let token = credentials(&request.headers, "Bearer").unwrap_or(request.form.text("access_token"));
    match openid::userinfo(&request.context, token).await {
        // RFC 6750 puts these two errors in a challenge.
        Err(refusal) if matches!(refusal.error(), Error::InvalidBearerToken | Error::InsufficientScope) => {
            let code = refusal.error().code().as_str();
            let challenge = [(header::WWW_AUTHENTICATE, format!("Bearer error={code:?}"))];
            refused(&refusal, (challenge, Json(json!({"error": code}))))
        }
        outcome => or_json_error(outcome.map(Json)),
    }
}
