//! What other operators take from us: the well-known document and the webhook for kube-apiserver, and the issuer's
//! certificates for the console. Each change restarts something, so nothing is published before it can work.

use crate::fields;
use crate::object::text;
use crate::plan::pass::Pass;
use crate::plan::webhooks::WebhookEndpoint;
use crate::snapshot::Key;
use portcullis_api::bundle::Bundle;
use portcullis_api::kinds;
use portcullis_api::well_known::{
    CONFIG_NAMESPACE, MANAGED_NAMESPACE, OPENSHIFT_OAUTH, OPENSHIFT_WEBHOOK_SECRET, TOKEN_WEBHOOK_PATH, oauth_metadata,
};
use portcullis_health::Component::{Metadata, Webhooks};
use portcullis_health::{Finding, Reason};
use serde_json::{Value, json};

// JSON pointers into `Authentication/cluster`.
const WEBHOOK_NAME: &str = "/spec/webhookTokenAuthenticator/kubeConfig/name";
const DOCUMENT_NAME: &str = "/status/integratedOAuthMetadata/name";

fn config_key() -> Key {
    Key::singleton(kinds::AUTHENTICATION)
}

fn document_key() -> Key {
    Key::config_map(MANAGED_NAMESPACE, OPENSHIFT_OAUTH)
}

fn certificates_key() -> Key {
    Key::config_map(MANAGED_NAMESPACE, "oauth-serving-cert")
}

fn webhook_key() -> Key {
    Key::secret(CONFIG_NAMESPACE, OPENSHIFT_WEBHOOK_SECRET)
}

pub(super) fn publish(
    pass: &mut Pass<'_>,
    bundle: &Bundle,
    webhook: Option<WebhookEndpoint<'_>>,
    route_is_admitted: bool,
) {
    // These are read even while they are not written, so that their watches are in place by then.
    pass.read(&document_key(), Metadata);
    pass.read(&webhook_key(), Webhooks);
    if let Some(public) = &bundle.public_certificate {
        pass.ensure_owned(&certificates_key(), Metadata, fields::config_map(&[("ca-bundle.crt", &public.chain)]));
    }
    if route_is_admitted {
        publish_document(pass, &bundle.installation.issuer);
    } else {
        let message = "the document is handed over once the Route is admitted";
        pass.report(Finding::waiting(Metadata, Reason::PrereqsNotReady, message));
    }
    if let Some(webhook) = webhook {
        publish_webhook(pass, &webhook);
    }
}

fn publish_document(pass: &mut Pass<'_>, issuer: &str) {
    let config_map = fields::config_map(&[("oauthMetadata", &format!("{:#}", oauth_metadata(issuer)))]);
    if pass.ensure_owned(&document_key(), Metadata, config_map).is_some()
        && let Some(config) = pass.read(&config_key(), Metadata).present()
    {
        set_document_name(pass, config, OPENSHIFT_OAUTH);
    }
}

fn publish_webhook(pass: &mut Pass<'_>, webhook: &WebhookEndpoint<'_>) {
    let secret = fields::secret(&[("kubeConfig", webhook.kubeconfig(TOKEN_WEBHOOK_PATH).as_bytes())]);
    if pass.ensure_owned(&webhook_key(), Webhooks, secret).is_some() {
        let reference = json!({"kubeConfig": {"name": OPENSHIFT_WEBHOOK_SECRET}});
        pass.ensure(&config_key(), Webhooks, &json!({"spec": {"webhookTokenAuthenticator": reference}}));
    }
}

fn set_document_name(pass: &mut Pass<'_>, config: &Value, name: &str) {
    if text(config, DOCUMENT_NAME) != name {
        let mut status = config["status"].clone();
        json_patch::merge(&mut status, &json!({"integratedOAuthMetadata": {"name": name}}));
        pass.write_status(&config_key(), Metadata, config, status);
        pass.report(Finding::waiting(
            Metadata,
            Reason::Writing,
            format!("the status of {} is being written", config_key()),
        ));
    }
}

/// Returns true once `Authentication/cluster` names neither our webhook nor a document.
/// Another server's webhook is left alone.
pub(super) fn withdraw_references(pass: &mut Pass<'_>) -> bool {
    let Some(config) = pass.read(&config_key(), Metadata).present() else { return false };
    let names_our_webhook = text(config, WEBHOOK_NAME) == OPENSHIFT_WEBHOOK_SECRET;
    if names_our_webhook {
        pass.ensure(&config_key(), Webhooks, &json!({"spec": {"webhookTokenAuthenticator": null}}));
    }
    set_document_name(pass, config, "");
    !names_our_webhook && text(config, DOCUMENT_NAME).is_empty()
}

/// The ConfigMap `oauth-serving-cert` stays, because the console's operator needs it even under the type `None`.
pub(super) fn remove(pass: &mut Pass<'_>) {
    pass.remove(&document_key(), Metadata);
    pass.remove(&webhook_key(), Webhooks);
}
