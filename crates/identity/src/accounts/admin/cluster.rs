//! What a command works on: the records, and the password files and role bindings, which are Kubernetes objects.

#![allow(async_fn_in_trait, reason = "a command runs as one task, so its futures need not be Send")]

use super::error::CommandError;
use super::records::AdminRecords;
use crate::accounts::user_names::identity_of;
use portcullis_api::Secret;
use portcullis_api::provider::MappingMethod;
use portcullis_clock::Clock;
use portcullis_providers::htpasswd::PasswordFile;
use portcullis_store::Records;

/// An admin's access to one cluster.
pub struct Admin<C> {
    pub cluster: C,
    pub(super) records: AdminRecords,
}

impl<C: AdminCluster> Admin<C> {
    pub fn new(cluster: C, records: Records, clock: Clock) -> Self {
        Self { cluster, records: AdminRecords::new(records, clock) }
    }
}

pub trait AdminCluster {
    type File: AccountFile;
    type Binding;

    /// The file of every configured HTPasswd provider, in the providers' order.
    async fn password_files(&self) -> Result<Vec<Self::File>, CommandError>;

    /// Every role binding that has `user` as a subject, whoever created it.
    async fn bindings_of_user(&self, user: &str) -> Result<Vec<Self::Binding>, CommandError>;

    /// The role bindings that `user add` created for the account with this Identity.
    async fn bindings_created_for(&self, identity: &str) -> Result<Vec<Self::Binding>, CommandError>;

    /// Takes `user` out of the binding, or with `None`, the User that it was created for.
    async fn remove_subject(&self, binding: &Self::Binding, user: Option<&str>) -> Result<(), CommandError>;

    fn describe(binding: &Self::Binding) -> String;
}

/// An HTPasswd provider's password file, as its Secret has it. The copy that is in force lags behind that.
pub trait AccountFile {
    fn provider(&self) -> &str;

    fn mapping_method(&self) -> MappingMethod;

    /// This is false for a provider that `user add` has yet to create.
    fn is_configured(&self) -> bool;

    /// Says where the file is kept, for a message.
    fn location(&self) -> String;

    fn identity_name(&self, account: &str) -> String {
        identity_of(self.provider(), account)
    }

    async fn accounts(&self) -> Result<PasswordFile, CommandError>;

    /// Whether the file has a line for the account, even an invalid one.
    async fn has_line(&self, account: &str) -> Result<bool, CommandError>;

    /// The fingerprint of the account's password in the published bundle.
    async fn fingerprint_in_force(&self, account: &str) -> Result<Option<String>, CommandError>;

    /// Every attempt to write first runs `check` on the file as it is then.
    async fn set_hash(
        &self,
        account: &str,
        hash: &Secret,
        check: impl Fn(&PasswordFile) -> Result<(), CommandError>,
    ) -> Result<(), CommandError>;

    async fn remove_line(&self, account: &str) -> Result<(), CommandError>;
}
