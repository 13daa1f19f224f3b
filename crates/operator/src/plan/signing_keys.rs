//! The keys that sign ID tokens, in one Secret, each under the second from which it signs.
//!
//! A new key is published before it signs, and an old one for a while after, so no client meets a token that it cannot check.

use super::pass::revision;
use super::{Action, Material, Pass};
use crate::object::{secret_text, text};
use crate::snapshot::Key;
use portcullis_api::bundle::SigningKey;
use portcullis_api::well_known::{OPERATOR_NAMESPACE, OWNER, OWNER_LABEL};
use portcullis_health::Component::Certificates;
use portcullis_health::{Finding, Reason};
use portcullis_pki::signing::Signer;
use serde_json::{Value, json};

const SECRET: &str = "portcullis-signing-keys";
/// An annotation with which an admin asks for a new key now.
const ROTATE: &str = "portcullis.dev/rotate";
const TERM_SECONDS: i64 = 30 * 24 * 3600;
/// Longer than clients keep a key set.
const NOTICE_SECONDS: i64 = 24 * 3600;
/// Long enough for every replica to publish it.
const SHORT_NOTICE_SECONDS: i64 = 5;
/// Longer than an ID token lasts.
const RETIREMENT_SECONDS: i64 = 3600;

/// Oldest first. `None` leaves those in force as they are.
pub(super) fn plan(pass: &mut Pass<'_>) -> Option<Vec<SigningKey>> {
    let (key, now) = (Key::secret(OPERATOR_NAMESPACE, SECRET), pass.now.as_second());
    let stored = pass.read(&key, Certificates).known()?;
    let mut keys = stored.map(|secret| usable(pass, secret)).unwrap_or_default();
    let retired = keys.iter().skip(1).take_while(|next| next.signs_from + RETIREMENT_SECONDS < now).count();
    keys.drain(..retired);

    let is_asked_for =
        stored.is_some_and(|secret| !text(secret, "/metadata/annotations/portcullis.dev~1rotate").is_empty());
    let signs_from = match keys.last() {
        None => Some(now),
        Some(_) if is_asked_for => Some(now + SHORT_NOTICE_SECONDS),
        Some(newest) => (newest.signs_from + TERM_SECONDS < now + NOTICE_SECONDS).then_some(now + NOTICE_SECONDS),
    };
    if let Some(signs_from) = signs_from {
        let mut secret =
            stored.cloned().unwrap_or_else(|| key.object(&json!({"metadata": {"labels": {OWNER_LABEL: OWNER}}})));
        if let Some(entries) = secret.get_mut("data").and_then(Value::as_object_mut) {
            entries.retain(|name, _| {
                keys.iter().any(|kept| kept.signs_from.to_string() == *name && kept.signs_from < signs_from)
            });
        }
        json_patch::merge(&mut secret, &json!({"metadata": {"annotations": {ROTATE: null}}}));
        pass.write(&key, Certificates, Action::Generate(secret, Material::SigningKey { signs_from }));
        pass.report(Finding::waiting(Certificates, Reason::GeneratingKeys, format!("{key} is being generated")));
    }
    Some(keys)
}

/// A damaged key is simply replaced: losing one costs only the ID tokens of the last few minutes.
fn usable(pass: &mut Pass<'_>, secret: &Value) -> Vec<SigningKey> {
    let keys = pass.memory.signing_keys.get(&revision(secret)).cloned().unwrap_or_else(|| {
        let names = secret.get("data").and_then(Value::as_object).into_iter().flat_map(|entries| entries.keys());
        let read = |name: &String| {
            let pem = secret_text(secret, name).filter(|pem| Signer::load(pem).is_ok())?;
            Some(SigningKey { signs_from: name.parse::<u32>().ok()?.into(), pem: pem.into() })
        };
        let mut keys: Vec<_> = names.filter_map(read).collect();
        keys.sort_by_key(|key| key.signs_from);
        keys
    });
    pass.plan.memory.signing_keys.insert(revision(secret), keys.clone());
    keys
}
