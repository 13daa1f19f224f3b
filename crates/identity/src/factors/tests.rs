//! The flows are tested in the issuer.

use super::sealing;
use crate::testing::{bundle, settings};
use jiff::Timestamp;
use portcullis_api::Object;
use portcullis_api::user_state::FactorKey;
use portcullis_store::Entry;
use serde::Deserialize;
use webauthn_rs::prelude::Passkey;

/// A passkey is stored in webauthn-rs's own format, so an upgrade of that crate could otherwise lock people out.
#[test]
fn the_factors_in_a_record_of_format_1_can_still_be_used() {
    let records = include_str!("../../../store/fixtures/format-1-people.jsonl").lines();
    let mut objects = records.map(|line| Entry::open(&serde_json::from_str(line).unwrap()).unwrap().object);
    let Some(Object::UserState(state)) = objects.find(|object| object.name() == "alice") else { panic!("no state") };
    let keys: Vec<&FactorKey> = state.factors.iter().map(|factor| &factor.key).collect();
    let [FactorKey::Passkey { credential, .. }, FactorKey::Totp { sealed_secret, .. }] = keys[..] else {
        panic!("{keys:?}")
    };
    assert!(Passkey::deserialize(credential).is_ok());
    let secret = sealing::open(&settings(bundle()), sealed_secret, Timestamp::UNIX_EPOCH).unwrap();
    assert_eq!(secret.expose(), "P5CMHEQJI2EPE5KLBMLJN5IMJOJL4LMB");
}
