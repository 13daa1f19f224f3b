//! The gauges, which are read from the replica at each scrape.

use crate::telemetry::register;
use portcullis_api::Kind;
use portcullis_replica::Replica;
use prometheus::{IntGauge, IntGaugeVec, Opts, Registry};

const COUNTED: [Kind; 5] = [Kind::User, Kind::Identity, Kind::Group, Kind::OAuthClient, Kind::OAuthAccessToken];

pub(crate) fn gauges(replica: &Replica, version: &str, is_ready: bool) -> prometheus::Result<Registry> {
    let registry = Registry::new();
    let gauge = |name: &str, help: &str| register(&registry, IntGauge::new(name, help)?);
    let labelled =
        |name: &str, help: &str, label: &str| register(&registry, IntGaugeVec::new(Opts::new(name, help), &[label])?);

    labelled("portcullis_build_info", "Always 1", "version")?.with_label_values(&[version]).set(1);
    gauge("portcullis_ready", "Whether this replica is ready")?.set(is_ready.into());
    let storage_up = gauge("portcullis_storage_up", "Whether the cluster lets this replica store and revoke tokens")?;
    storage_up.set(replica.storage_fault.borrow().is_none().into());
    if let Ok(settings) = replica.core.settings() {
        let up = labelled("portcullis_identity_provider_up", "Whether the provider answers this replica", "provider")?;
        for provider in &settings.providers {
            up.with_label_values(&[&provider.name]).set(provider.fault().is_none().into());
        }
    }
    if let Ok(certificates) = replica.certificates() {
        let expiry = gauge("portcullis_certificate_expiry_timestamp_seconds", "When the issuer's certificate ends")?;
        expiry.set(certificates.expires_at);
    }
    if let Ok(index) = replica.core.store.index() {
        let objects = labelled("portcullis_objects", "Stored objects, by kind", "kind")?;
        for kind in COUNTED {
            objects.with_label_values(&[kind.name()]).set(index.count(kind).try_into().unwrap_or(i64::MAX));
        }
    }
    Ok(registry)
}
