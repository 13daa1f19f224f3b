//! Stores the journal of each source. It is a Secret because its name can be a digest of the source's secrets.

use super::history::Journal;
use crate::objects;
use anyhow::{Context, Result};
use portcullis_api::well_known::OPERATOR_NAMESPACE;

const KEY: &str = "journal";

pub(super) struct JournalSecret<'a> {
    client: &'a kube::Client,
    name: String,
}

impl<'a> JournalSecret<'a> {
    pub fn of(client: &'a kube::Client, source_id: &str) -> Self {
        Self { client, name: format!("portcullis-import-{source_id:.20}") }
    }

    pub async fn read(&self) -> Result<Option<Journal>> {
        let Some(secret) = objects::get_secret(self.client, OPERATOR_NAMESPACE, &self.name).await? else {
            return Ok(None);
        };
        let bytes = objects::secret_value(&secret, KEY).unwrap_or_default();
        let damaged = || format!("Secret {OPERATOR_NAMESPACE}/{} is damaged; delete it, and import again", self.name);
        serde_json::from_slice(bytes).ok().map(Some).with_context(damaged)
    }

    pub async fn write(&self, journal: &Journal) -> Result<()> {
        let bytes = serde_json::to_vec(journal)?;
        objects::apply(self.client, &objects::new_secret(OPERATOR_NAMESPACE, &self.name, &[(KEY, &bytes)])).await
    }
}
