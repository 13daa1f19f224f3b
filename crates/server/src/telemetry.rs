//! Writes the audit log to standard output, and counts what happens. The names of the metrics are public, and no label
//! takes a value that a caller chooses.

use crate::chat::{self, Courier, Outbox};
use portcullis_identity::audit::{Decision, Event, Line, Reason, ReviewOutcome, Telemetry};
use portcullis_identity::login::Method;
use prometheus::core::Collector;
use prometheus::{IntCounter, IntCounterVec, Opts, Registry};
use std::io::Write;

pub(crate) struct ReplicaTelemetry {
    pub registry: Registry,
    chat: Outbox,
    decisions: IntCounterVec,
    audit_failures: IntCounter,
    passwords: IntCounter,
    passwords_by_method: [PasswordCounters; 2],
    accepted_reviews: IntCounter,
    refused_reviews: IntCounter,
    failed_reviews: IntCounter,
}

/// These have OpenShift's names.
struct PasswordCounters {
    method: Method,
    total: IntCounter,
    by_result: IntCounterVec,
}

pub(crate) fn register<C: Collector + Clone + 'static>(registry: &Registry, collector: C) -> prometheus::Result<C> {
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}

impl ReplicaTelemetry {
    /// The courier must be run, to post what the audit log leaves for the chat webhook.
    pub fn new() -> prometheus::Result<(Self, Courier)> {
        let registry = Registry::new();
        let counter = |name: &str, help: &str| register(&registry, IntCounter::new(name, help)?);
        let labelled = |name: &str, help: &str, labels: &[&str]| {
            register(&registry, IntCounterVec::new(Opts::new(name, help), labels)?)
        };
        let password_counters = |method: Method| -> prometheus::Result<_> {
            let name = format!("openshift_auth_{}_password_count", method.as_str());
            let help = format!("Passwords given by {}", method.as_str());
            let by_result = labelled(&format!("{name}_result"), &format!("{help}, by result"), &["result"])?;
            for result in ["success", "failure", "error"] {
                by_result.get_metric_with_label_values(&[result])?;
            }
            Ok(PasswordCounters { method, total: counter(&name, &help)?, by_result })
        };
        let reviews = labelled("portcullis_token_reviews_total", "Tokens judged, by result", &["result"])?;
        let decision_labels = ["event", "decision", "reason"];
        let (chat, courier) = chat::channel(&registry)?;
        let telemetry = Self {
            chat,
            decisions: labelled("portcullis_decisions_total", "Lines of the audit log", &decision_labels)?,
            audit_failures: counter("portcullis_audit_failures_total", "Audit lines that could not be written")?,
            passwords: counter("openshift_auth_password_total", "Passwords given")?,
            passwords_by_method: [password_counters(Method::Basic)?, password_counters(Method::Form)?],
            accepted_reviews: reviews.with_label_values(&["accepted"]),
            refused_reviews: reviews.with_label_values(&["refused"]),
            failed_reviews: reviews.with_label_values(&["error"]),
            registry,
        };
        Ok((telemetry, courier))
    }

    /// Each password that is given ends in exactly one `login` or `factor_asked` line.
    fn count_password(&self, line: &Line<'_>) {
        let counters = self.passwords_by_method.iter().find(|it| it.method.as_str() == line.facts.method);
        let is_second_step = line.facts.method == Method::Form.as_str() && !line.facts.factor.is_empty();
        let is_about_password = matches!(line.event, Event::Login | Event::FactorAsked) && !is_second_step;
        let Some(counters) = counters.filter(|_| is_about_password) else { return };
        let result = match line.decision {
            Decision::Allow => "success",
            Decision::Deny(
                Reason::WrongPassword | Reason::WrongCode | Reason::SpentCode | Reason::MissingCode | Reason::Throttled,
            ) => "failure",
            _ => "error",
        };
        self.passwords.inc();
        counters.total.inc();
        counters.by_result.with_label_values(&[result]).inc();
    }
}

impl Telemetry for ReplicaTelemetry {
    fn audit(&self, line: &Line<'_>) {
        let labels = [line.event.as_str(), line.decision.as_str(), line.decision.reason().unwrap_or_default()];
        self.decisions.with_label_values(&labels).inc();
        self.count_password(line);
        self.chat.offer(line);
        // The line goes out in one write, so that no other output can land in the middle of it.
        let written = serde_json::to_string(line).map(|text| std::io::stdout().write_all((text + "\n").as_bytes()));
        if !matches!(written, Ok(Ok(()))) {
            self.audit_failures.inc();
        }
    }

    fn count_review(&self, outcome: ReviewOutcome) {
        match outcome {
            ReviewOutcome::Accepted => self.accepted_reviews.inc(),
            ReviewOutcome::Refused => self.refused_reviews.inc(),
            ReviewOutcome::Error => self.failed_reviews.inc(),
        }
    }
}
