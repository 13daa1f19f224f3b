//! Each limit that the manual states, at the last value that is accepted and the first that is refused.

use super::inputs::Entry;
use super::list;
use crate::plan::memory::Memory;
use crate::plan::pass::Pass;
use crate::snapshot::{Key, Objects, Observed, Snapshot};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use portcullis_api::bundle::Bundle;
use portcullis_api::config::IdentityProvider;
use portcullis_api::kinds;
use portcullis_api::provider::{MappingMethod, Provider, ProviderSettings};
use portcullis_api::well_known::{CONFIG_NAMESPACE, HTPASSWD_KEY};
use serde_json::json;
use std::sync::Arc;

const ALICE: &str = "alice:{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g=\n";
const SECRET: &str = "accounts";
/// The provider of this name cannot be read, so its last good settings are used.
const BROKEN: &str = "broken";

fn snapshot_with_secret(text: &str) -> Snapshot {
    let secret = json!({"data": {HTPASSWD_KEY: BASE64_STANDARD.encode(text)}});
    let objects = Objects::from([(SECRET.to_owned(), Arc::new(secret))]);
    let mut snapshot = Snapshot::default();
    snapshot.observed.insert(Key::secret(CONFIG_NAMESPACE, SECRET), Observed { objects: Some(objects), error: None });
    snapshot
}

fn config(name: &str) -> IdentityProvider {
    let secret = if name == BROKEN { "" } else { SECRET };
    let config = json!({"name": name, "type": "HTPasswd", "htpasswd": {"fileData": {"name": secret}}});
    serde_json::from_value(config).unwrap()
}

fn provider(name: &str, file: &str) -> Provider {
    let settings = ProviderSettings::Htpasswd { file: file.into() };
    Provider { name: name.to_owned(), mapping_method: MappingMethod::Claim, settings }
}

/// Returns the names of the providers that a guest gets, and what is reported about its limits.
fn configure_guest(configured: &[IdentityProvider], in_force: Vec<Provider>) -> (Vec<String>, Option<String>) {
    let snapshot = snapshot_with_secret(ALICE);
    let memory = Memory::default();
    let mut pass = Pass { has_tenant_limits: true, ..Pass::new(&snapshot, &memory, Timestamp::UNIX_EPOCH) };
    let mut bundle = Bundle { providers: in_force, ..Bundle::default() };
    assert!(list::configure(&mut pass, configured, |_, _| None, &mut bundle));
    let names = bundle.providers.into_iter().map(|provider| provider.name).collect();
    let mut messages = pass.findings.into_iter().map(|finding| finding.message);
    (names, messages.find(|message| message.starts_with("a guest may have")))
}

#[test]
fn a_guest_has_32_providers() {
    let configured: Vec<_> = (0..33).map(|number| config(&format!("p{number}"))).collect();
    let (names, fault) = configure_guest(&configured[..32], Vec::new());
    assert_eq!((names.len(), fault), (32, None));

    let (names_with_one_more, fault) = configure_guest(&configured, Vec::new());
    assert_eq!(names_with_one_more, names);
    assert!(fault.unwrap().ends_with(r#""p32" and those after it are left out"#));
}

#[test]
fn the_provider_that_takes_a_guest_past_2_mib_is_left_out() {
    let bytes_of = |name: &str, file: &str| serde_json::to_vec(&provider(name, file)).unwrap().len();
    let room = (2 << 20) - bytes_of("staff", ALICE) - bytes_of(BROKEN, "");
    let last_good = |bytes: usize| vec![provider(BROKEN, &"a".repeat(bytes))];
    for [first, second] in [[BROKEN, "staff"], ["staff", BROKEN]] {
        let configured = [config(first), config(second)];
        let (names, fault) = configure_guest(&configured, last_good(room));
        assert_eq!(names, [first, second]);
        assert_eq!(fault, None);

        let (names, fault) = configure_guest(&configured, last_good(room + 1));
        assert_eq!(names, [first]);
        assert!(fault.unwrap().ends_with(&format!("{second:?} and those after it are left out")));
    }
}

#[test]
fn a_secret_that_a_provider_names_has_512_kib() {
    let is_read = |bytes: usize| {
        let snapshot = snapshot_with_secret(&"a".repeat(bytes));
        let memory = Memory::default();
        let mut pass = Pass::new(&snapshot, &memory, Timestamp::UNIX_EPOCH);
        Entry::read(&mut pass, kinds::SECRET, "clientSecret", SECRET, HTPASSWD_KEY).is_ok()
    };
    assert_eq!([512 << 10, (512 << 10) + 1].map(is_read), [true, false]);
}
