//! What a session's file holds. These are stored formats: fields may be added, and every later release must read them.

use super::keyring::FileKey;
use crate::issuer::{Issuer, Tokens};
use crate::members::MemberToken;
use crate::session_key::SessionKey;
use crate::workload::IdTokenSource;
use anyhow::Result;
use jiff::Timestamp;
use portcullis_pki::seal::Purpose;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::collections::BTreeSet;

const PLAIN_FORMAT: u32 = 1;
const SEALED_FORMAT: u32 = 2;
/// The issuer decides when a session ends.
const NEVER: i64 = i64::MAX;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Session {
    format: u32,
    pub user: String,
    pub issuer: Issuer,
    pub tokens: Tokens,
    /// The kubeconfig files in which `login` has recorded this session.
    #[serde(default)]
    pub kubeconfigs: BTreeSet<String>,
    /// True if neither the cluster nor the issuer publishes its certificate authority, so no rotation can be followed.
    #[serde(default)]
    pub has_fixed_authorities: bool,
    /// At a hub, the token for each member that is in use, by the member's address.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub members: BTreeMap<String, MemberToken>,
    /// A workload has no refresh token, and renews with a new ID token from here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id_token_source: Option<IdTokenSource>,
    /// A session that was read from a sealed file is written back with the same key.
    #[serde(skip)]
    pub(super) file_key: Option<FileKey>,
}

impl Session {
    pub fn new(user: String, issuer: Issuer, tokens: Tokens) -> Self {
        let kubeconfigs = BTreeSet::new();
        Self {
            format: PLAIN_FORMAT,
            user,
            issuer,
            tokens,
            kubeconfigs,
            has_fixed_authorities: false,
            members: BTreeMap::new(),
            id_token_source: None,
            file_key: None,
        }
    }

    pub(super) fn is_valid_for(&self, key: &SessionKey) -> bool {
        self.format == PLAIN_FORMAT
            && self.issuer.url == key.issuer
            && self.user == key.user
            && !self.tokens.access.is_empty()
    }

    pub(super) fn to_bytes(&self) -> Result<Vec<u8>> {
        let Some(key) = &self.file_key else { return Ok(serde_json::to_vec(self)?) };
        let sealed = key.sealer.seal(Purpose::Session, self, NEVER)?;
        Ok(serde_json::to_vec(&SealedSession { format: SEALED_FORMAT, key_name: key.name.clone(), sealed })?)
    }
}

/// A whole [`Session`], encrypted with a key that is in the system's keyring, and seals nothing else.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SealedSession {
    format: u32,
    pub key_name: String,
    sealed: String,
}

impl SealedSession {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok().filter(|file: &Self| file.format == SEALED_FORMAT)
    }

    pub fn open(&self, key: FileKey) -> Option<Session> {
        let session: Session = key.sealer.open(Purpose::Session, &self.sealed, Timestamp::UNIX_EPOCH)?;
        Some(Session { file_key: Some(key), ..session })
    }
}
