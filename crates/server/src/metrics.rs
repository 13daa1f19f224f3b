//! Prometheus metrics. Their names are public. No label takes a value that a caller chooses.

use crate::apiserver;
use crate::replica::Replica;
use crate::status::Status;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http::header;
use portcullis_api::Kind;
use portcullis_api::replica::StorageFault;
use prometheus::core::Collector;
use prometheus::{IntCounter, IntCounterVec, IntGaugeVec, Opts, Registry, TEXT_FORMAT, TextEncoder};
use std::sync::Arc;
use std::time::Instant;
use tokio::sync::watch;

const COUNTED: [Kind; 5] = [Kind::User, Kind::Identity, Kind::Group, Kind::OAuthClient, Kind::OAuthAccessToken];

pub(crate) struct Metrics {
    registry: Registry,
    passwords: IntCounter,
    /// By `basic` and `form`: all attempts, and the same by result.
    passwords_by_method: [(IntCounter, IntCounterVec); 2],
    decisions: IntCounterVec,
    reviews: [IntCounter; 3],
    pub audit_failures: IntCounter,
    /// What the storage probe has found.
    pub storage_fault: watch::Sender<Option<StorageFault>>,
    /// When an operator last asked for this replica's status.
    pub last_probed: watch::Sender<Option<Instant>>,
}

fn add<C: Collector + Clone + 'static>(registry: &Registry, made: prometheus::Result<C>) -> prometheus::Result<C> {
    let collector = made?;
    registry.register(Box::new(collector.clone())).map(|()| collector)
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        let counter = |name: &str, help: &str| add(&registry, IntCounter::new(name, help));
        let labelled =
            |name: &str, help: &str, labels: &[&str]| add(&registry, IntCounterVec::new(Opts::new(name, help), labels));
        let by_method = |method: &str| -> prometheus::Result<_> {
            let (name, help) =
                (format!("openshift_auth_{method}_password_count"), format!("Passwords given by {method}"));
            let results = labelled(&format!("{name}_result"), &format!("{help}, by result"), &["result"])?;
            for result in ["success", "failure", "error"] {
                results.get_metric_with_label_values(&[result])?;
            }
            Ok((counter(&name, &help)?, results))
        };
        let reviews = labelled("portcullis_token_reviews_total", "Tokens judged, by result", &["result"])?;
        Ok(Self {
            passwords: counter("openshift_auth_password_total", "Passwords given")?,
            passwords_by_method: [by_method("basic")?, by_method("form")?],
            decisions: labelled(
                "portcullis_decisions_total",
                "Lines of the audit log",
                &["event", "decision", "reason"],
            )?,
            reviews: ["accepted", "refused", "error"].map(|result| reviews.with_label_values(&[result])),
            audit_failures: counter("portcullis_audit_failures_total", "Audit lines that could not be written")?,
            storage_fault: watch::Sender::new(None),
            last_probed: watch::Sender::new(None),
            registry,
        })
    }

    pub fn count_password(&self, is_form: bool, result: &str) {
        let [basic, form] = &self.passwords_by_method;
        let (all, by_result) = if is_form { form } else { basic };
        self.passwords.inc();
        all.inc();
        by_result.with_label_values(&[result]).inc();
    }

    pub fn count_decision(&self, event: &str, decision: &str, reason: &str) {
        self.decisions.with_label_values(&[event, decision, reason]).inc();
    }

    pub fn count_review<T, R, E>(&self, outcome: &Result<Result<T, R>, E>) {
        let [accepted, refused, error] = &self.reviews;
        outcome.as_ref().map_or(error, |verdict| if verdict.is_ok() { accepted } else { refused }).inc();
    }
}

/// What is read from the replica at each scrape.
fn present_state(replica: &Replica) -> prometheus::Result<Registry> {
    let registry = Registry::new();
    let gauge =
        |name: &str, help: &str, labels: &[&str]| add(&registry, IntGaugeVec::new(Opts::new(name, help), labels));
    gauge("portcullis_build_info", "Always 1", &["version"])?.with_label_values(&[&replica.role.release]).set(1);
    let ready = gauge("portcullis_ready", "Whether this replica is ready", &[])?;
    ready.with_label_values::<&str>(&[]).set(replica.awaited().is_empty().into());
    let storage = gauge("portcullis_storage_up", "Whether the cluster lets this replica store and revoke tokens", &[])?;
    storage.with_label_values::<&str>(&[]).set(replica.metrics.storage_fault.borrow().is_none().into());
    if let Ok(settings) = replica.settings() {
        let up = gauge("portcullis_identity_provider_up", "Whether the provider answers this replica", &["provider"])?;
        for provider in &settings.providers {
            up.with_label_values(&[&provider.name]).set(provider.fault().is_none().into());
        }
        let expiry =
            gauge("portcullis_certificate_expiry_timestamp_seconds", "When the issuer's certificate ends", &[])?;
        expiry.with_label_values::<&str>(&[]).set(settings.certificate_expires_at);
    }
    if let Ok(index) = replica.store.index() {
        let objects = gauge("portcullis_objects", "Stored objects, by kind", &["kind"])?;
        for kind in COUNTED {
            objects.with_label_values(&[kind.name()]).set(index.count(kind).try_into().unwrap_or(i64::MAX));
        }
    }
    Ok(registry)
}

pub(crate) async fn serve(State(replica): State<Arc<Replica>>, request: Request) -> Result<Response, Status> {
    apiserver::require_path(&replica, &request.into_parts().0).await?;
    let text = present_state(&replica).and_then(|present| {
        TextEncoder::new().encode_to_string(&[replica.metrics.registry.gather(), present.gather()].concat())
    });
    let text = text.map_err(|error| Status::unavailable(error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, TEXT_FORMAT)], text).into_response())
}
