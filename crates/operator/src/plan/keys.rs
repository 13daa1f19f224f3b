//! Our certificate authority, what it signs, and the sealing key, each in a Secret of its own.

use super::front::{Front, host_of};
use super::{Action, Material, Pass, openshift};
use crate::object::{key_pair, secret_text};
use crate::snapshot::{Input, Key};
use portcullis_api::Secret;
use portcullis_api::installation::{Attachment, PortcullisSpec};
use portcullis_api::well_known::{
    API_SERVER_NAME, CA_SECRET, OPERATOR_NAMESPACE, OWNER, OWNER_LABEL, SEALING_SECRET, WEBHOOK_CALLER,
};
use portcullis_health::Component::Certificates;
use portcullis_health::{Finding, Reason};
use portcullis_pki::certificate::{Authority, KeyedCertificate, Subject, from_pem, to_pem};
use portcullis_pki::seal::Sealer;
use serde_json::{Value, json};
use std::collections::BTreeSet;

const SERVING_SECRET: &str = "portcullis-serving-certificate";
const CALLER_SECRET: &str = "portcullis-webhook-client";
pub(crate) const SEALING_KEY: &str = "key";

/// Each is `None` while it is being made, or cannot be.
pub(super) struct Keys {
    pub serving: Option<Signed>,
    pub webhook_caller: Option<Signed>,
    pub sealing: Option<Secret>,
}

pub(super) struct Signed {
    pub pair: KeyedCertificate,
    /// The certificates that verify it.
    pub authority: String,
}

pub(super) fn plan(pass: &mut Pass<'_>, spec: &PortcullisSpec, front: Option<&Front>) -> Keys {
    let [serving_key, caller_key] = [SERVING_SECRET, CALLER_SECRET].map(|name| Key::secret(OPERATOR_NAMESPACE, name));
    let is_openshift = spec.attachment == Attachment::OpenShift;
    let has_caller = has_webhook_caller(pass, spec);
    let authority = authority(pass, if is_openshift { &caller_key } else { &serving_key });
    let mut issue = |key: &Key, hosts: Option<BTreeSet<String>>| {
        let current = pass.read(key, Certificates);
        let (signer, authority) = authority.as_ref()?;
        let subject = hosts.as_ref().map_or(Subject::LongLivedClient(WEBHOOK_CALLER), Subject::Server);
        let held = current.present().map(key_pair);
        if let Some(pair) = held.filter(|pair| authority.is_up_to_date(pair, subject, pass.now)) {
            // It is published, and an admin's file may hold the key as well.
            return Some(Signed { pair, authority: to_pem(&from_pem(&signer.certificate).ok()?) });
        }
        let authority = signer.clone();
        let material = match hosts {
            Some(hosts) => Material::Serving { authority, hosts },
            None => Material::WebhookCaller { authority },
        };
        generate(pass, key, current, material);
        None
    };
    let webhook_caller = if has_caller { issue(&caller_key, None) } else { None };
    let serving = if is_openshift {
        openshift::service_ca::serving(pass)
    } else {
        front.and_then(|front| issue(&serving_key, Some(hosts(spec, &front.issuer, &front.gateway))))
    };
    Keys { serving, webhook_caller, sealing: sealing_key(pass) }
}

/// Otherwise the admin gives kube-apiserver a certificate from the cluster's own authority.
pub(super) fn has_webhook_caller(pass: &Pass<'_>, spec: &PortcullisSpec) -> bool {
    spec.has_managed_services() || pass.environment().is_guest
}

/// The names that the serving certificate must cover.
pub(super) fn hosts(spec: &PortcullisSpec, issuer: &str, gateway: &str) -> BTreeSet<String> {
    let urls = [issuer, gateway].into_iter().chain(spec.replicas.iter().map(|replica| replica.url.as_str()));
    let others = urls.filter(|_| spec.attachment != Attachment::OpenShift).map(host_of);
    others.chain([API_SERVER_NAME.to_owned()]).collect()
}

fn generate(pass: &mut Pass<'_>, key: &Key, current: Input<&Value>, material: Material) {
    let Some(current) = current.known() else { return };
    let new = || key.object(&json!({"metadata": {"labels": {OWNER_LABEL: OWNER}}}));
    pass.write(key, Certificates, Action::Generate(current.map_or_else(new, Value::clone), material));
    pass.report(Finding::waiting(Certificates, Reason::GeneratingKeys, format!("{key} is being generated")));
}

/// A missing or broken authority is reported, not replaced: clients trust it, and a new one would lock them all out.
/// `leaf` shows whether there has been one.
fn authority(pass: &mut Pass<'_>, leaf: &Key) -> Option<(KeyedCertificate, Authority)> {
    let key = Key::secret(OPERATOR_NAMESPACE, CA_SECRET);
    let fault = match (pass.read(&key, Certificates), pass.read(leaf, Certificates)) {
        (Input::Unknown, _) | (Input::Absent, Input::Unknown) => return None,
        (Input::Absent, Input::Absent) => {
            generate(pass, &key, Input::Absent, Material::Authority);
            return None;
        }
        (Input::Absent, Input::Present(_)) => {
            format!("{key} is missing; restore it, or delete Secret {} too to get a new authority", leaf.name())
        }
        (Input::Present(secret), _) => match Authority::load(&key_pair(secret)) {
            Ok(authority) if pass.now < authority.expires => return Some((key_pair(secret), authority)),
            Ok(authority) => format!("{key}, key tls.crt: the certificate expired at {}", authority.expires),
            Err(error) => format!("{key}, keys tls.crt and tls.key: {error}"),
        },
    };
    pass.report(Finding::invalid(Certificates, Reason::AuthorityInvalid, fault));
    None
}

/// Losing this key only makes people log in again, so a damaged one is simply replaced.
fn sealing_key(pass: &mut Pass<'_>) -> Option<Secret> {
    let key = Key::secret(OPERATOR_NAMESPACE, SEALING_SECRET);
    let current = pass.read(&key, Certificates);
    let held = current.present().and_then(|secret| secret_text(secret, SEALING_KEY));
    if let Some(text) = held.filter(|text| Sealer::new(text).is_ok()) {
        return Some(text.into());
    }
    generate(pass, &key, current, Material::SealingKey);
    None
}
