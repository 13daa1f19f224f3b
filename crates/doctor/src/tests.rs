//! Every input here was written for these tests, in the forms that OpenShift prints.

mod containers;
mod families;
mod forms;
mod fuzzing;
mod reasoning;

use crate::{Evidence, Report, read_stream};

fn report(input: impl AsRef<[u8]>) -> Report {
    let mut evidence = Evidence::default();
    read_stream("paste", input.as_ref(), &mut evidence, &drop).unwrap();
    evidence.diagnose()
}

/// The causes' names, or else the verdict.
fn names(report: &Report) -> String {
    let causes: Vec<&str> = report.causes.iter().map(|cause| cause.detail).collect();
    if causes.is_empty() { format!("{:?}", report.verdict).to_lowercase() } else { causes.join(" ") }
}

fn answer(input: impl AsRef<[u8]>) -> String {
    names(&report(input))
}

/// A ClusterOperator in YAML, with each message under its condition.
fn operator(name: &str, [available, degraded]: [&str; 2], message: &str) -> String {
    let condition = |kind: &str, status: &str, message: &str| {
        format!(
            "  - lastTransitionTime: \"2031-05-06T10:00:00Z\"\n    message: {}\n    status: \"{status}\"\n    type: {kind}\n",
            serde_json::json!(message)
        )
    };
    format!(
        "apiVersion: config.openshift.io/v1\nkind: ClusterOperator\nmetadata:\n  name: {name}\nstatus:\n  conditions:\n{}{}",
        condition("Degraded", degraded, message),
        condition("Available", available, "")
    )
}

const NO_DNS: &str = r#"OAuthServerRouteEndpointAccessibleControllerDegraded: Get "https://oauth-openshift.apps.c.example/healthz": dial tcp: lookup oauth-openshift.apps.c.example on 172.30.0.10:53: no such host"#;
const NO_SUBSETS: &str = "IngressStateEndpointsDegraded: No subsets found for the endpoints of oauth-server";
const NO_CERTS: &str = r#"RouterCertsDegraded: secret "v4-0-config-system-router-certs" not found"#;
const DOWN: [&str; 2] = ["False", "True"];
const WELL: [&str; 2] = ["True", "False"];
