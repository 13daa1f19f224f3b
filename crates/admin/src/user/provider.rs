//! Finds or makes the HTPasswd provider, and edits its file without losing anyone else's edit.

use super::rollout::file_in_force;
use crate::htpasswd::{MAX_FILE_BYTES, add_named_provider};
use crate::objects::{self, REQUEST_DEADLINE, RETRY_PAUSE};
use anyhow::{Context, Result, anyhow, bail, ensure};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Api, ObjectMeta, PostParams};
use portcullis_api::config::{HTPASSWD_PROVIDER as PROVIDER, IdentityProvider, OAuthSpec, section};
use portcullis_api::user::Identity;
use portcullis_api::well_known::{CLUSTER, CONFIG_NAMESPACE, HTPASSWD_KEY};
use portcullis_api::{kinds, names};
use portcullis_client::terminal::note;
use portcullis_providers::htpasswd::PasswordFile;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Not `install`'s, which would take the Secret for its own and replace these accounts.
const MANAGER: &str = "portcullis-user";
/// Another `user add` lists the provider a moment after it has made the Secret.
const RIVAL_PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Provider {
    pub name: String,
    pub mapping_method: String,
    /// False for one that `add` has yet to make.
    pub is_listed: bool,
    secret: String,
    client: kube::Client,
    has_warned: AtomicBool,
}

/// Where its accounts are.
impl fmt::Display for Provider {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Secret {CONFIG_NAMESPACE}/{}", self.secret)
    }
}

/// This is the first request, so it is not repeated: a wrong address should cost no wait.
pub(super) async fn configured(client: &kube::Client) -> Result<Vec<IdentityProvider>> {
    let api = objects::api(client, kinds::OAUTH, "");
    let answer = tokio::time::timeout(REQUEST_DEADLINE, api.get(CLUSTER)).await;
    let oauth = match objects::or_absent(answer.context("the API server does not answer")?) {
        Ok(oauth) => oauth.context("this cluster has no OAuth/cluster; run `portcullis install` first")?,
        Err(kube::Error::Api(status)) => bail!("cannot read OAuth/cluster: {}", status.message),
        Err(error) => return Err(error).context("cannot reach the cluster"),
    };
    Ok(section::<OAuthSpec>(&oauth.data, "spec").context("OAuth/cluster is invalid")?.identity_providers)
}

impl Provider {
    fn new(client: &kube::Client, config: IdentityProvider) -> Self {
        Self {
            name: config.name,
            mapping_method: config.mapping_method,
            is_listed: true,
            secret: config.htpasswd.unwrap_or_default().file_data.name,
            client: client.clone(),
            has_warned: AtomicBool::new(false),
        }
    }

    /// Every HTPasswd provider that names a Secret.
    pub async fn listed(client: &kube::Client) -> Result<Vec<Self>> {
        let files = configured(client).await?.into_iter().filter(|provider| provider.r#type == "HTPasswd");
        let files = files.map(|config| Self::new(client, config));
        Ok(files.filter(|file| names::dns_subdomain(&file.secret).is_ok()).collect())
    }

    /// Every HTPasswd provider, or the one that is `wanted`. If the cluster has none, the one that `add` would make.
    pub async fn all(client: &kube::Client, wanted: Option<&str>) -> Result<Vec<Self>> {
        let (listed, others): (Vec<_>, Vec<_>) =
            configured(client).await?.into_iter().partition(|provider| provider.r#type == "HTPasswd");
        let name = wanted.unwrap_or(PROVIDER);
        if let Some(other) = others.iter().find(|other| other.name == name && (wanted.is_some() || listed.is_empty())) {
            bail!("provider {name} is of type {}, not HTPasswd; name another with --provider", other.r#type);
        }
        if listed.is_empty() {
            names::dns_subdomain(name).map_err(|rule| anyhow!("the name of a new provider {rule}"))?;
            let config = IdentityProvider { name: name.to_owned(), ..IdentityProvider::default() };
            return Ok(vec![Self { is_listed: false, secret: name.to_owned(), ..Self::new(client, config) }]);
        }
        let choices = listed.iter().map(|provider| provider.name.as_str()).collect::<Vec<_>>().join(", ");
        let chosen = listed.into_iter().filter(|provider| wanted.is_none_or(|wanted| provider.name == wanted));
        let found: Vec<Self> = chosen.map(|config| Self::new(client, config)).collect();
        for Self { name, secret, .. } in &found {
            ensure!(names::dns_subdomain(secret).is_ok(), "htpasswd.fileData.name of provider {name} names no Secret");
        }
        ensure!(!found.is_empty(), "there is no provider {name}; the HTPasswd providers are: {choices}");
        Ok(found)
    }

    pub async fn one(client: &kube::Client, wanted: Option<&str>) -> Result<Self> {
        let all = Self::all(client, wanted).await?;
        let choices = all.iter().map(|provider| provider.name.as_str()).collect::<Vec<_>>().join(", ");
        let only = <[Self; 1]>::try_from(all).map(|[only]| only);
        only.map_err(|_| anyhow!("there are several HTPasswd providers; choose with --provider: {choices}"))
    }

    /// The same for `add`. A new provider must not, unasked, let in the accounts of one that an admin took away.
    pub async fn for_new_account(client: &kube::Client, wanted: Option<&str>) -> Result<Self> {
        let started = Instant::now();
        loop {
            let provider = Self::one(client, wanted).await?;
            if provider.is_listed
                || wanted.is_some()
                || PasswordFile::parse(&provider.read().await?).user_names().len() == 0
            {
                return Ok(provider);
            }
            ensure!(
                started.elapsed() < RIVAL_PATIENCE,
                "{provider} holds accounts that no provider serves; to let them in too, add --provider {PROVIDER}, or \
                 else give another name"
            );
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    pub async fn enlist(&self, client: &kube::Client) -> Result<()> {
        objects::edit(client, kinds::OAUTH, CLUSTER, |oauth| add_named_provider(oauth, &self.name)).await
    }

    pub fn identity(&self, account: &str) -> String {
        Identity::name_for(&self.name, &names::encode_account(account))
    }

    fn secrets(&self) -> Api<Secret> {
        Api::namespaced(self.client.clone(), CONFIG_NAMESPACE)
    }

    /// The file as it is saved, or else its last good copy. Empty if there is neither.
    pub async fn read(&self) -> Result<Vec<u8>> {
        let attempt = async || self.secrets().get_opt(&self.secret).await;
        self.file_in(&objects::persist(&format!("read {self}"), attempt).await?.unwrap_or_default()).await
    }

    async fn file_in(&self, secret: &Secret) -> Result<Vec<u8>> {
        let data = secret.data.clone().unwrap_or_default();
        let keys = data.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        match data.get(HTPASSWD_KEY) {
            Some(file) => Ok(file.0.clone()),
            None if keys.is_empty() => self.last_good_copy().await,
            // Most likely the file is there under its own name, and a second one would hide that mistake.
            None => bail!("{self} has no key {HTPASSWD_KEY}, only: {keys}; put the file under that key"),
        }
    }

    /// A missing file is not an empty one: its accounts still log in.
    async fn last_good_copy(&self) -> Result<Vec<u8>> {
        if !self.is_listed {
            return Ok(Vec::new());
        }
        let copy = file_in_force(&self.client, &self.name).await;
        let copy = copy.with_context(|| format!("{self} is missing, and the accounts in force cannot be read"))?;
        if copy.is_some() && !self.has_warned.swap(true, Ordering::Relaxed) {
            note(format!("warning: {self} is missing; its last good copy is used, and a change makes it again"));
        }
        Ok(copy.map(|copy| copy.expose().into()).unwrap_or_default())
    }

    /// Whether any line is the account's, even a broken one.
    pub async fn has_line(&self, account: &str) -> Result<bool> {
        let saved = self.read().await?;
        Ok(self.without(&saved, account)? != saved)
    }

    /// That of the account's password in the published bundle, which lags behind the Secret.
    pub async fn fingerprint_in_force(&self, account: &str) -> Result<Option<String>> {
        let file = file_in_force(&self.client, &self.name).await?.unwrap_or_default();
        Ok(PasswordFile::parse(file.expose().as_bytes()).fingerprint(account))
    }

    /// Those of the account's password as it is saved, and as it is in force if the caller may read that.
    pub async fn fingerprints(&self, account: &str) -> Result<Vec<String>> {
        let saved = PasswordFile::parse(&self.read().await?).fingerprint(account);
        Ok(saved.into_iter().chain(self.fingerprint_in_force(account).await.ok().flatten()).collect())
    }

    fn without(&self, saved: &[u8], account: &str) -> Result<Vec<u8>> {
        PasswordFile::without(saved, account).map_err(|fault| anyhow!("cannot edit {self}: {fault}"))
    }

    pub async fn remove_line(&self, account: &str) -> Result<()> {
        self.edit(|saved| self.without(saved, account)).await
    }

    /// Checks that the file `allows` it with each attempt to write.
    pub async fn set_hash(
        &self,
        account: &str,
        hash: &portcullis_api::Secret,
        allows: impl Fn(&PasswordFile) -> Result<()>,
    ) -> Result<()> {
        let change = |saved: &[u8]| {
            let file = PasswordFile::parse(saved);
            // An attempt whose answer was lost may have gone through.
            if !file.has_hash(account, hash) {
                allows(&file)?;
            }
            PasswordFile::with_hash(saved, account, hash).map_err(|fault| anyhow!("cannot edit {self}: {fault}"))
        };
        self.edit(change).await
    }

    /// Starts afresh if someone else writes meanwhile, so `change` may be given its own earlier result.
    async fn edit(&self, change: impl Fn(&[u8]) -> Result<Vec<u8>>) -> Result<()> {
        let changed = async |mut secret: Secret| {
            let saved = self.file_in(&secret).await?;
            let file = change(&saved)?;
            ensure!(file.len() <= MAX_FILE_BYTES, "{self} is full: a Secret holds 1 MiB at most");
            let is_new = file != saved;
            secret.data.get_or_insert_default().insert(HTPASSWD_KEY.to_owned(), ByteString(file));
            Ok(is_new.then_some(secret))
        };
        let secrets = self.secrets();
        let params = PostParams { field_manager: Some(MANAGER.to_owned()), ..PostParams::default() };
        let metadata = ObjectMeta { name: Some(self.secret.clone()), ..ObjectMeta::default() };
        let attempt = async || {
            let secret = secrets.get_opt(&self.secret).await?;
            match changed(secret.unwrap_or_else(|| Secret { metadata: metadata.clone(), ..Secret::default() })).await {
                Ok(Some(new)) if new.metadata.resource_version.is_none() => secrets.create(&params, &new).await?,
                Ok(Some(edited)) => secrets.replace(&self.secret, &params, &edited).await?,
                outcome => return Ok(outcome.map(drop)),
            };
            Ok(Ok(()))
        };
        objects::persist(&format!("write {self}"), attempt).await?
    }
}
