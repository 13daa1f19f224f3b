//! The files of a kubeconfig, seen as one.

use super::document::{CLUSTERS, CONTEXTS, CURRENT_CONTEXT, USERS};
use super::entry::Entry;
use super::file::{self, File, Lock};
use super::splice::Edit;
use crate::paths;
use crate::session_key::SessionKey;
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

pub(crate) struct Kubeconfig {
    files: Vec<File>,
}

/// The edits to make, by the path of their file.
pub(super) type Edits = BTreeMap<PathBuf, Vec<Edit>>;

impl Kubeconfig {
    /// Reads the file of `--kubeconfig`, or else the files that kubectl would read.
    pub fn read(chosen: Option<&Path>) -> Result<Self> {
        let mut paths = match chosen {
            Some(path) => vec![path.to_owned()],
            None => paths::default_kubeconfigs(),
        };
        ensure!(!paths.is_empty(), "there is no kubeconfig; give --kubeconfig, or set KUBECONFIG or HOME");
        let mut seen = BTreeSet::new();
        paths.retain(|path| seen.insert(file::resolve_links(path)));
        Self::from_files(&paths)
    }

    pub(super) fn from_files(paths: &[PathBuf]) -> Result<Self> {
        Ok(Self { files: paths.iter().map(|path| File::read(path)).collect::<Result<_>>()? })
    }

    pub(super) fn exists(&self) -> bool {
        self.files.iter().any(|file| file.exists)
    }

    pub fn absolute_paths(&self) -> impl Iterator<Item = String> {
        self.files.iter().filter_map(|file| std::path::absolute(&file.path).ok()?.into_os_string().into_string().ok())
    }

    /// Like kubectl, this chooses the first file that exists, or else the last.
    pub(super) fn file_for_new_entries(&self) -> Result<&File> {
        self.files.iter().find(|file| file.exists).or(self.files.last()).context("there is no kubeconfig")
    }

    /// Returns the clusters, users or contexts. If several have the same name, only the first counts.
    pub(super) fn entries(&self, list: &str) -> Vec<Entry<'_>> {
        let mut entries = Vec::new();
        let mut names = BTreeSet::new();
        for file in &self.files {
            let Some(values) = file.document.get(list).and_then(Value::as_array) else { continue };
            for (position, value) in values.iter().enumerate() {
                let entry = Entry { file, position, value };
                if names.insert(entry.name()) {
                    entries.push(entry);
                }
            }
        }
        entries
    }

    pub(super) fn entry(&self, list: &str, name: &str) -> Option<Entry<'_>> {
        self.entries(list).into_iter().find(|entry| entry.name() == name)
    }

    /// Returns the cluster entries that `login` wrote for `server`.
    pub(super) fn our_clusters(&self, server: &str) -> Vec<Entry<'_>> {
        let mut clusters = self.entries(CLUSTERS);
        clusters.retain(|cluster| cluster.text("/cluster/server") == server && cluster.login_extension().is_some());
        clusters
    }

    pub(super) fn current_context(&self) -> Option<&str> {
        self.files.iter().filter_map(|file| file.document.get(CURRENT_CONTEXT)?.as_str()).find(|name| !name.is_empty())
    }

    pub fn current_server(&self) -> Option<String> {
        let context = self.entry(CONTEXTS, self.current_context()?)?;
        let cluster = self.entry(CLUSTERS, context.text("/context/cluster"))?;
        Some(cluster.text("/cluster/server").to_owned())
    }

    pub fn sessions(&self) -> impl Iterator<Item = SessionKey> {
        self.entries(USERS).into_iter().filter_map(Entry::session_key)
    }

    /// Returns the session of `context`, or else of the current context.
    pub fn session_of(&self, context: Option<&str>) -> Result<SessionKey> {
        let name = context.or(self.current_context());
        let name = name.context("the kubeconfig has no current context; give --context or a URL")?;
        let context = self.entry(CONTEXTS, name).with_context(|| format!("the kubeconfig has no context {name}"))?;
        let key = self.entry(USERS, context.text("/context/user")).and_then(Entry::session_key);
        key.with_context(|| format!("context {name} is not from `portcullis login`; give --context or a URL"))
    }

    pub async fn check_writable(&self) -> Result<()> {
        let file = self.file_for_new_entries()?;
        file.check_writable()?;
        Lock::acquire(&file.path).await?;
        Ok(())
    }

    /// Makes the edits that `plan` asks for, and returns its other result.
    ///
    /// The files may have changed since they were read. So this reads them again and plans again, until every file
    /// that the plan touches was locked before it was read.
    pub(super) async fn edit<T>(&self, plan: impl Fn(&Self) -> Result<(T, Edits)>) -> Result<T> {
        let paths: Vec<PathBuf> = self.files.iter().map(|file| file.path.clone()).collect();
        let mut locks = BTreeMap::new();
        loop {
            let current = Self::from_files(&paths)?;
            let (result, edits) = plan(&current)?;
            let unlocked: Vec<&PathBuf> = edits.keys().filter(|path| !locks.contains_key(*path)).collect();
            if unlocked.is_empty() {
                // The file with the current context goes last, so that it never names an entry that is not there yet.
                for file in current.files.iter().rev() {
                    if let Some(edits) = edits.get(&file.path) {
                        file.write(edits)?;
                    }
                }
                return Ok(result);
            }
            for path in unlocked {
                locks.insert(path.clone(), Lock::acquire(path).await?);
            }
        }
    }
}
