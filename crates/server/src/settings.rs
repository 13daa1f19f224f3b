//! The bundle in force, ready for use, and its replacement while requests run.

use crate::endings::Sources;
use crate::login_provider::{LoginProvider, Yields};
use crate::oauth::CustomPages;
use crate::replica::{Outage, RETRY_PAUSE, Replica};
use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::ListParams;
use portcullis_api::bundle::{self, Bundle};
use portcullis_api::installation::Attachment;
use portcullis_api::provider::{MappingMethod, Provider, ProviderSettings};
use portcullis_api::well_known::{KUBEADMIN, KUBEADMIN_USER};
use portcullis_pki::Trust;
use portcullis_pki::certificate::{KeyedCertificate, from_pem, to_pem};
use portcullis_pki::seal::Sealer;
use portcullis_pki::signing::Signer;
use portcullis_pki::tls::{self, Audience, ClientAuthority};
use portcullis_store::{Policy, ProviderMark};
use rustls::ServerConfig;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

const FETCH_DEADLINE: Duration = Duration::from_secs(10);

pub(crate) struct Settings {
    pub name: String,
    /// Seconds since the epoch.
    pub published_at: i64,
    /// Without its providers, which have become `providers`.
    pub bundle: Bundle,
    pub providers: Vec<Arc<LoginProvider>>,
    pub sources: Sources,
    /// The providers that give groups.
    pub vouching: Vec<ProviderMark>,
    /// Each with the second from which it signs, oldest first.
    pub signers: Vec<(i64, Signer)>,
    /// What a client must trust in order to reach the issuer and the gateway, in PEM.
    pub public_authority: String,
    /// Seconds since the epoch.
    pub certificate_expires_at: i64,
    pub custom_pages: CustomPages,
    pub sealer: Sealer,
    pub webhook_callers: Option<ClientAuthority>,
    issuer_tls: Arc<ServerConfig>,
    api_tls: Arc<ServerConfig>,
    gateway_tls: Arc<ServerConfig>,
}

fn login_providers(bundle: &mut Bundle, replica: &Replica) -> Vec<Arc<LoginProvider>> {
    let configured = std::mem::take(&mut bundle.providers).into_iter().map(|it| (Yields::Users(it.mapping_method), it));
    let kubeadmin = bundle.kubeadmin.iter().map(|kubeadmin| {
        let file = format!("{KUBEADMIN}:{}", kubeadmin.password_hash.expose()).into();
        let (name, settings) = (KUBEADMIN_USER.to_owned(), ProviderSettings::Htpasswd { file });
        let provider = Provider { name, mapping_method: MappingMethod::Lookup, settings };
        (Yields::Kubeadmin { fingerprint: kubeadmin.fingerprint.clone() }, provider)
    });
    let earlier = replica.settings().map(|settings| settings.providers.clone()).unwrap_or_default();
    let make = |(yields, config)| LoginProvider::among(&earlier, config, yields, &bundle.egress, &replica.hash_pool);
    configured.chain(kubeadmin).map(make).collect()
}

impl Settings {
    fn new(
        name: String,
        published_at: i64,
        mut bundle: Bundle,
        replica: &Replica,
    ) -> Result<Self, portcullis_pki::Error> {
        let providers = login_providers(&mut bundle, replica);
        let front_proxies =
            providers.iter().filter_map(|it| Trust::from_pem(it.source.front_proxy()?.authority()).ok());
        let front_proxies = front_proxies.fold(Trust::default(), |all, one| all.and(&one));
        let sources = match replica.settings() {
            Ok(earlier) => earlier.sources.followed_by(&providers, Timestamp::now()),
            Err(_) => Sources::default().followed_by(&providers, Timestamp::now()),
        };
        let vouching = providers.iter().filter(|it| it.source.gives_groups()).map(|it| it.mark.clone()).collect();
        let signers = bundle.signing_keys.iter().map(|key| Ok((key.signs_from, Signer::load(key.pem.expose())?)));
        let public_authority = match &bundle.public_certificate {
            Some(public) => to_pem(from_pem(&public.chain)?.pop().as_slice()),
            None => bundle.authority.clone(),
        };
        let key = bundle.serving_key.expose().to_owned();
        let serving = KeyedCertificate { certificate: bundle.serving_certificate.clone(), key };
        let public = bundle.public_certificate.as_ref().map_or_else(
            || serving.clone(),
            |public| KeyedCertificate { certificate: public.chain.clone(), key: public.key.expose().to_owned() },
        );
        Ok(Self {
            webhook_callers: ClientAuthority::from_pem(&bundle.webhook_authority).ok(),
            custom_pages: CustomPages::new(&bundle.templates),
            sealer: Sealer::new(bundle.sealing_key.expose())?,
            signers: signers.collect::<Result<_, portcullis_pki::Error>>()?,
            certificate_expires_at: tls::expires_at(&public)?,
            issuer_tls: tls::server_behind(&public, Audience::Browsers, &front_proxies)?,
            api_tls: tls::server(&serving, Audience::CertifiedApiClients)?,
            gateway_tls: tls::server(&public, Audience::ApiClients)?,
            name,
            published_at,
            bundle,
            providers,
            sources,
            vouching,
            public_authority,
        })
    }

    pub fn tls(&self, audience: Audience) -> Arc<ServerConfig> {
        match audience {
            Audience::Browsers => self.issuer_tls.clone(),
            Audience::CertifiedApiClients => self.api_tls.clone(),
            Audience::ApiClients => self.gateway_tls.clone(),
        }
    }

    pub fn policy(&self) -> Policy<'_> {
        Policy {
            inactivity_timeout: self.bundle.inactivity_timeout_seconds,
            kubeadmin: self.bundle.kubeadmin.as_ref().map(|kubeadmin| kubeadmin.fingerprint.as_str()),
            vouching: &self.vouching,
        }
    }

    pub fn provider(&self, name: &str) -> Option<&LoginProvider> {
        self.providers.iter().find(|provider| provider.name == name).map(Arc::as_ref)
    }

    pub fn issuer(&self) -> &str {
        &self.bundle.installation.issuer
    }

    pub fn attachment(&self) -> Attachment {
        self.bundle.installation.attachment
    }
}

/// Where the operator publishes bundles.
pub(crate) struct Shelf {
    pub client: kube::Client,
    pub namespace: String,
}

impl Shelf {
    /// Fails if the cluster's pointer names another bundle, or cannot be read. A watch can fail unnoticed, so call this
    /// before deleting anything because of what a bundle says. A deleted pointer leaves the last bundle in force.
    pub async fn require_newest(&self, bundle_name: &str) -> Result<(), Outage> {
        let pointers = kube::Api::<ConfigMap>::namespaced(self.client.clone(), &self.namespace);
        // A replica's access rules allow `list` on the pointer, but not `get`.
        let by_name = ListParams::default().fields(&format!("metadata.name={}", bundle::POINTER));
        let found = tokio::time::timeout(FETCH_DEADLINE, pointers.list(&by_name)).await.map_err(Outage::cluster)?;
        let mut named =
            found.map_err(Outage::cluster)?.into_iter().filter_map(|it| it.data?.remove(bundle::POINTER_KEY));
        named.all(|name| name == bundle_name).then_some(()).ok_or(Outage::Unconfigured)
    }
}

/// Swaps in each bundle that the pointer names. One that cannot be used leaves the previous one in force.
pub(crate) async fn follow(replica: Arc<Replica>) {
    let Shelf { client, namespace } = &replica.shelf;
    let secrets = kube::Api::<Secret>::namespaced(client.clone(), namespace);
    let mut pointers = pin!(crate::config_map::data(client, namespace, bundle::POINTER));
    let mut wanted: Option<String> = None;
    loop {
        tokio::select! {
            pointer = pointers.next() => match pointer {
                Some(mut data) => wanted = data.remove(bundle::POINTER_KEY),
                None => return,
            },
            () = tokio::time::sleep(RETRY_PAUSE), if wanted.is_some() => {}
        }
        let is_new = |name: &String| !replica.settings().is_ok_and(|settings| settings.name == *name);
        let Some(name) = wanted.take().filter(is_new) else {
            replica.swaps.send_if_modified(|is_current| !std::mem::replace(is_current, true));
            continue;
        };
        replica.swaps.send_if_modified(|is_current| {
            *is_current = false;
            false
        });
        match load(&replica, &secrets, &name).await {
            Ok(settings) => {
                tracing::info!(bundle = ?name, "a new bundle is in force");
                replica.role.verbosity.raise(settings.bundle.verbose);
                replica.settings.store(Some(Arc::new(settings)));
                replica.swaps.send_replace(true);
            }
            Err(error) => {
                tracing::warn!(bundle = ?name, error = portcullis_pki::explain(&*error), "a bundle cannot be used");
                wanted = Some(name);
            }
        }
    }
}

async fn load(
    replica: &Replica,
    secrets: &kube::Api<Secret>,
    name: &str,
) -> Result<Settings, Box<dyn std::error::Error + Send + Sync>> {
    let secret = tokio::time::timeout(FETCH_DEADLINE, secrets.get(name)).await??;
    let packed = secret.data.and_then(|mut data| data.remove(bundle::DATA_KEY)).ok_or("its Secret holds no bundle")?;
    let published_at = secret.metadata.creation_timestamp.map_or(0, |time| time.0.as_second());
    Ok(Settings::new(name.to_owned(), published_at, Bundle::unpack(&packed.0)?, replica)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;
    use std::convert::Infallible;

    fn shelf_that_answers(status: u16) -> Shelf {
        let pointers = json!({"metadata": {}, "items": [{"data": {bundle::POINTER_KEY: "second"}}]});
        let answer = move |_: http::Request<kube::client::Body>| {
            let body = kube::client::Body::from(pointers.to_string().into_bytes());
            std::future::ready(Ok::<_, Infallible>(http::Response::builder().status(status).body(body).unwrap()))
        };
        Shelf { client: kube::Client::new(tower::service_fn(answer), ""), namespace: "shelf".to_owned() }
    }

    #[tokio::test]
    async fn only_a_bundle_that_the_cluster_confirms_may_delete() {
        assert!(shelf_that_answers(200).require_newest("second").await.is_ok());
        assert!(shelf_that_answers(200).require_newest("first").await.is_err());
        assert!(shelf_that_answers(403).require_newest("second").await.is_err());
    }
}
