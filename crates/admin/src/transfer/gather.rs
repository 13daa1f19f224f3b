//! Reads a cluster's settings, for a backup or to import them into another cluster.

use super::last_good::LastGoodCopies;
use super::settings::{SettingRef, add_references};
use anyhow::Result;
use serde_json::Value;
use std::collections::BTreeSet;

#[derive(Default)]
pub(super) struct Gathered {
    pub objects: Vec<Value>,
    /// There is a note for each setting that is missing.
    pub notes: Vec<String>,
}

/// Reads `roots`, and the Secrets and ConfigMaps that they name.
pub(super) async fn gather(client: &kube::Client, roots: &[SettingRef]) -> Result<Gathered> {
    let last_good = LastGoodCopies::read(client).await?;
    let mut gathered = Gathered::default();
    for root in roots {
        gathered.add(root, root.get(client).await?, &last_good);
    }
    let mut referenced = BTreeSet::new();
    for object in &gathered.objects {
        add_references(object, &mut referenced);
    }
    for setting in &referenced {
        gathered.add(setting, setting.get(client).await?, &last_good);
    }
    Ok(gathered)
}

impl Gathered {
    fn add(&mut self, setting: &SettingRef, stored: Option<Value>, last_good: &LastGoodCopies) {
        if let Some(restored) = last_good.restored(setting, stored.as_ref()) {
            self.notes.push(format!("{}; the backup has that copy", setting.last_good_note()));
            self.objects.push(setting.portable(&restored));
        } else if let Some(stored) = stored {
            self.objects.push(setting.portable(&stored));
        } else {
            self.notes.push(setting.missing_note());
        }
    }
}
