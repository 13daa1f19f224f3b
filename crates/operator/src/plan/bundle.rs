//! Publishes a bundle in three steps: create its Secret, point the ConfigMap at it, and delete the other Secrets. Each
//! step is taken only once the one before has been seen, so the pointer never names a bundle that does not exist.

use super::memory::PublishedBundle;
use super::pass::Pass;
use super::write::{Action, Precondition};
use crate::fields;
use crate::object::{config_map_text, metadata, revision, secret_value};
use crate::snapshot::{Key, Objects};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use portcullis_api::bundle::{
    Bundle, DATA_KEY, FORMAT_1_POINTER_KEY, LABEL, MAX_PACKED_BYTES, POINTER, POINTER_KEY, POINTER_KEYS,
};
use portcullis_api::kinds;
use portcullis_api::well_known::{OWNER, OWNER_LABEL, SERVER_NAMESPACE};
use portcullis_health::{Component, Finding, Reason};
use portcullis_pki::token::sha256_hex;
use serde_json::{Value, json};
use std::sync::Arc;

const NAME_HASH_LENGTH: usize = 20;

/// The bundles that are in the cluster.
pub(super) struct StoredBundles<'a> {
    /// The ConfigMap that names the bundle in force.
    pub pointer: Option<&'a Value>,
    pub secrets: &'a Objects,
    /// The bundle that the pointer names.
    pub published: Option<Arc<PublishedBundle>>,
}

impl StoredBundles<'_> {
    pub fn current(&self) -> Option<&Bundle> {
        self.published.as_ref().map(|published| &published.bundle)
    }
}

pub(super) fn pointer_key() -> Key {
    Key::config_map(SERVER_NAMESPACE, POINTER)
}

/// Returns `None` while an input is unknown.
pub(super) fn read<'a>(pass: &mut Pass<'a>) -> Option<StoredBundles<'a>> {
    let pointer = pass.read(&pointer_key(), Component::Bundle);
    let secrets = pass.read_all(&Key::selected(kinds::SECRET, SERVER_NAMESPACE, LABEL), Component::Bundle)?;
    let pointer = pointer.known()?;
    let name = pointer.and_then(|pointer| POINTER_KEYS.into_iter().find_map(|key| config_map_text(pointer, key)));
    let published = name.and_then(|name| unpack(pass, name, secrets.get(name)?));
    Some(StoredBundles { pointer, secrets, published })
}

fn unpack(pass: &mut Pass<'_>, name: &str, secret: &Value) -> Option<Arc<PublishedBundle>> {
    let revision = revision(secret);
    let published = match pass.memory.cache.bundles.get(&revision) {
        Some(cached) => cached.clone(),
        None => {
            let bundle = Bundle::unpack(&secret_value(secret, DATA_KEY)?).ok()?;
            Arc::new(PublishedBundle { name: name.to_owned(), bundle })
        }
    };
    pass.plan.memory.cache.bundles.insert(revision, published.clone());
    Some(published)
}

pub(super) fn publish(pass: &mut Pass<'_>, bundles: &StoredBundles<'_>, wanted: Bundle) {
    if let Some(published) = &bundles.published
        && published.bundle == wanted
    {
        pass.ensure(&pointer_key(), Component::Bundle, &pointer_fields(&wanted, &published.name));
        delete_others(pass, bundles, &published.name);
        return;
    }
    let packed = match wanted.pack() {
        Ok(packed) if packed.len() <= MAX_PACKED_BYTES => packed,
        Ok(_) => return publish_what_fits(pass, bundles, wanted, "1 MiB together when compressed"),
        Err(_) => return publish_what_fits(pass, bundles, wanted, "32 MiB together before compression"),
    };
    let hash: String = sha256_hex(&packed).chars().take(NAME_HASH_LENGTH).collect();
    let key = Key::secret(SERVER_NAMESPACE, &format!("{POINTER}-{hash}"));
    match bundles.secrets.get(key.name()) {
        None => create(pass, &key, &packed),
        Some(secret) => point_at(pass, bundles, &wanted, key, secret),
    }
    pass.report(Finding::waiting(Component::Bundle, Reason::Publishing, "a new configuration is being published"));
}

fn create(pass: &mut Pass<'_>, key: &Key, packed: &[u8]) {
    let labels = fields::string_map(&[(LABEL, "true"), (OWNER_LABEL, OWNER)]);
    let secret = Secret {
        metadata: ObjectMeta { labels: Some(labels), ..ObjectMeta::default() },
        immutable: Some(true),
        data: Some(fields::secret_data(&[(DATA_KEY, packed)])),
        ..Secret::default()
    };
    pass.write(key, Component::Bundle, Action::Put(key.object(&fields::of(&secret))));
}

fn point_at(pass: &mut Pass<'_>, bundles: &StoredBundles<'_>, bundle: &Bundle, key: Key, secret: &Value) {
    let mut pointer = bundles.pointer.cloned().unwrap_or_else(|| pointer_key().object(&json!({})));
    json_patch::merge(&mut pointer, &pointer_fields(bundle, key.name()));
    let write = pass.write(&pointer_key(), Component::Bundle, Action::Put(pointer));
    write.precondition = Some(unchanged(key, secret));
}

/// The pointer to a bundle of format 2 keeps release 0.1.0 out. That release's operator sees no bundle in force, so it
/// starts no replica. It cannot point at its own, because kube-apiserver refuses a key that is in both `data` and
/// `binaryData`. Its `uninstall` deletes only what has the owner's label.
fn pointer_fields(bundle: &Bundle, name: &str) -> Value {
    if bundle.has_old_replicas() {
        return json!({"metadata": {"labels": {OWNER_LABEL: OWNER}}, "data": {FORMAT_1_POINTER_KEY: name}});
    }
    json!({
        "metadata": {"labels": {OWNER_LABEL: null}},
        "data": {POINTER_KEY: name, FORMAT_1_POINTER_KEY: null},
        "binaryData": {FORMAT_1_POINTER_KEY: ""},
    })
}

fn delete_others(pass: &mut Pass<'_>, bundles: &StoredBundles<'_>, published_name: &str) {
    for (name, secret) in bundles.secrets {
        if name != published_name {
            let delete = Action::Delete { uid: metadata(secret, "uid").to_owned() };
            let write = pass.write(&Key::secret(SERVER_NAMESPACE, name), Component::Bundle, delete);
            write.precondition = bundles.pointer.map(|pointer| unchanged(pointer_key(), pointer));
        }
    }
}

/// The watches of the pointer and of the Secrets can be out of step, so each step checks the object that it relies on.
fn unchanged(key: Key, object: &Value) -> Precondition {
    Precondition { key, resource_version: metadata(object, "resourceVersion").to_owned() }
}

/// Large pages or password files must not hold up other changes, such as kubeadmin's removal. So this falls back to
/// the pages in force, then to no custom pages, and then to the providers in force. `limit` is the one that `wanted` exceeds.
fn publish_what_fits(pass: &mut Pass<'_>, bundles: &StoredBundles<'_>, wanted: Bundle, limit: &str) {
    if wanted.templates != Default::default() {
        let message = format!("the custom pages and the password files are larger than {limit}");
        pass.report(Finding::invalid(Component::Providers, Reason::TemplateInvalid, message));
        let templates = match bundles.current() {
            Some(current) if current.templates != wanted.templates => current.templates.clone(),
            _ => Default::default(),
        };
        publish(pass, bundles, Bundle { templates, ..wanted });
        return;
    }
    let providers = bundles.current().map(|current| current.providers.clone()).unwrap_or_default();
    let nobody_can_log_in = providers.is_empty() && wanted.kubeadmin.is_none();
    let message = format!("the password files are larger than {limit}; the providers in force stay as they are");
    pass.report(Finding::invalid(Component::Providers, Reason::BundleTooLarge, message).blocking(nobody_can_log_in));
    if providers != wanted.providers {
        publish(pass, bundles, Bundle { providers, ..wanted });
    }
}
