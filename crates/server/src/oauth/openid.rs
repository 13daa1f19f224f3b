//! OpenID Connect: discovery, keys, ID tokens and userinfo.

use super::problem::Problem;
use super::{Call, device, revocation};
use crate::net::credentials;
use crate::replica::Outage;
use crate::settings::Settings;
use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};
use jiff::Timestamp;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::scope::{self, OPENID_SCOPES, USER_SCOPES};
use portcullis_api::user::{Identity, User};
use portcullis_api::well_known::{KUBEADMIN_USER, oauth_metadata};
use portcullis_pki::signing::ALGORITHM;
use portcullis_store::Claim;
use serde_json::{Value, json};

pub(super) const KEYS_PATH: &str = "/oauth/jwks";
pub(super) const USERINFO_PATH: &str = "/oauth/userinfo";
/// An ID token cannot be revoked, so it is kept short.
const ID_TOKEN_SECONDS: i64 = 10 * 60;

pub(crate) fn authority(settings: &Settings) -> Response {
    ([(header::CONTENT_TYPE, "application/x-pem-file")], settings.public_authority.clone()).into_response()
}

/// The document that `oc` reads, with what OpenShift lacks.
pub(super) async fn configuration(call: Call) -> Json<Value> {
    let issuer = call.settings.issuer();
    let mut document = oauth_metadata(issuer);
    let endpoints = [
        ("jwks_uri", KEYS_PATH),
        ("userinfo_endpoint", USERINFO_PATH),
        ("device_authorization_endpoint", device::START_PATH),
        ("revocation_endpoint", revocation::REVOKE_PATH),
        ("introspection_endpoint", revocation::INTROSPECT_PATH),
    ];
    json_patch::merge(
        &mut document,
        &endpoints.iter().map(|(field, path)| (*field, format!("{issuer}{path}"))).collect(),
    );
    let more = json!({
        "scopes_supported": ([OPENID_SCOPES, USER_SCOPES].concat()),
        "grant_types_supported": ["authorization_code", "implicit", "refresh_token", device::GRANT_TYPE],
        "subject_types_supported": ["public"],
        "id_token_signing_alg_values_supported": [ALGORITHM],
        "token_endpoint_auth_methods_supported": ["client_secret_basic", "client_secret_post", "none"],
        "claims_supported": ["iss", "sub", "aud", "exp", "iat", "auth_time", "nonce", "preferred_username", "groups", "name", "email", "email_verified"],
        "request_uri_parameter_supported": false,
        "kubernetes_server": call.settings.bundle.installation.gateway,
    });
    json_patch::merge(&mut document, &more);
    Json(document)
}

pub(super) async fn keys(call: Call) -> Json<Value> {
    Json(json!({"keys": call.settings.signers.iter().map(|(_, signer)| signer.public_key()).collect::<Value>()}))
}

/// A User's UID is never given to anyone else, as its name can be.
pub(super) fn subject(token: &OAuthAccessToken) -> &str {
    if token.user_name == KUBEADMIN_USER { KUBEADMIN_USER } else { &token.user_uid }
}

fn claims(call: &Call, token: &OAuthAccessToken) -> Result<Value, Problem> {
    let index = call.store().index()?;
    let if_scoped = |scope, value: Option<&String>| {
        value.filter(|value| !value.is_empty() && scope::includes(&token.scopes, scope)).cloned()
    };
    let mut claims = json!({"sub": subject(token), "preferred_username": token.user_name, "groups": index.groups_in_force(&token.user_name, &call.settings.vouching)});
    let optional = json!({
        "name": if_scoped(scope::PROFILE, index.live::<User>(&token.user_name).as_ref().map(|user| &user.full_name)),
        "email": if_scoped(scope::EMAIL, index.live::<Identity>(&token.identity).as_ref().and_then(|it| it.extra.get("email"))),
    });
    json_patch::merge(&mut claims, &optional);
    // Many providers let people type any address, and kube-apiserver takes silence for a yes.
    let email_verified = claims.get("email").map(|_| false);
    json_patch::merge(&mut claims, &json!({"email_verified": email_verified}));
    Ok(claims)
}

/// `None` unless the token has the scope `openid`. `logged_in_at` is 0 if it is not known.
pub(super) fn id_token(
    call: &Call,
    token: &OAuthAccessToken,
    logged_in_at: i64,
    nonce: Option<&str>,
) -> Result<Option<String>, Problem> {
    if !scope::includes(&token.scopes, scope::OPENID) {
        return Ok(None);
    }
    let (now, signers) = (Timestamp::now().as_second(), &call.settings.signers);
    let (_, signer) = signers.iter().rfind(|(from, _)| *from <= now).or(signers.first()).ok_or(Outage::Unconfigured)?;
    let life = Some(token.expires_in).filter(|&life| life > 0).unwrap_or(ID_TOKEN_SECONDS).min(ID_TOKEN_SECONDS);
    let mut claims = claims(call, token)?;
    let auth_time = Some(logged_in_at).filter(|&at| at > 0);
    let envelope = json!({"iss": call.settings.issuer(), "aud": token.client_name, "iat": now, "exp": now + life, "auth_time": auth_time, "nonce": nonce});
    json_patch::merge(&mut claims, &envelope);
    Ok(Some(signer.sign(&claims)?))
}

pub(super) async fn userinfo(call: Call) -> Result<Response, Problem> {
    let refuse = |status: StatusCode, error: &str| {
        let challenge = [(header::WWW_AUTHENTICATE, format!("Bearer error={error:?}"))];
        Ok((status, challenge, Json(json!({"error": error}))).into_response())
    };
    let presented = credentials(&call.headers, "Bearer").or(call.form.get("access_token"));
    let Ok(session) = call.issuer.replica.session(&call.settings, presented.and_then(Claim::of)).await? else {
        return refuse(StatusCode::UNAUTHORIZED, "invalid_token");
    };
    if ![scope::OPENID, scope::INFO, scope::FULL].iter().any(|scope| scope::includes(&session.outline().scopes, scope))
    {
        return refuse(StatusCode::FORBIDDEN, "insufficient_scope");
    }
    Ok(Json(claims(&call, &session.token())?).into_response())
}
