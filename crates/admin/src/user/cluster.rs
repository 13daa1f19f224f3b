//! Gives the identity core the password files and the role bindings of a Kubernetes cluster.

use super::bindings;
use super::provider::{self, HtpasswdProvider};
use super::wording::cluster_error;
use portcullis_identity::accounts::admin::{AdminCluster, CommandError};
use portcullis_store::bindings::Binding;

pub(super) struct KubernetesCluster(pub kube::Client);

impl AdminCluster for KubernetesCluster {
    type File = HtpasswdProvider;
    type Binding = Binding;

    async fn password_files(&self) -> Result<Vec<HtpasswdProvider>, CommandError> {
        provider::all_configured(&self.0).await.map_err(cluster_error)
    }

    async fn bindings_of_user(&self, user: &str) -> Result<Vec<Binding>, CommandError> {
        bindings::of_user(&self.0, user).await.map_err(cluster_error)
    }

    async fn bindings_created_for(&self, identity: &str) -> Result<Vec<Binding>, CommandError> {
        bindings::created_for_account(&self.0, identity).await.map_err(cluster_error)
    }

    async fn remove_subject(&self, binding: &Binding, user: Option<&str>) -> Result<(), CommandError> {
        bindings::remove_subject(&self.0, binding, user).await.map_err(cluster_error)
    }

    fn describe(binding: &Binding) -> String {
        binding.describe()
    }
}
