//! Swaps in each bundle that the operator publishes, while requests go on.

use futures::StreamExt;
use k8s_openapi::api::core::v1::Secret;
use portcullis_api::bundle::{self, Bundle};
use portcullis_api::process_settings::Verbosity;
use portcullis_api::provider::{Egress, ProviderSettings};
use portcullis_identity::Settings;
use portcullis_issuer::Issuer;
use portcullis_providers::HashPool;
use portcullis_replica::{BundleSource, Certificates, Replica, config_map};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

const FETCH_DEADLINE: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_millis(500);

pub(crate) struct BundleFollower {
    pub source: BundleSource,
    pub replica: Arc<Replica>,
    pub issuer: Arc<Issuer>,
    pub hash_pool: HashPool,
    pub verbosity: Verbosity,
}

impl BundleFollower {
    /// Follows the ConfigMap that names the newest bundle. A bundle that cannot be used leaves the previous one in
    /// force, and is tried again.
    pub async fn run(self) {
        let core = &self.replica.core;
        let mut pointers = pin!(config_map::watch(&self.source.client, &self.source.namespace, bundle::POINTER));
        let mut wanted: Option<String> = None;
        loop {
            tokio::select! {
                pointer = pointers.next() => match pointer {
                    Some(data) => wanted = bundle::current_name(data),
                    None => return,
                },
                () = tokio::time::sleep(RETRY_PAUSE), if wanted.is_some() => {}
            }
            let is_in_force = |name: &String| core.settings().is_ok_and(|settings| settings.name == *name);
            let new_bundle = wanted.take().filter(|name| !is_in_force(name));
            core.set_settings_are_newest(new_bundle.is_none());
            let Some(name) = new_bundle else { continue };
            match self.load(&name).await {
                Ok(()) => tracing::info!(bundle = ?name, "a new bundle is in force"),
                Err(error) => {
                    tracing::warn!(bundle = ?name, error = portcullis_pki::explain(&*error), "a bundle cannot be used");
                    wanted = Some(name);
                }
            }
        }
    }

    async fn load(&self, name: &str) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let secrets = kube::Api::<Secret>::namespaced(self.source.client.clone(), &self.source.namespace);
        let secret = tokio::time::timeout(FETCH_DEADLINE, secrets.get(name)).await??;
        let packed =
            secret.data.and_then(|mut data| data.remove(bundle::DATA_KEY)).ok_or("its Secret holds no bundle")?;
        let published_at = secret.metadata.creation_timestamp.map_or(0, |time| time.0.as_second());
        let bundle = Bundle::unpack(&packed.0)?;

        let core = &self.replica.core;
        let make_provider = |settings: &ProviderSettings, egress: &Egress| {
            portcullis_providers::provider(settings, egress, &self.hash_pool, &core.clock)
        };
        let previous = core.settings().ok();
        let settings = Settings::new(
            name.to_owned(),
            published_at,
            bundle,
            previous.as_deref(),
            &make_provider,
            core.clock.now(),
        )?;
        let certificates = Certificates::new(&settings)?;

        // Nothing below can fail. The core's settings go last, because status reports the bundle by them.
        self.verbosity.set_raised(settings.bundle.verbose);
        self.issuer.set_custom_pages(&settings.bundle.templates);
        self.replica.set_certificates(certificates);
        // A watch that began at OpenShift's built-in server must not go on here, because both count etcd's revisions.
        if previous.is_some_and(|previous| previous.bundle.takeover != settings.bundle.takeover) {
            core.store.expire_watches();
        }
        core.set_settings(settings);
        Ok(())
    }
}
