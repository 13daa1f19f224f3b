//! Publishes the bundle in three steps, each taken only once the one before is seen: create it, point at it, and
//! delete the others. So the pointer never names a bundle that does not exist.

use super::installation::Installation;
use super::keys::Keys;
use super::{Action, Pass, providers};
use crate::snapshot::{Input, Key, Which, metadata, secret_value};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use portcullis_api::bundle::{Bundle, DATA_KEY, FORMAT, MAX_PACKED_BYTES, POINTER, POINTER_KEY};
use portcullis_api::well_known::SERVER_NAMESPACE;
use portcullis_health::{Component, Finding};
use portcullis_pki::token::sha256_hex;
use serde_json::json;

const LABEL: &str = "portcullis.dev/bundle";
const NAME_HASH_LENGTH: usize = 20;

/// The bundle that the pointer names.
pub(super) struct Published {
    pub name: String,
    pub bundle: Bundle,
}

pub(super) fn plan(
    pass: &mut Pass<'_>,
    installation: &Installation<'_>,
    keys: Option<&Keys>,
    scopes_enforced: bool,
) -> Option<Published> {
    let pointer_key = Key::core("ConfigMap", "configmaps", SERVER_NAMESPACE, POINTER);
    let mut all_key = Key::secret(SERVER_NAMESPACE, "");
    all_key.which = Which::Labelled(LABEL);
    let (pointer, stored) = (pass.read(&pointer_key, Component::Bundle), pass.read_all(&all_key, Component::Bundle));
    let published = if let (Input::Present(pointer), Some(stored)) = (pointer, stored) {
        pointer.get("data").and_then(|data| data.get(POINTER_KEY)?.as_str()).and_then(|name| {
            let bundle = Bundle::unpack(&secret_value(stored.get(name)?, DATA_KEY)?).ok()?;
            Some(Published { name: name.to_owned(), bundle })
        })
    } else {
        None
    };

    let current = published.as_ref().map(|published| &published.bundle);
    let wanted = compose(pass, installation, keys, scopes_enforced, current);
    let (Some(wanted), Some(stored), false) = (wanted, stored, pointer == Input::Unknown) else { return published };
    if let Some(published) = published.as_ref().filter(|published| published.bundle == wanted) {
        for (name, secret) in stored.iter().filter(|(name, _)| **name != published.name) {
            pass.write(
                &Key::secret(SERVER_NAMESPACE, name),
                Action::Delete { uid: metadata(secret, "uid").to_owned() },
            );
        }
    } else if let Some(packed) = wanted.pack().ok().filter(|packed| packed.len() <= MAX_PACKED_BYTES) {
        let hash: String = sha256_hex(&packed).chars().take(NAME_HASH_LENGTH).collect();
        let key = Key::secret(SERVER_NAMESPACE, &format!("{POINTER}-{hash}"));
        if stored.contains_key(key.name()) {
            pass.ensure(&pointer_key, pointer, &json!({"data": {POINTER_KEY: key.name()}}));
        } else {
            let fields = json!({"metadata": {"labels": {LABEL: "true"}}, "immutable": true, "data": {DATA_KEY: STANDARD.encode(packed)}});
            pass.write(&key, Action::Put(key.object(&fields)));
        }
        pass.report(Finding::waiting(Component::Bundle, "Publishing", "a new configuration is being published"));
    } else {
        let message = "the configuration is larger than 1 MiB when compressed, and cannot be published; shorten the password files";
        pass.report(Finding::invalid(Component::Bundle, "BundleTooLarge", message));
    }
    published
}

/// `None` if something is not yet known. A certificate that cannot be renewed does not hold up other changes.
fn compose(
    pass: &mut Pass<'_>,
    Installation { spec, .. }: &Installation<'_>,
    keys: Option<&Keys>,
    scopes_enforced: bool,
    current: Option<&Bundle>,
) -> Option<Bundle> {
    let mut bundle = Bundle {
        format: FORMAT,
        issuer: spec.issuer.clone(),
        gateway: spec.gateway.clone(),
        api_servers: spec.api_servers.clone(),
        api_audiences: spec.api_audiences.clone(),
        scopes_enforced,
        ..current.cloned().unwrap_or_default()
    };
    let is_known = providers::configure(pass, &mut bundle);
    bundle.sealing_key = keys?.sealing.clone();
    if let Some(serving) = &keys?.serving {
        bundle.serving_certificate.clone_from(&serving.certificate);
        bundle.serving_key = serving.key.as_str().into();
    }
    (is_known && !bundle.serving_key.is_empty()).then_some(bundle)
}
