//! The keys that sign ID tokens. They are in one Secret, each under the Unix time from which it signs.
//!
//! A new key is published before it signs, and an old one for a while after it stops, so no client ever gets a token
//! that it cannot verify.

use super::keys;
use super::pass::Pass;
use super::write::Material;
use crate::object::{annotation, revision, secret_text};
use crate::snapshot::Key;
use portcullis_api::bundle::SigningKey;
use portcullis_api::well_known::OPERATOR_NAMESPACE;
use portcullis_health::Component::Certificates;
use portcullis_pki::signing::Signer;
use serde_json::{Value, json};

const SECRET: &str = "portcullis-signing-keys";
/// An admin sets this annotation to get a new key now.
const ROTATE: &str = "portcullis.dev/rotate";
/// How long one key signs.
const LIFETIME_SECONDS: i64 = 30 * 24 * 3600;
/// How long a key is published before it signs. This is longer than clients cache a key set.
const NOTICE_SECONDS: i64 = 24 * 3600;
/// The same when an admin has asked for the key. This is long enough for every replica to publish it.
const SHORT_NOTICE_SECONDS: i64 = 5;
/// How long a key stays published after it stops signing. This is longer than an ID token lasts.
const RETENTION_SECONDS: i64 = 3600;

/// Returns the keys to publish, oldest first, or `None` to leave those in force as they are.
pub(super) fn plan(pass: &mut Pass<'_>) -> Option<Vec<SigningKey>> {
    let key = Key::secret(OPERATOR_NAMESPACE, SECRET);
    let now = pass.now.as_second();
    let secret = pass.read(&key, Certificates).known()?;
    let mut signing_keys = secret.map(|secret| usable_keys(pass, secret)).unwrap_or_default();
    // A key stops signing when the next one starts.
    let retired = signing_keys.iter().skip(1).take_while(|next| next.signs_from + RETENTION_SECONDS < now).count();
    signing_keys.drain(..retired);

    let is_requested = secret.and_then(|secret| annotation(secret, ROTATE)).is_some_and(|value| !value.is_empty());
    let signs_from = match signing_keys.last() {
        None => now,
        Some(_) if is_requested => now + SHORT_NOTICE_SECONDS,
        Some(newest) if newest.signs_from + LIFETIME_SECONDS < now + NOTICE_SECONDS => now + NOTICE_SECONDS,
        Some(_) => return Some(signing_keys),
    };
    let secret = secret.map(|secret| prepare_for_new_key(secret, &signing_keys, signs_from));
    keys::generate(pass, &key, secret, Material::SigningKey { signs_from });
    Some(signing_keys)
}

/// Drops the request for rotation, and every key that is retired, damaged, or due to start after the new one.
fn prepare_for_new_key(secret: &Value, published: &[SigningKey], new_signs_from: i64) -> Value {
    let mut secret = secret.clone();
    if let Some(entries) = secret.get_mut("data").and_then(Value::as_object_mut) {
        entries.retain(|name, _| {
            published.iter().any(|key| key.signs_from.to_string() == *name && key.signs_from < new_signs_from)
        });
    }
    json_patch::merge(&mut secret, &json!({"metadata": {"annotations": {ROTATE: null}}}));
    secret
}

fn usable_keys(pass: &mut Pass<'_>, secret: &Value) -> Vec<SigningKey> {
    let revision = revision(secret);
    let keys = pass.memory.cache.signing_keys.get(&revision).cloned().unwrap_or_else(|| parse_keys(secret));
    pass.plan.memory.cache.signing_keys.insert(revision, keys.clone());
    keys
}

/// A damaged key is skipped, and so replaced. Losing one costs only the ID tokens of the last few minutes.
fn parse_keys(secret: &Value) -> Vec<SigningKey> {
    let Some(entries) = secret.get("data").and_then(Value::as_object) else { return Vec::new() };
    let mut keys = Vec::new();
    for name in entries.keys() {
        if let Ok(signs_from) = name.parse::<u32>()
            && let Some(pem) = secret_text(secret, name)
            && Signer::load(&pem).is_ok()
        {
            keys.push(SigningKey { signs_from: signs_from.into(), pem: pem.into() });
        }
    }
    keys.sort_by_key(|key| key.signs_from);
    keys
}
