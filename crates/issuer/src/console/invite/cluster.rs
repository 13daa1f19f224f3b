//! Gives the rules of `user add` the cluster's password files and role bindings, as the visitor may use them.

use crate::console::error::ConsoleError;
use crate::console::sources;
use crate::console::visitor::{ATTEMPTS, DEADLINE, Visitor};
use axum::body::Body;
use axum::response::IntoResponse;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret as SecretObject;
use kube::api::{Api, PostParams};
use portcullis_api::Secret;
use portcullis_api::config::{IdentityProvider, OAuthSpec};
use portcullis_api::names;
use portcullis_api::provider::MappingMethod;
use portcullis_api::well_known::{CLUSTER, CONFIG_NAMESPACE, HTPASSWD_KEY};
use portcullis_identity::Settings;
use portcullis_identity::accounts::admin::{AccountFile, AdminCluster, CommandError};
use portcullis_providers::htpasswd::PasswordFile;
use portcullis_store::bindings::Binding;
use std::sync::Arc;

/// A Secret holds no more.
const MAX_FILE_BYTES: usize = 1024 * 1024;

pub(super) struct VisitorsCluster {
    /// Its requests go through the gateway, with the visitor's token.
    pub client: kube::Client,
    pub files: Vec<FileInSecret>,
}

#[derive(Clone)]
pub(super) struct FileInSecret {
    config: IdentityProvider,
    secrets: Api<SecretObject>,
    settings: Arc<Settings>,
}

impl VisitorsCluster {
    pub async fn of(visitor: &Visitor<'_>) -> Result<Self, ConsoleError> {
        let gateway = visitor.gateway();
        let send = tower::service_fn(move |request: http::Request<kube::client::Body>| {
            let answer = gateway(request.map(Body::new));
            async { tokio::time::timeout(DEADLINE, answer).await.map(IntoResponse::into_response) }
        });
        let client = kube::Client::new(send, CONFIG_NAMESPACE);
        let settings = &visitor.request.context.settings;
        let spec: OAuthSpec = visitor.get_section(sources::providers_kind(&settings.bundle), CLUSTER, "spec").await?;
        let files = spec.identity_providers.into_iter().filter(IdentityProvider::is_htpasswd).map(|config| {
            FileInSecret { config, secrets: Api::default_namespaced(client.clone()), settings: settings.clone() }
        });
        let files = files.filter(|file| names::dns_subdomain(file.secret_name()).is_ok()).collect();
        Ok(Self { client, files })
    }
}

fn failed(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> CommandError {
    CommandError::Cluster(cause.into())
}

impl AdminCluster for VisitorsCluster {
    type File = FileInSecret;
    type Binding = Binding;

    async fn password_files(&self) -> Result<Vec<FileInSecret>, CommandError> {
        Ok(self.files.clone())
    }

    async fn bindings_of_user(&self, user: &str) -> Result<Vec<Binding>, CommandError> {
        Binding::list(&self.client, |binding| binding.users().any(|subject| subject == user)).await.map_err(failed)
    }

    async fn bindings_created_for(&self, identity: &str) -> Result<Vec<Binding>, CommandError> {
        Binding::created_for_account(&self.client, identity).await.map_err(failed)
    }

    async fn remove_subject(&self, binding: &Binding, user: Option<&str>) -> Result<(), CommandError> {
        let Some(user) = user.or(binding.original_user()) else { return Ok(()) };
        binding.remove_user(&self.client, user).await.map_err(failed)
    }

    fn describe(binding: &Binding) -> String {
        binding.describe()
    }
}

impl FileInSecret {
    pub fn secret_name(&self) -> &str {
        self.config.htpasswd.as_ref().map_or("", |settings| &settings.file_data.name)
    }

    fn in_force(&self) -> Option<&PasswordFile> {
        self.settings.provider(&self.config.name)?.upstream.password_file()
    }

    /// Returns the Secret, which has no resource version if it is yet to be made, and the file in it.
    async fn read(&self) -> Result<(SecretObject, Vec<u8>), CommandError> {
        let mut secret = self.secrets.get_opt(self.secret_name()).await.map_err(failed)?.unwrap_or_default();
        secret.metadata.name = Some(self.secret_name().to_owned());
        let data = secret.data.get_or_insert_default();
        let file = match data.remove(HTPASSWD_KEY) {
            Some(ByteString(file)) => file,
            None if !data.is_empty() => return Err(failed(format!("{} has no key {HTPASSWD_KEY}", self.location()))),
            // A missing file is not an empty one, because its accounts can still log in.
            None if self.in_force().is_some_and(|file| file.user_names().len() > 0) => {
                let advice = "`portcullis user add` makes it again from its last good copy";
                return Err(failed(format!("{} is missing; {advice}", self.location())));
            }
            None => Vec::new(),
        };
        Ok((secret, file))
    }

    /// If someone else writes meanwhile, the file is read again.
    async fn edit(&self, change: impl Fn(&[u8]) -> Result<Vec<u8>, CommandError>) -> Result<(), CommandError> {
        for _ in 0..ATTEMPTS {
            let (mut secret, old) = self.read().await?;
            let new = change(&old)?;
            if new.len() > MAX_FILE_BYTES {
                return Err(failed(format!("{} is full: a Secret holds 1 MiB at most", self.location())));
            }
            secret.data.get_or_insert_default().insert(HTPASSWD_KEY.to_owned(), ByteString(new));
            let written = match secret.metadata.resource_version {
                Some(_) => self.secrets.replace(self.secret_name(), &PostParams::default(), &secret).await,
                None => self.secrets.create(&PostParams::default(), &secret).await,
            };
            match written {
                Err(kube::Error::Api(status)) if status.code == 409 => {}
                outcome => return outcome.map(drop).map_err(failed),
            }
        }
        Err(failed(format!("{} keeps changing; try again", self.location())))
    }

    fn cannot_edit(&self, why: &str) -> CommandError {
        failed(format!("cannot edit {}: {why}", self.location()))
    }
}

impl AccountFile for FileInSecret {
    fn provider(&self) -> &str {
        &self.config.name
    }

    fn mapping_method(&self) -> MappingMethod {
        // The default is `claim`. A misspelt method is read as that too, because it gives away nobody's User.
        serde_json::from_value(self.config.mapping_method.as_str().into()).unwrap_or(MappingMethod::Claim)
    }

    fn is_configured(&self) -> bool {
        true
    }

    fn location(&self) -> String {
        format!("Secret {CONFIG_NAMESPACE}/{}", self.secret_name())
    }

    async fn accounts(&self) -> Result<PasswordFile, CommandError> {
        Ok(PasswordFile::parse(&self.read().await?.1))
    }

    async fn has_line(&self, account: &str) -> Result<bool, CommandError> {
        let (_, file) = self.read().await?;
        Ok(PasswordFile::without(&file, account).map_err(|why| self.cannot_edit(why))? != file)
    }

    async fn fingerprint_in_force(&self, account: &str) -> Result<Option<String>, CommandError> {
        Ok(self.in_force().and_then(|file| file.fingerprint(account)))
    }

    async fn set_hash(
        &self,
        account: &str,
        hash: &Secret,
        check: impl Fn(&PasswordFile) -> Result<(), CommandError>,
    ) -> Result<(), CommandError> {
        let change = move |file: &[u8]| {
            check(&PasswordFile::parse(file))?;
            PasswordFile::with_hash(file, account, hash).map_err(|why| self.cannot_edit(why))
        };
        self.edit(change).await
    }

    async fn remove_line(&self, account: &str) -> Result<(), CommandError> {
        self.edit(|file| PasswordFile::without(file, account).map_err(|why| self.cannot_edit(why))).await
    }
}
