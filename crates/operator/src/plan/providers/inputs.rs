//! Reads the Secrets and ConfigMaps that a provider names. Each error names the object, the key and the fault.

use super::faults::Unusable;
use crate::object::{config_map_text, secret_value};
use crate::plan::pass::Pass;
use crate::snapshot::{Input, Key};
use k8s_openapi::ByteString;
use portcullis_api::kinds::{self, ApiKind};
use portcullis_api::well_known::CONFIG_NAMESPACE;
use portcullis_api::{Secret, names};
use portcullis_health::Component;
use portcullis_pki::certificate::{from_pem, to_pem};
use portcullis_providers::saved_text;
use serde::Deserialize;
use serde_json::Value;

/// A bundle holds 1 MiB in all. A system's whole list of roots takes about 220 KiB.
const MAX_BYTES: usize = 512 * 1024;

/// Reads the object called `name`, which the configuration's `field` refers to.
pub(super) fn read_object<'a>(
    pass: &mut Pass<'a>,
    kind: ApiKind,
    field: &str,
    name: &str,
) -> Result<(Key, &'a Value), Unusable> {
    names::dns_subdomain(name).map_err(|_| format!("{field}.name must name a {} in {CONFIG_NAMESPACE}", kind.kind))?;
    let key = Key::new(kind, CONFIG_NAMESPACE, name);
    match pass.read(&key, Component::Providers) {
        Input::Unknown => Err(Unusable::NotYetKnown),
        Input::Absent => Err(format!("{key} does not exist").into()),
        Input::Present(object) => Ok((key, object)),
    }
}

/// The value under one key of a Secret or a ConfigMap.
pub(super) struct Entry {
    /// The object and the key, as messages name them.
    pub location: String,
    bytes: Vec<u8>,
}

impl Entry {
    pub fn read(pass: &mut Pass<'_>, kind: ApiKind, field: &str, name: &str, entry: &str) -> Result<Self, Unusable> {
        let (key, object) = read_object(pass, kind, field, name)?;
        let bytes = if kind == kinds::SECRET { secret_value(object, entry) } else { config_map_value(object, entry) };
        let bytes = bytes.ok_or_else(|| format!("{key} has no key {entry}"))?;
        let location = format!("{key}, key {entry}");
        match bytes.len() {
            0 => Err(format!("{location}: it is empty").into()),
            1..=MAX_BYTES => Ok(Self { location, bytes }),
            _ => Err(format!("{location}: it is larger than {MAX_BYTES} bytes").into()),
        }
    }

    pub fn secret(&self) -> Result<Secret, String> {
        saved_text(&self.bytes).map(Secret::from).ok_or_else(|| format!("{}: it is not UTF-8 text", self.location))
    }

    /// Invalid bytes are replaced and not refused, because the text around PEM blocks can be in any encoding.
    pub fn pem(&self) -> String {
        encoding_rs::UTF_8.decode(&self.bytes).0.into_owned()
    }

    /// The certificates alone, without whatever else the file holds, such as a private key.
    pub fn certificates(&self) -> Result<String, String> {
        let certificates = from_pem(&self.pem()).map_err(|error| format!("{}: {error}", self.location))?;
        Ok(to_pem(&certificates))
    }
}

fn config_map_value(config_map: &Value, entry: &str) -> Option<Vec<u8>> {
    if let Some(text) = config_map_text(config_map, entry) {
        return Some(text.into());
    }
    // kubectl puts a file that is not UTF-8 in `binaryData`.
    let binary = ByteString::deserialize(config_map.get("binaryData")?.get(entry)?).ok()?;
    Some(binary.0)
}
