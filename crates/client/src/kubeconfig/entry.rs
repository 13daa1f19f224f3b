//! One cluster, user or context in a kubeconfig. Our entries are recognised by what they hold, never by their names.

use super::file::File;
use crate::json::text;
use crate::session_key::SessionKey;
use serde::Deserialize;
use serde_json::Value;

pub(super) const AUTHORITY_DATA: &str = "certificate-authority-data";
/// This extension marks a cluster entry as ours. It holds the issuer's URL and certificate authority.
pub(super) const LOGIN_EXTENSION: &str = "portcullis.dev/login";

#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub file: &'a File,
    /// The entry's index in its file's list.
    pub position: usize,
    pub value: &'a Value,
}

impl<'a> Entry<'a> {
    pub fn text(self, pointer: &str) -> &'a str {
        text(self.value, pointer)
    }

    pub fn name(self) -> &'a str {
        self.text("/name")
    }

    /// Returns the extensions of a cluster entry.
    pub fn extensions(self) -> impl Iterator<Item = &'a Value> {
        self.value.pointer("/cluster/extensions").and_then(Value::as_array).into_iter().flatten()
    }

    /// Returns the content of our extension, if `login` wrote this cluster entry.
    pub fn login_extension(self) -> Option<&'a Value> {
        self.extensions().find(|extension| extension["name"] == LOGIN_EXTENSION)?.get("extension")
    }

    /// Returns the hub's issuer, if `login` wrote this cluster entry for one of that hub's members.
    pub fn hub(self) -> Option<&'a str> {
        self.login_extension().filter(|extension| extension.get("member").is_some())?.get("issuer")?.as_str()
    }

    /// Returns the session that this user entry runs `credential` for, if `login` wrote it.
    pub fn session_key(self) -> Option<SessionKey> {
        let arguments = Vec::deserialize(self.value.pointer("/user/exec/args")?).ok()?;
        SessionKey::from_arguments(&arguments)
    }
}
