//! The password files and role bindings that an admin command works on.
//!
//! Every write yields to the scheduler first, as the store's do, so that a test can interrupt a command between any two.

use super::cluster::FakeCluster;
use crate::accounts::admin::{AccountFile, AdminCluster, CommandError};
use portcullis_api::Secret;
use portcullis_api::bundle::Bundle;
use portcullis_api::provider::{MappingMethod, ProviderSettings};
use portcullis_providers::htpasswd::PasswordFile;
use std::sync::{Arc, Mutex};
use tokio::task::yield_now;

pub struct FakeAdminCluster {
    pub files: Vec<FakeFile>,
    cluster: Arc<FakeCluster>,
}

/// Clones share their Secret.
#[derive(Clone)]
pub struct FakeFile {
    provider: String,
    mapping_method: MappingMethod,
    in_force: Secret,
    secret: Arc<Mutex<Vec<u8>>>,
}

impl FakeAdminCluster {
    /// Each Secret starts as the file that `bundle` has.
    pub(super) fn new(bundle: &Bundle, cluster: Arc<FakeCluster>) -> Self {
        let mut files = Vec::new();
        for provider in &bundle.providers {
            if let ProviderSettings::Htpasswd { file } = &provider.settings {
                files.push(FakeFile {
                    provider: provider.name.clone(),
                    mapping_method: provider.mapping_method,
                    in_force: file.clone(),
                    secret: Arc::new(Mutex::new(file.expose().into())),
                });
            }
        }
        Self { files, cluster }
    }
}

/// A role binding is only the user name that it lists.
impl AdminCluster for FakeAdminCluster {
    type File = FakeFile;
    type Binding = String;

    async fn password_files(&self) -> Result<Vec<FakeFile>, CommandError> {
        Ok(self.files.clone())
    }

    async fn bindings_of_user(&self, user: &str) -> Result<Vec<String>, CommandError> {
        Ok(self.cluster.state().bound_users.get(user).cloned().into_iter().collect())
    }

    async fn bindings_created_for(&self, _identity: &str) -> Result<Vec<String>, CommandError> {
        Ok(Vec::new())
    }

    async fn remove_subject(&self, binding: &String, _user: Option<&str>) -> Result<(), CommandError> {
        yield_now().await;
        self.cluster.state().bound_users.remove(binding);
        Ok(())
    }

    fn describe(binding: &String) -> String {
        format!("the role of {binding}")
    }
}

impl FakeFile {
    pub(super) fn contents(&self) -> Vec<u8> {
        self.secret.lock().unwrap().clone()
    }
}

impl AccountFile for FakeFile {
    fn provider(&self) -> &str {
        &self.provider
    }

    fn mapping_method(&self) -> MappingMethod {
        self.mapping_method
    }

    fn is_configured(&self) -> bool {
        true
    }

    fn location(&self) -> String {
        self.provider.clone()
    }

    async fn accounts(&self) -> Result<PasswordFile, CommandError> {
        Ok(PasswordFile::parse(&self.contents()))
    }

    async fn has_line(&self, account: &str) -> Result<bool, CommandError> {
        Ok(self.accounts().await?.has(account))
    }

    async fn fingerprint_in_force(&self, account: &str) -> Result<Option<String>, CommandError> {
        Ok(PasswordFile::parse(self.in_force.expose().as_bytes()).fingerprint(account))
    }

    async fn set_hash(
        &self,
        account: &str,
        hash: &Secret,
        check: impl Fn(&PasswordFile) -> Result<(), CommandError>,
    ) -> Result<(), CommandError> {
        yield_now().await;
        let mut file = self.secret.lock().unwrap();
        check(&PasswordFile::parse(&file))?;
        *file = PasswordFile::with_hash(&file, account, hash).unwrap();
        Ok(())
    }

    async fn remove_line(&self, account: &str) -> Result<(), CommandError> {
        yield_now().await;
        let mut file = self.secret.lock().unwrap();
        *file = PasswordFile::without(&file, account).unwrap();
        Ok(())
    }
}
