//! Keeps TOTP secrets readable: in a backup under the backup's sealing key, and in a cluster under the cluster's.

use super::settings::SettingRef;
use jiff::Timestamp;
use portcullis_api::bundle::Bundle;
use portcullis_api::{Object, Secret};
use portcullis_identity::factors;
use portcullis_pki::seal::Sealer;
use serde_json::Value;

/// Returns the key in the sealing key's Secret, if it holds a valid one.
pub(super) fn key_in(secret: &Value) -> Option<Secret> {
    let key = String::from_utf8(SettingRef::sealing_key().value_of(secret, "key")?).ok()?;
    Sealer::new(&key).is_ok().then(|| key.into())
}

pub(super) fn keys_in_force(bundle: &Bundle) -> Vec<Secret> {
    [std::slice::from_ref(&bundle.sealing_key), &bundle.previous_sealing_keys].concat()
}

pub(super) struct Resealer {
    from: Vec<Sealer>,
    to: Sealer,
    now: Timestamp,
}

impl Resealer {
    /// Returns `None` if there is no key to seal under, or no other key to open with.
    pub fn new(from: &[Secret], to: Option<&Secret>, now: Timestamp) -> Option<Self> {
        let to = to?;
        let from: Vec<Sealer> =
            from.iter().filter(|key| *key != to).filter_map(|key| Sealer::new(key.expose()).ok()).collect();
        let to = Sealer::new(to.expose()).ok()?;
        (!from.is_empty()).then_some(Self { from, to, now })
    }

    /// Returns `None` if the object has no secret under one of the other keys.
    pub fn reseal(&self, object: &Object) -> Option<Object> {
        let Object::UserState(state) = object else { return None };
        factors::reseal(state, &self.from, &self.to, self.now).map(Object::from)
    }
}
