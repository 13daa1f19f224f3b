//! Registers the two API groups, and keeps the three default OAuthClients through them.

use super::{Action, Material, Pass};
use crate::snapshot::{Input, Key};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use portcullis_api::bundle::Bundle;
use portcullis_api::crd::CustomKind;
use portcullis_api::well_known as known;
use portcullis_health::{Component, Finding};
use serde_json::{Value, json};

const API_SERVICE: CustomKind =
    CustomKind { group: "apiregistration.k8s.io", kind: "APIService", plural: "apiservices" };
const OAUTH_CLIENT: CustomKind = CustomKind { group: known::OAUTH_API, kind: "OAuthClient", plural: "oauthclients" };
const MIN_SECRET_LENGTH: usize = 43;

/// Groups are registered only once a replica is ready: an APIService that does not answer breaks discovery for every
/// client of the cluster.
pub(super) fn plan(pass: &mut Pass<'_>, bundle: &Bundle, replica_is_ready: bool) {
    let registered = known::API_GROUPS.map(|group| register(pass, bundle, group, replica_is_ready));
    let issuer = &bundle.installation.issuer;
    for (name, challenges, redirects) in [
        (known::CHALLENGING_CLIENT, Some(true), json!([format!("{issuer}{}", known::TOKEN_IMPLICIT_PATH)])),
        (known::BROWSER_CLIENT, None, json!([format!("{issuer}{}", known::TOKEN_DISPLAY_PATH)])),
        (known::CLI_CLIENT, None, json!(["http://127.0.0.1/callback", "http://[::1]/callback"])),
    ] {
        // Other edits, such as a token lifetime, are the admin's and survive.
        let fields = json!({"grantMethod": "auto", "respondWithChallenges": challenges, "redirectURIs": redirects, "scopeRestrictions": null});
        if registered.iter().all(|&available| available) {
            keep_client(pass, &Key::grouped(OAUTH_CLIENT, name), fields);
        }
    }
}

/// True if kube-apiserver says that the group is available.
fn register(pass: &mut Pass<'_>, bundle: &Bundle, group: &str, replica_is_ready: bool) -> bool {
    let key = Key::grouped(API_SERVICE, &format!("v1.{group}"));
    let current = pass.read(&key, Component::Clients);
    if let Input::Present(existing) = current
        && existing.pointer("/spec/service/name").is_none_or(|service| service != known::API_SERVICE)
    {
        let message = format!("{key} belongs to another server, and is left alone");
        pass.report(Finding::invalid(Component::Clients, "APIServiceTaken", message).blocking(true));
        return false;
    }
    if replica_is_ready {
        let service = json!({"namespace": known::SERVER_NAMESPACE, "name": known::API_SERVICE, "port": bundle.installation.api_service_port});
        let spec = json!({
            "group": group,
            "version": "v1",
            "groupPriorityMinimum": 9900,
            "versionPriority": 15,
            "service": service,
            "caBundle": STANDARD.encode(&bundle.authority),
            "insecureSkipTLSVerify": null,
        });
        pass.ensure(&key, current, &json!({"spec": spec}));
    }
    let conditions = if let Input::Present(object) = current { object.pointer("/status/conditions") } else { None };
    let available =
        conditions.and_then(Value::as_array).into_iter().flatten().find(|condition| condition["type"] == "Available");
    if available.is_some_and(|condition| condition["status"] == "True") {
        return true;
    }
    let why = available.and_then(|condition| condition["reason"].as_str()).unwrap_or("it is not registered yet");
    pass.report(Finding::waiting(Component::Clients, "APIServiceUnavailable", format!("waiting for {key}: {why}")));
    false
}

fn keep_client(pass: &mut Pass<'_>, key: &Key, mut fields: Value) {
    let current = pass.read(key, Component::Clients);
    let needs_secret = key.name() == known::BROWSER_CLIENT;
    if let Some(fields) = fields.as_object_mut().filter(|_| !needs_secret) {
        // `oc` has no secret to send.
        fields.extend(["secret", "additionalSecrets"].map(|field| (field.to_owned(), Value::Null)));
    }
    let has_secret = |client: &Value| client["secret"].as_str().is_some_and(|secret| secret.len() >= MIN_SECRET_LENGTH);
    match current {
        Input::Unknown => return,
        Input::Absent if needs_secret => pass.write(key, Action::Generate(key.object(&fields), Material::ClientSecret)),
        Input::Present(client) if needs_secret && !has_secret(client) => {
            pass.write(key, Action::Generate(client.clone(), Material::ClientSecret));
        }
        _ if pass.ensure(key, current, &fields) => return,
        _ => {}
    }
    pass.report(Finding::waiting(Component::Clients, "ClientNotReady", format!("{key} is being written")));
}
