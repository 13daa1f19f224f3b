//! The person's kubeconfig, which may be several files, as kubectl merges them.

mod authorities;
mod entries;
mod file;
mod outline;
mod splice;

pub(super) use entries::Login;

use super::options::CredentialOptions;
use super::trust::{certificates_in, read_certificates};
use crate::json::text;
use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use entries::{AUTHORITY_DATA, marker, session_in};
use file::{File, Lock};
use portcullis_api::installation::Origin;
use serde_json::Value;
use splice::Edit;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const CLUSTERS: &str = "clusters";
const USERS: &str = "users";
const CONTEXTS: &str = "contexts";
const CURRENT: &str = "current-context";

pub(super) struct Kubeconfig {
    files: Vec<File>,
}

/// One cluster, user or context, and where it is.
#[derive(Clone, Copy)]
struct Entry<'a> {
    file: &'a File,
    position: usize,
    value: &'a Value,
}

impl<'a> Entry<'a> {
    fn text(self, pointer: &str) -> &'a str {
        text(self.value, pointer)
    }
}

/// In PEM.
fn inline_authority(holder: &Value) -> Option<String> {
    certificates_in(&STANDARD.decode(holder.get(AUTHORITY_DATA)?.as_str()?.trim()).ok()?)
}

impl Kubeconfig {
    pub fn read(chosen: Option<&Path>) -> Result<Self> {
        let mut paths = chosen.map_or_else(crate::paths::default_kubeconfigs, |path| vec![path.to_owned()]);
        ensure!(!paths.is_empty(), "there is no kubeconfig; give --kubeconfig, or set KUBECONFIG or HOME");
        let mut seen = BTreeSet::new();
        paths.retain(|path| seen.insert(file::resolve(path)));
        Self::from_files(&paths)
    }

    fn from_files(paths: &[PathBuf]) -> Result<Self> {
        Ok(Self { files: paths.iter().map(|path| File::read(path)).collect::<Result<_>>()? })
    }

    /// Absolute.
    pub fn paths(&self) -> impl Iterator<Item = String> {
        self.files.iter().filter_map(|file| std::path::absolute(&file.path).ok()?.into_os_string().into_string().ok())
    }

    /// Where kubectl puts what is new: the first file that exists, or else the last.
    fn home(&self) -> Result<&File> {
        self.files.iter().find(|file| file.exists).or(self.files.last()).context("there is no kubeconfig")
    }

    /// The first entry of a name hides the others.
    fn entries(&self, list: &'static str) -> impl Iterator<Item = Entry<'_>> {
        let all = self.files.iter().flat_map(move |file| {
            let values = file.value.get(list).and_then(Value::as_array).into_iter().flatten();
            values.enumerate().map(move |(position, value)| Entry { file, position, value })
        });
        let mut seen = BTreeSet::new();
        all.filter(move |entry| seen.insert(entry.text("/name")))
    }

    fn named(&self, list: &'static str, name: &str) -> Option<Entry<'_>> {
        self.entries(list).find(|entry| entry.text("/name") == name)
    }

    fn current(&self) -> Option<&str> {
        self.files.iter().filter_map(|file| file.value.get(CURRENT)?.as_str()).find(|name| !name.is_empty())
    }

    pub fn current_server(&self) -> Option<String> {
        let cluster = self.named(CLUSTERS, self.named(CONTEXTS, self.current()?)?.text("/context/cluster"))?;
        Some(cluster.text("/cluster/server").to_owned())
    }

    pub fn sessions(&self) -> impl Iterator<Item = CredentialOptions> {
        self.entries(USERS).filter_map(session_in)
    }

    /// That of `context`, or of the current one.
    pub fn session_of(&self, context: Option<&str>) -> Result<CredentialOptions> {
        let name =
            context.or(self.current()).context("the kubeconfig has no current context; give --context or a URL")?;
        let context = self.named(CONTEXTS, name).with_context(|| format!("the kubeconfig has no context {name}"))?;
        let session = self.named(USERS, context.text("/context/user")).and_then(session_in);
        session.with_context(|| format!("context {name} is not from `portcullis login`; give --context or a URL"))
    }

    /// What has verified `origin` so far: PEM, or `None` for the system's roots.
    pub fn authorities_of(&self, origin: &Origin) -> Vec<Option<String>> {
        let is_it = |url: &str| Origin::parse(url).as_ref() == Some(origin);
        let mut found = Vec::new();
        for entry in self.entries(CLUSTERS) {
            let own = entry.value.get("cluster").and_then(inline_authority).or_else(|| {
                let named = Some(entry.text("/cluster/certificate-authority")).filter(|path| !path.is_empty())?;
                read_certificates(&entry.file.path.parent()?.join(named)).ok()
            });
            if is_it(entry.text("/cluster/server")) && (own.is_some() || marker(entry).is_some()) {
                found.push(own);
            }
            found.extend(marker(entry).filter(|marker| is_it(text(marker, "/issuer"))).map(inline_authority));
        }
        found
    }

    pub async fn check_writable(&self) -> Result<()> {
        self.home()?.check_writable()?;
        Lock::take(&self.home()?.path).await.map(drop)
    }

    /// Returns the name of the context.
    pub async fn record(&self, login: &Login<'_>) -> Result<String> {
        self.edit(|fresh| entries::plan(fresh, login)).await
    }

    /// Reads the files again under their locks, since they may have changed while we waited for the network.
    async fn edit<T>(&self, plan: impl Fn(&Self) -> Result<(T, Vec<(&File, Edit)>)>) -> Result<T> {
        let paths: Vec<_> = self.files.iter().map(|file| file.path.clone()).collect();
        let mut locked = BTreeSet::new();
        let mut locks = Vec::new();
        loop {
            let fresh = Self::from_files(&paths)?;
            let (outcome, edits) = plan(&fresh)?;
            let unlocked: BTreeSet<_> =
                edits.iter().map(|(file, _)| &file.path).filter(|path| !locked.contains(*path)).collect();
            if unlocked.is_empty() {
                // The file with the current context goes last, so that it never names what is not there yet.
                for file in fresh.files.iter().rev() {
                    let own = edits.iter().filter(|(target, _)| target.path == file.path);
                    file.write(&own.map(|(_, edit)| edit.clone()).collect::<Vec<_>>())?;
                }
                return Ok(outcome);
            }
            for path in unlocked {
                locks.push(Lock::take(path).await?);
                locked.insert(path.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests;
