//! The largest bundle that is published, and what happens to one that is a character longer.

use super::bundle::{StoredBundles, publish};
use super::memory::{Memory, PublishedBundle};
use super::pass::Pass;
use crate::snapshot::{Objects, Snapshot};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use portcullis_api::bundle::{Bundle, Templates};
use portcullis_api::provider::{MappingMethod, Provider, ProviderSettings};
use portcullis_health::{Finding, Reason};
use std::sync::Arc;

const MIB: usize = 1 << 20;

/// Random text, which compresses to a little more than 1 MiB.
fn noise() -> String {
    let mut bytes = vec![0; MIB + MIB / 16];
    fastrand::Rng::with_seed(0).fill(&mut bytes);
    BASE64_STANDARD.encode(bytes)
}

fn bundle(file: &str, page: &str) -> Bundle {
    let settings = ProviderSettings::Htpasswd { file: file.into() };
    Bundle {
        providers: vec![Provider { name: "staff".to_owned(), mapping_method: MappingMethod::Claim, settings }],
        templates: Templates { login: page.to_owned(), ..Templates::default() },
        ..Bundle::default()
    }
}

/// Returns a length of noise with which the bundle compresses to at most 1 MiB, and with one character more does not.
fn longest_that_fits(with_noise: impl Fn(usize) -> Bundle) -> usize {
    let packed_bytes = |length: usize| with_noise(length).pack().unwrap().len();
    // The size is nearly proportional to the length, so two estimates leave only a few steps.
    let mut length = MIB * 4 / 3;
    for _ in 0..2 {
        length = length * MIB / packed_bytes(length);
    }
    while packed_bytes(length) > MIB {
        length -= 1;
    }
    while packed_bytes(length + 1) <= MIB {
        length += 1;
    }
    length
}

/// Returns the number of writes, and the reasons of the findings.
fn replace(in_force: Bundle, wanted: Bundle) -> (usize, Vec<Reason>) {
    replace_and_read(in_force, wanted, |finding| finding.reason)
}

/// Returns the number of writes, and what `read` takes from each finding.
fn replace_and_read<T>(in_force: Bundle, wanted: Bundle, read: impl Fn(&Finding) -> T) -> (usize, Vec<T>) {
    let snapshot = Snapshot::default();
    let memory = Memory::default();
    let secrets = Objects::new();
    let published = Some(Arc::new(PublishedBundle { name: "in-force".to_owned(), bundle: in_force }));
    let mut pass = Pass::new(&snapshot, &memory, Timestamp::UNIX_EPOCH);
    publish(&mut pass, &StoredBundles { pointer: None, secrets: &secrets, published }, wanted);
    (pass.plan.writes.len(), pass.findings.iter().map(read).collect())
}

#[test]
fn password_files_must_compress_to_1_mib_or_the_providers_in_force_stay() {
    let noise = noise();
    let with_noise = |length: usize| bundle(noise.split_at(length).0, "");
    let length = longest_that_fits(with_noise);
    assert_eq!(replace(bundle("old", ""), with_noise(length)), (1, vec![Reason::Publishing]));
    assert_eq!(replace(bundle("old", ""), with_noise(length + 1)), (0, vec![Reason::BundleTooLarge]));
}

#[test]
fn custom_pages_share_that_room_and_give_way_first() {
    let noise = noise();
    let (file, rest) = noise.split_at(MIB);
    let with_noise = |length: usize| bundle(file, rest.split_at(length - file.len()).0);
    let length = longest_that_fits(with_noise);
    assert_eq!(replace(bundle(file, "old"), with_noise(length)), (1, vec![Reason::Publishing]));
    assert_eq!(replace(bundle(file, "old"), with_noise(length + 1)), (0, vec![Reason::TemplateInvalid]));
}

#[test]
fn status_names_the_limit_that_is_exceeded() {
    for (file, limit) in
        [(noise(), "1 MiB together when compressed"), ("a".repeat(32 * MIB), "32 MiB together before compression")]
    {
        let found = replace_and_read(bundle("old", ""), bundle(&file, ""), |finding| finding.message.clone());
        let expected = format!("the password files are larger than {limit}; the providers in force stay as they are");
        assert_eq!(found, (0, vec![expected]));
    }
}
