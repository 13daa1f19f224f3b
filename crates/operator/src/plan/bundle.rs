//! Publishes the bundle in three steps, each taken only once the one before is seen: create it, point at it, and
//! delete the others. So the pointer never names a bundle that does not exist.

use super::front::Front;
use super::installation::Installation;
use super::keys::{self, Keys};
use super::management::Orders;
use super::pass::revision;
use super::{Action, Pass, Precondition, evidence, providers, signing_keys};
use crate::object::{config_map_text, metadata, secret_value};
use crate::snapshot::{Key, Objects};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use portcullis_api::bundle::{Bundle, DATA_KEY, FORMAT, LABEL, MAX_PACKED_BYTES, POINTER, POINTER_KEY};
use portcullis_api::installation::PortcullisSpec;
use portcullis_api::kinds;
use portcullis_api::well_known::{DEFAULT_AUDIENCE, OWNER, OWNER_LABEL, SERVER_NAMESPACE};
use portcullis_health::{Component, Finding, Reason};
use portcullis_pki::token::sha256_hex;
use serde_json::{Value, json};
use std::sync::Arc;

const NAME_HASH_LENGTH: usize = 20;

/// The bundles in the cluster.
pub(super) struct Shelf<'a> {
    pub pointer: Option<&'a Value>,
    pub stored: &'a Objects,
    /// The one that the pointer names.
    pub published: Option<Arc<Published>>,
}

pub struct Published {
    pub name: String,
    pub bundle: Bundle,
}

pub(super) fn pointer_key() -> Key {
    Key::config_map(SERVER_NAMESPACE, POINTER)
}

pub(super) fn read<'a>(pass: &mut Pass<'a>) -> Option<Shelf<'a>> {
    let pointer = pass.read(&pointer_key(), Component::Bundle);
    let stored = pass.read_all(&Key::selected(kinds::SECRET, SERVER_NAMESPACE, LABEL), Component::Bundle)?;
    let pointer = pointer.known()?;
    let Some(name) = pointer.and_then(|pointer| config_map_text(pointer, POINTER_KEY)) else {
        return Some(Shelf { pointer, stored, published: None });
    };
    let unpack = |secret: &Value| Bundle::unpack(&secret_value(secret, DATA_KEY)?).ok();
    let published = match stored.get(name) {
        Some(secret) => pass
            .memory
            .bundles
            .get(&revision(secret))
            .cloned()
            .or_else(|| unpack(secret).map(|bundle| Arc::new(Published { name: name.to_owned(), bundle }))),
        None => None,
    };
    pass.plan.memory.bundles.extend(stored.get(name).map(|secret| revision(secret)).zip(published.clone()));
    Some(Shelf { pointer, stored, published })
}

pub(super) fn plan(
    pass: &mut Pass<'_>,
    shelf: &Shelf<'_>,
    orders: &Orders<'_>,
    installation: &Installation<'_>,
    front: Option<Front>,
    keys: &Keys,
) {
    let current = shelf.published.as_ref().map(|published| &published.bundle);
    let mut bundle = Bundle {
        format: FORMAT,
        configured: Some(installation.spec.clone()),
        stood_down: false,
        verbose: orders.replicas_are_verbose,
        ..current.cloned().unwrap_or_default()
    };
    let providers_are_known = providers::configure(pass, &mut bundle, installation);
    let signing_keys = signing_keys::plan(pass);
    let (Some(Front { issuer, gateway, certificate }), Some(sealing_key)) = (front, &keys.sealing) else { return };
    let api_servers = installation.api_servers.clone();
    let api_audiences = audiences(pass, orders, &installation.spec);
    let wanted = PortcullisSpec { issuer, gateway, api_servers, api_audiences, ..installation.spec.clone() };

    // New addresses wait for a certificate that covers them. One that cannot be renewed holds up nothing else.
    let hosts = |spec: &PortcullisSpec| keys::hosts(spec, &spec.issuer, &spec.gateway);
    if keys.serving.is_some() || hosts(&wanted) == hosts(&bundle.installation) {
        (bundle.installation, bundle.public_certificate) = (wanted, certificate);
    }
    if let Some(serving) = &keys.serving {
        bundle.authority.clone_from(&serving.authority);
        bundle.serving_certificate.clone_from(&serving.pair.certificate);
        bundle.serving_key = serving.pair.key.as_str().into();
    }
    match &keys.webhook_caller {
        Some(caller) => bundle.webhook_authority.clone_from(&caller.authority),
        None if !keys::has_webhook_caller(pass, &installation.spec) => bundle.webhook_authority.clear(),
        None => {}
    }
    // The gateway may be left with its old API servers, and only the new list has been judged.
    let enforcers = evidence::scope_enforcers(pass, installation);
    bundle.scopes_enforced = enforcers == installation.api_servers && enforcers == bundle.installation.api_servers;
    bundle.sealing_key = sealing_key.clone();
    if let Some(keys) = signing_keys {
        bundle.signing_keys = keys;
    }
    if providers_are_known && !bundle.serving_key.is_empty() {
        publish(pass, shelf, bundle);
    }
}

fn audiences(pass: &Pass<'_>, orders: &Orders<'_>, spec: &PortcullisSpec) -> Vec<String> {
    if !spec.api_audiences.is_empty() {
        return spec.api_audiences.clone();
    }
    // While OpenShift changes its issuer, API servers ask for the old one or the new.
    let mut audiences = pass.environment().audiences.clone();
    let issuer = &orders.authentication.service_account_issuer;
    if audiences.is_empty() {
        audiences.push(DEFAULT_AUDIENCE.to_owned());
    }
    if !issuer.is_empty() && !audiences.contains(issuer) {
        audiences.push(issuer.clone());
    }
    audiences
}

pub(super) fn publish(pass: &mut Pass<'_>, shelf: &Shelf<'_>, wanted: Bundle) {
    let version_of = |object: &Value| metadata(object, "resourceVersion").to_owned();
    if let Some(published) = shelf.published.as_ref().filter(|published| published.bundle == wanted) {
        for (name, secret) in shelf.stored.iter().filter(|(name, _)| **name != published.name) {
            let delete = Action::Delete { uid: metadata(secret, "uid").to_owned() };
            // Two watches can be out of step, so each step checks the object that it relies on.
            pass.write(&Key::secret(SERVER_NAMESPACE, name), Component::Bundle, delete).precondition =
                shelf.pointer.map(|pointer| Precondition { key: pointer_key(), resource_version: version_of(pointer) });
        }
        return;
    }
    let Some(packed) = wanted.pack().ok().filter(|packed| packed.len() <= MAX_PACKED_BYTES) else {
        // Big pages must not keep other changes, such as kubeadmin's removal, from being published.
        if wanted.templates != Default::default() {
            let message = "the custom pages and the password files are larger than 1 MiB together when compressed";
            pass.report(Finding::invalid(Component::Providers, Reason::TemplateInvalid, message));
            let in_force = shelf.published.as_ref().map(|published| published.bundle.templates.clone());
            let templates = in_force.filter(|in_force| *in_force != wanted.templates).unwrap_or_default();
            return publish(pass, shelf, Bundle { templates, ..wanted });
        }
        let message = "the password files are larger than 1 MiB together when compressed; the providers in force stay as they are";
        let providers =
            shelf.published.as_ref().map(|published| published.bundle.providers.clone()).unwrap_or_default();
        let leaves_nobody = providers.is_empty() && wanted.kubeadmin.is_none();
        pass.report(Finding::invalid(Component::Providers, Reason::BundleTooLarge, message).blocking(leaves_nobody));
        // Everything else, such as kubeadmin's removal, is still published.
        if providers != wanted.providers {
            publish(pass, shelf, Bundle { providers, ..wanted });
        }
        return;
    };
    let hash: String = sha256_hex(&packed).chars().take(NAME_HASH_LENGTH).collect();
    let key = Key::secret(SERVER_NAMESPACE, &format!("{POINTER}-{hash}"));
    if let Some(secret) = shelf.stored.get(key.name()) {
        let mut pointer = shelf.pointer.cloned().unwrap_or_else(|| pointer_key().object(&json!({})));
        let fields = json!({"metadata": {"labels": {OWNER_LABEL: OWNER}}, "data": {POINTER_KEY: key.name()}});
        json_patch::merge(&mut pointer, &fields);
        pass.write(&pointer_key(), Component::Bundle, Action::Put(pointer)).precondition =
            Some(Precondition { key, resource_version: version_of(secret) });
    } else {
        let labels = json!({LABEL: "true", OWNER_LABEL: OWNER});
        let fields =
            json!({"metadata": {"labels": labels}, "immutable": true, "data": {DATA_KEY: STANDARD.encode(packed)}});
        pass.write(&key, Component::Bundle, Action::Put(key.object(&fields)));
    }
    pass.report(Finding::waiting(Component::Bundle, Reason::Publishing, "a new configuration is being published"));
}
