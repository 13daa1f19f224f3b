//! The bundle in force, ready for use, and its replacement while requests run.

use crate::oauth::CustomPages;
use crate::replica::{RETRY_PAUSE, Replica, config_map_data};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Secret;
use portcullis_api::bundle::{self, Bundle};
use portcullis_api::provider::{MappingMethod, ProviderSettings};
use portcullis_api::well_known::{KUBEADMIN, KUBEADMIN_USER};
use portcullis_pki::certificate::KeyedCertificate;
use portcullis_pki::seal::Sealer;
use portcullis_pki::tls::{self, Audience, ClientAuthority};
use portcullis_providers::{HashPool, Provider};
use portcullis_store::Policy;
use rustls::ServerConfig;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

const FETCH_DEADLINE: Duration = Duration::from_secs(10);

pub(crate) struct Settings {
    pub name: String,
    /// Without its providers, which have become `providers`.
    pub bundle: Bundle,
    pub providers: Vec<LoginProvider>,
    pub custom_pages: CustomPages,
    pub sealer: Sealer,
    pub webhook_callers: Option<ClientAuthority>,
    issuer_tls: Arc<ServerConfig>,
    api_tls: Arc<ServerConfig>,
    gateway_tls: Arc<ServerConfig>,
}

pub(crate) struct LoginProvider {
    pub name: String,
    pub source: Box<dyn Provider>,
    pub yields: Yields,
}

pub(crate) enum Yields {
    Users(MappingMethod),
    Kubeadmin { fingerprint: String },
}

impl Settings {
    fn new(name: String, mut bundle: Bundle, pool: &HashPool) -> Result<Self, portcullis_pki::Error> {
        let configured = std::mem::take(&mut bundle.providers).into_iter().map(|provider| LoginProvider {
            source: portcullis_providers::provider(&provider.settings, &bundle.egress, pool),
            yields: Yields::Users(provider.mapping_method),
            name: provider.name,
        });
        // Last, so that other people's logins do not pay for its hash.
        let kubeadmin = bundle.kubeadmin.iter().map(|kubeadmin| {
            let file = format!("{KUBEADMIN}:{}", kubeadmin.password_hash.expose()).into();
            LoginProvider {
                name: KUBEADMIN_USER.to_owned(),
                source: portcullis_providers::provider(&ProviderSettings::Htpasswd { file }, &bundle.egress, pool),
                yields: Yields::Kubeadmin { fingerprint: kubeadmin.fingerprint.clone() },
            }
        });
        let providers = configured.chain(kubeadmin).collect();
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
            issuer_tls: tls::server(&public, Audience::Browsers)?,
            api_tls: tls::server(&serving, Audience::CertifiedApiClients)?,
            gateway_tls: tls::server(&public, Audience::ApiClients)?,
            name,
            bundle,
            providers,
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
        }
    }

    pub fn provider(&self, name: &str) -> Option<&LoginProvider> {
        self.providers.iter().find(|provider| provider.name == name)
    }
}

/// Swaps in each bundle that the pointer names. One that cannot be used leaves the previous one in force.
pub(crate) async fn follow(replica: Arc<Replica>, holder: kube::Client, namespace: String) {
    let secrets = kube::Api::<Secret>::namespaced(holder.clone(), &namespace);
    let mut pointers = pin!(config_map_data(&holder, &namespace, bundle::POINTER));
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
        let Some(name) = wanted.take().filter(is_new) else { continue };
        match load(&replica, &secrets, &name).await {
            Ok(settings) => {
                tracing::info!(bundle = ?name, "a new bundle is in force");
                replica.role.verbosity.raise(settings.bundle.verbose);
                replica.settings.store(Some(Arc::new(settings)));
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
    Ok(Settings::new(name.to_owned(), Bundle::unpack(&packed.0)?, &replica.hash_pool)?)
}
