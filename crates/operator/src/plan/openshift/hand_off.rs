//! What other operators take from us: the document and the webhook for kube-apiserver, and the issuer's certificates
//! for the console. Each change restarts something, so none is offered before it can work.

use crate::object::text;
use crate::plan::Pass;
use crate::plan::webhooks::Access;
use crate::snapshot::Key;
use portcullis_api::bundle::Bundle;
use portcullis_api::kinds;
use portcullis_api::well_known::{
    CONFIG_NAMESPACE, MANAGED_NAMESPACE, OPENSHIFT_OAUTH, OPENSHIFT_WEBHOOK_SECRET, TOKEN_WEBHOOK_PATH, oauth_metadata,
};
use portcullis_health::Component::{Metadata, Webhooks};
use portcullis_health::{Finding, Reason};
use serde_json::{Value, json};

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

pub(super) fn offer(pass: &mut Pass<'_>, bundle: &Bundle, access: Option<Access<'_>>, is_admitted: bool) {
    // Read even when not written, so that their watches are in place by then.
    let config = pass.read(&config_key(), Metadata).present();
    pass.read(&document_key(), Metadata);
    pass.read(&webhook_key(), Webhooks);
    if let Some(public) = &bundle.public_certificate {
        pass.keep(&certificates_key(), Metadata, json!({"data": {"ca-bundle.crt": public.chain}}));
    }
    let document = json!({"data": {"oauthMetadata": format!("{:#}", oauth_metadata(&bundle.installation.issuer))}});
    if !is_admitted {
        pass.report(Finding::waiting(
            Metadata,
            Reason::PrereqsNotReady,
            "the document is handed over once the Route is admitted",
        ));
    } else if pass.keep(&document_key(), Metadata, document).is_some()
        && let Some(config) = config
    {
        name_document(pass, config, OPENSHIFT_OAUTH);
    }
    let kubeconfig = access.map(|access| json!({"data": {"kubeConfig": access.kubeconfig(TOKEN_WEBHOOK_PATH)}}));
    if kubeconfig.and_then(|fields| pass.keep(&webhook_key(), Webhooks, fields)).is_some() {
        let reference = json!({"kubeConfig": {"name": OPENSHIFT_WEBHOOK_SECRET}});
        pass.ensure(&config_key(), Webhooks, &json!({"spec": {"webhookTokenAuthenticator": reference}}));
    }
}

fn name_document(pass: &mut Pass<'_>, config: &Value, name: &str) {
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

/// True once nothing refers to what we offered. Another server's webhook is left alone.
pub(super) fn withdraw(pass: &mut Pass<'_>) -> bool {
    let Some(config) = pass.read(&config_key(), Metadata).present() else { return false };
    let names_our_webhook = text(config, WEBHOOK_NAME) == OPENSHIFT_WEBHOOK_SECRET;
    if names_our_webhook {
        pass.ensure(&config_key(), Webhooks, &json!({"spec": {"webhookTokenAuthenticator": null}}));
    }
    name_document(pass, config, "");
    !names_our_webhook && text(config, DOCUMENT_NAME).is_empty()
}

/// `oauth-serving-cert` stays: under type None, the console's operator stops without it.
pub(super) fn remove(pass: &mut Pass<'_>) {
    pass.remove(&document_key(), Metadata);
    pass.remove(&webhook_key(), Webhooks);
}
