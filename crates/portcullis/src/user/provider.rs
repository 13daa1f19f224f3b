//! Finds or makes the HTPasswd provider, and edits its file without losing anyone else's edit.

use crate::htpasswd::{MAX_FILE_BYTES, PROVIDER, add_named_provider};
use crate::objects::{self, REQUEST_DEADLINE, RETRY_PAUSE};
use anyhow::{Context, Result, anyhow, bail, ensure};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Api, ObjectMeta, PostParams};
use portcullis_api::config::{IdentityProvider, OAuthSpec, section};
use portcullis_api::well_known::{CLUSTER, CONFIG_NAMESPACE, HTPASSWD_KEY};
use portcullis_api::{kinds, names};
use portcullis_providers::htpasswd::PasswordFile;
use std::fmt;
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
    secrets: Api<Secret>,
}

/// Where its accounts are.
impl fmt::Display for Provider {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Secret {CONFIG_NAMESPACE}/{}", self.secret)
    }
}

/// This is the first request, so it is not repeated: a wrong address should cost no wait.
async fn configured(client: &kube::Client) -> Result<Vec<IdentityProvider>> {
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
    /// Every HTPasswd provider, or the one that is `wanted`. If the cluster has none, the one that `add` would make.
    pub async fn all(client: &kube::Client, wanted: Option<&str>) -> Result<Vec<Self>> {
        let (listed, others): (Vec<_>, Vec<_>) =
            configured(client).await?.into_iter().partition(|provider| provider.r#type == "HTPasswd");
        let secrets = || Api::namespaced(client.clone(), CONFIG_NAMESPACE);
        let name = wanted.unwrap_or(PROVIDER);
        if let Some(other) = others.iter().find(|other| other.name == name && (wanted.is_some() || listed.is_empty())) {
            bail!("provider {name} is of type {}, not HTPasswd; name another with --provider", other.r#type);
        }
        if listed.is_empty() {
            names::dns_subdomain(name).map_err(|rule| anyhow!("the name of a new provider {rule}"))?;
            let (name, secret, mapping_method) = (name.to_owned(), name.to_owned(), String::new());
            return Ok(vec![Self { name, mapping_method, is_listed: false, secret, secrets: secrets() }]);
        }
        let choices = listed.iter().map(|provider| provider.name.as_str()).collect::<Vec<_>>().join(", ");
        let mut found = Vec::new();
        for provider in listed.into_iter().filter(|provider| wanted.is_none_or(|wanted| provider.name == wanted)) {
            let IdentityProvider { name, mapping_method, htpasswd, .. } = provider;
            let secret = htpasswd.unwrap_or_default().file_data.name;
            ensure!(names::dns_subdomain(&secret).is_ok(), "htpasswd.fileData.name of provider {name} names no Secret");
            found.push(Self { name, mapping_method, is_listed: true, secret, secrets: secrets() });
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

    /// Empty if there is no Secret yet.
    pub async fn read(&self) -> Result<Vec<u8>> {
        let attempt = async || self.secrets.get_opt(&self.secret).await;
        self.file_in(&objects::persist(&format!("read {self}"), attempt).await?.unwrap_or_default())
    }

    fn file_in(&self, secret: &Secret) -> Result<Vec<u8>> {
        let data = secret.data.clone().unwrap_or_default();
        let keys = data.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        match data.get(HTPASSWD_KEY) {
            Some(file) => Ok(file.0.clone()),
            None if keys.is_empty() => Ok(Vec::new()),
            // Most likely the file is there under its own name, and a second one would hide that mistake.
            None => bail!("{self} has no key {HTPASSWD_KEY}, only: {keys}; put the file under that key"),
        }
    }

    /// Starts afresh if someone else writes meanwhile, so `change` may be given its own earlier result.
    pub async fn edit(&self, change: impl Fn(&[u8]) -> Result<Vec<u8>>) -> Result<()> {
        let changed = |mut secret: Secret| {
            let saved = self.file_in(&secret)?;
            let file = change(&saved)?;
            ensure!(file.len() <= MAX_FILE_BYTES, "{self} is full: a Secret holds 1 MiB at most");
            let is_new = file != saved;
            secret.data.get_or_insert_default().insert(HTPASSWD_KEY.to_owned(), ByteString(file));
            Ok(is_new.then_some(secret))
        };
        let params = PostParams { field_manager: Some(MANAGER.to_owned()), ..PostParams::default() };
        let metadata = ObjectMeta { name: Some(self.secret.clone()), ..ObjectMeta::default() };
        let attempt = async || {
            let secret = self.secrets.get_opt(&self.secret).await?;
            match changed(secret.unwrap_or_else(|| Secret { metadata: metadata.clone(), ..Secret::default() })) {
                Ok(Some(new)) if new.metadata.resource_version.is_none() => self.secrets.create(&params, &new).await?,
                Ok(Some(edited)) => self.secrets.replace(&self.secret, &params, &edited).await?,
                outcome => return Ok(outcome.map(drop)),
            };
            Ok(Ok(()))
        };
        objects::persist(&format!("write {self}"), attempt).await?
    }
}
