//! The Secrets and ConfigMaps that a provider names. An error names the object, the key and the fault.

use super::{Pass, Unusable};
use crate::object::{config_map_text, secret_value};
use crate::snapshot::Key;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use portcullis_api::kinds::{self, ApiKind};
use portcullis_api::well_known::CONFIG_NAMESPACE;
use portcullis_api::{Secret, names};
use portcullis_health::Component;
use portcullis_pki::certificate::{from_pem, to_pem};
use portcullis_providers::saved_text;
use serde_json::Value;

/// A bundle holds 1 MiB in all. A system's whole list of roots takes about 220 KiB.
const MAX_BYTES: usize = 512 * 1024;

pub(super) fn object<'a>(
    pass: &mut Pass<'a>,
    kind: ApiKind,
    field: &str,
    name: &str,
) -> Result<(Key, &'a Value), Unusable> {
    names::dns_subdomain(name).map_err(|_| format!("{field}.name must name a {} in {CONFIG_NAMESPACE}", kind.kind))?;
    let key = Key::new(kind, CONFIG_NAMESPACE, name);
    let object = pass.read(&key, Component::Providers).known().ok_or(Unusable::NotYetKnown)?;
    let object = object.ok_or_else(|| format!("{key} does not exist"))?;
    Ok((key, object))
}

/// The value under one key.
pub(super) struct Saved {
    pub place: String,
    bytes: Vec<u8>,
}

impl Saved {
    pub fn read(pass: &mut Pass<'_>, kind: ApiKind, field: &str, name: &str, entry: &str) -> Result<Self, Unusable> {
        let (key, object) = object(pass, kind, field, name)?;
        // kubectl puts a file that is not UTF-8 in binaryData.
        let binary = || STANDARD.decode(object.get("binaryData")?.get(entry)?.as_str()?).ok();
        let bytes = match kind == kinds::SECRET {
            true => secret_value(object, entry),
            false => config_map_text(object, entry).map(Vec::from).or_else(binary),
        };
        let (bytes, place) = (bytes.ok_or_else(|| format!("{key} has no key {entry}"))?, format!("{key}, key {entry}"));
        match bytes.len() {
            0 => Err(format!("{place}: it is empty").into()),
            1..=MAX_BYTES => Ok(Self { place, bytes }),
            _ => Err(format!("{place}: it is larger than {MAX_BYTES} bytes").into()),
        }
    }

    pub fn secret(&self) -> Result<Secret, String> {
        saved_text(&self.bytes).map(Secret::from).ok_or_else(|| format!("{}: it is not UTF-8 text", self.place))
    }

    /// The text around PEM blocks can be in any encoding.
    pub fn pem(&self) -> String {
        saved_text(&self.bytes).unwrap_or_else(|| String::from_utf8_lossy(&self.bytes).into_owned())
    }

    /// Without whatever else the file holds, such as a key.
    pub fn certificates(&self) -> Result<String, String> {
        from_pem(&self.pem()).map(|found| to_pem(&found)).map_err(|error| format!("{}: {error}", self.place))
    }
}
