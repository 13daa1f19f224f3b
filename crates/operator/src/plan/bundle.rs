//! Publishes the bundle in three steps, each taken only once the one before is seen: create it, point at it, and
//! delete the others. So the pointer never names a bundle that does not exist.

use super::installation::Installation;
use super::{Action, Pass, evidence, keys, providers};
use crate::snapshot::{Input, Key, Which, metadata, secret_value};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use portcullis_api::bundle::{Bundle, DATA_KEY, FORMAT, MAX_PACKED_BYTES, POINTER, POINTER_KEY};
use portcullis_api::well_known::SERVER_NAMESPACE;
use portcullis_health::{Component, Finding};
use portcullis_pki::token::sha256_hex;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::Arc;

const LABEL: &str = "portcullis.dev/bundle";
const NAME_HASH_LENGTH: usize = 20;

/// The bundles in the cluster.
pub(super) struct Shelf<'a> {
    pointer: Input<&'a Value>,
    stored: &'a BTreeMap<String, Arc<Value>>,
    /// The one that the pointer names.
    pub published: Option<Published>,
}

pub(super) struct Published {
    pub name: String,
    pub bundle: Bundle,
}

fn pointer_key() -> Key {
    Key::core("ConfigMap", "configmaps", SERVER_NAMESPACE, POINTER)
}

pub(super) fn read<'a>(pass: &mut Pass<'a>) -> Option<Shelf<'a>> {
    let mut all = Key::secret(SERVER_NAMESPACE, "");
    all.which = Which::Labelled(LABEL);
    let (pointer, stored) = (pass.read(&pointer_key(), Component::Bundle), pass.read_all(&all, Component::Bundle)?);
    let name = match pointer {
        Input::Unknown => return None,
        Input::Absent => None,
        Input::Present(pointer) => pointer.get("data").and_then(|data| data.get(POINTER_KEY)?.as_str()),
    };
    let published = name.and_then(|name| {
        Some(Published {
            name: name.to_owned(),
            bundle: Bundle::unpack(&secret_value(stored.get(name)?, DATA_KEY)?).ok()?,
        })
    });
    Some(Shelf { pointer, stored, published })
}

/// `None` if something is not yet known. A certificate that cannot be renewed does not hold up other changes.
pub(super) fn compose(
    pass: &mut Pass<'_>,
    installation: &Installation<'_>,
    current: Option<&Bundle>,
) -> Option<Bundle> {
    let mut bundle = Bundle {
        format: FORMAT,
        installation: installation.spec.clone(),
        scopes_enforced: evidence::scope_enforcers(pass, installation) == installation.spec.api_servers,
        ..current.cloned().unwrap_or_default()
    };
    let is_known = providers::configure(pass, &mut bundle);
    if let Some((authority, serving)) = keys::serving_certificate(pass, installation) {
        (bundle.authority, bundle.serving_certificate, bundle.serving_key) =
            (authority, serving.certificate, serving.key.into());
    } else if let Some(current) =
        current.filter(|current| !installation.needs_same_certificate_as(&current.installation))
    {
        // New addresses wait for a certificate that covers them.
        bundle.installation = current.installation.clone();
        // The gateway then keeps its old API servers, and only the new list has been judged.
        bundle.scopes_enforced &= current.installation.api_servers == installation.spec.api_servers;
    }
    bundle.sealing_key = keys::sealing_key(pass)?;
    (is_known && !bundle.serving_key.is_empty()).then_some(bundle)
}

pub(super) fn publish(pass: &mut Pass<'_>, shelf: &Shelf<'_>, wanted: Bundle) {
    if let Some(published) = shelf.published.as_ref().filter(|published| published.bundle == wanted) {
        for (name, secret) in shelf.stored.iter().filter(|(name, _)| **name != published.name) {
            pass.write(
                &Key::secret(SERVER_NAMESPACE, name),
                Action::Delete { uid: metadata(secret, "uid").to_owned() },
            );
        }
        return;
    }
    let Some(packed) = wanted.pack().ok().filter(|packed| packed.len() <= MAX_PACKED_BYTES) else {
        let message = "the password files are larger than 1 MiB together when compressed; the providers in force stay as they are";
        pass.report(Finding::invalid(Component::Providers, "BundleTooLarge", message));
        // Everything else, such as kubeadmin's removal, is still published.
        let providers =
            shelf.published.as_ref().map(|published| published.bundle.providers.clone()).unwrap_or_default();
        if providers != wanted.providers {
            publish(pass, shelf, Bundle { providers, ..wanted });
        }
        return;
    };
    let hash: String = sha256_hex(&packed).chars().take(NAME_HASH_LENGTH).collect();
    let key = Key::secret(SERVER_NAMESPACE, &format!("{POINTER}-{hash}"));
    if shelf.stored.contains_key(key.name()) {
        pass.ensure(&pointer_key(), shelf.pointer, &json!({"data": {POINTER_KEY: key.name()}}));
    } else {
        let fields = json!({"metadata": {"labels": {LABEL: "true"}}, "immutable": true, "data": {DATA_KEY: STANDARD.encode(packed)}});
        pass.write(&key, Action::Put(key.object(&fields)));
    }
    pass.report(Finding::waiting(Component::Bundle, "Publishing", "a new configuration is being published"));
}
