//! Registers the two API groups, and keeps the default OAuthClients through them.

use super::{Action, Material, Pass};
use crate::object::{condition, text};
use crate::snapshot::{Input, Key};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use portcullis_api::bundle::Bundle;
use portcullis_api::installation::Attachment;
use portcullis_api::{kinds, well_known as known};
use portcullis_health::Component::{self, ApiServices, Clients};
use portcullis_health::{Finding, Reason};
use serde_json::{Value, json};

const MIN_SECRET_LENGTH: usize = 43;
const LOOPBACK: [&str; 2] = ["http://127.0.0.1/callback", "http://[::1]/callback"];
const BUILT_IN_NAMESPACE: &str = "openshift-oauth-apiserver";

fn api_service_key(group: &str) -> Key {
    Key::new(kinds::API_SERVICE, "", &format!("v1.{group}"))
}

fn leads_to_us(api_service: &Value) -> bool {
    text(api_service, "/spec/service/name") == known::API_SERVICE
}

/// True once neither group is ours.
pub(super) fn unregister(pass: &mut Pass<'_>) -> bool {
    known::API_GROUPS.map(|group| pass.remove_if(&api_service_key(group), ApiServices, leads_to_us)) == [true; 2]
}

/// Groups are registered only once a replica is ready: an APIService that does not answer breaks discovery for every
/// client of the cluster.
///
/// True once they are served.
pub(super) fn plan(pass: &mut Pass<'_>, bundle: &Bundle, replica_is_ready: bool) -> bool {
    if known::API_GROUPS.map(|group| register(pass, bundle, group, replica_is_ready)) != [true; 2] {
        pass.components.insert(Clients, false);
        return false;
    }
    let issuer = &bundle.installation.issuer;
    for (name, challenges, redirects) in [
        (known::CHALLENGING_CLIENT, Some(true), json!([format!("{issuer}{}", known::TOKEN_IMPLICIT_PATH)])),
        (known::BROWSER_CLIENT, None, json!([format!("{issuer}{}", known::TOKEN_DISPLAY_PATH)])),
        (known::CLI_CLIENT, None, json!(LOOPBACK)),
        (known::KUBECTL_CLIENT, None, json!(LOOPBACK)),
    ] {
        // Other edits, such as a token lifetime, are the admin's and survive.
        let mut fields = json!({"grantMethod": "auto", "respondWithChallenges": challenges, "redirectURIs": redirects, "scopeRestrictions": null});
        let key = Key::new(kinds::OAUTH_CLIENT, "", name);
        if name == known::BROWSER_CLIENT {
            keep_confidential(pass, &key, Clients, &fields);
        } else if let Some(entries) = fields.as_object_mut() {
            // A command line has no secret to send.
            entries.extend(["secret", "additionalSecrets"].map(|field| (field.to_owned(), Value::Null)));
            pass.ensure(&key, Clients, &fields);
        }
    }
    true
}

/// True if the group is ours, and kube-apiserver says that it is available.
fn register(pass: &mut Pass<'_>, bundle: &Bundle, group: &str, replica_is_ready: bool) -> bool {
    let key = api_service_key(group);
    let current = pass.read(&key, ApiServices).present();
    let is_ours_to_take = |existing: &Value| {
        bundle.installation.attachment == Attachment::OpenShift
            && text(existing, "/spec/service/namespace") == BUILT_IN_NAMESPACE
    };
    if current.is_some_and(|existing| !leads_to_us(existing) && !is_ours_to_take(existing)) {
        let message = format!("{key} belongs to another server, and is left alone");
        pass.report(Finding::invalid(ApiServices, Reason::APIServiceTaken, message).blocking(true));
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
        // The service CA would be a second writer of `caBundle`.
        let annotations = json!({"service.alpha.openshift.io/inject-cabundle": null, "service.beta.openshift.io/inject-cabundle": null});
        pass.keep(&key, ApiServices, json!({"metadata": {"annotations": annotations}, "spec": spec}));
    }
    let (reason, why) = match current.filter(|existing| leads_to_us(existing)) {
        None => (Reason::PreconditionNotReady, "it is not registered yet"),
        Some(ours) => match condition(ours, "/status/conditions", "Available") {
            Some(available) if available["status"] == "True" => return true,
            available => (
                Reason::APIServiceUnavailable,
                available.map_or("it has not been checked yet", |found| text(found, "/reason")),
            ),
        },
    };
    pass.report(Finding::waiting(ApiServices, reason, format!("waiting for {key}: {why}")));
    false
}

pub(super) fn keep_confidential(pass: &mut Pass<'_>, key: &Key, component: Component, fields: &Value) {
    let client = match pass.read(key, component) {
        Input::Absent => key.object(fields),
        Input::Present(client) if text(client, "/secret").len() < MIN_SECRET_LENGTH => client.clone(),
        _ => {
            pass.ensure(key, component, fields);
            return;
        }
    };
    pass.write(key, component, Action::Generate(client, Material::ClientSecret));
    pass.report(Finding::waiting(component, Reason::ClientNotReady, format!("{key} is being written")));
}
