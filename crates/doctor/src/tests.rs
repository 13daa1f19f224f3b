//! Every input here was written for these tests, in the forms that OpenShift prints.

mod dumps;
mod fuzzing;
mod limits;
mod manual;
mod messages;
mod notes;
mod order;
mod own_logs;
mod pastes;
mod portcullis;
mod reasoning;
mod remedies;
mod rules;
mod staleness;
mod unrecognised;

use crate::cause::Cause;
use crate::{Evidence, Report, read_stream};

fn report(input: impl AsRef<[u8]>) -> Report {
    let mut evidence = Evidence::default();
    read_stream("paste", input.as_ref(), &mut evidence, &drop).unwrap();
    evidence.diagnose()
}

/// Reads each text as a file of its own.
fn report_on_files(files: &[impl AsRef<str>]) -> Report {
    let mut evidence = Evidence::default();
    for (number, text) in files.iter().enumerate() {
        read_stream(&format!("file-{number}"), text.as_ref().as_bytes(), &mut evidence, &drop).unwrap();
    }
    evidence.diagnose()
}

/// Returns the first cause's steps, one to a line.
fn steps(report: &Report) -> Vec<String> {
    report.causes[0].next.iter().map(ToString::to_string).collect()
}

/// Returns the `detail` of each cause, or the verdict if there is no cause.
fn conclusion(report: &Report) -> String {
    let causes: Vec<&str> = report.causes.iter().map(|cause| cause.detail).collect();
    if causes.is_empty() { format!("{:?}", report.verdict).to_lowercase() } else { causes.join(" ") }
}

fn conclusion_from(input: impl AsRef<[u8]>) -> String {
    conclusion(&report(input))
}

/// Returns a ClusterOperator in YAML. The message is that of its Degraded condition.
fn cluster_operator(name: &str, [available, degraded]: [&str; 2], message: &str) -> String {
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

/// Encodes text as Windows PowerShell saves it.
fn utf_16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

const NO_DNS: &str = r#"OAuthServerRouteEndpointAccessibleControllerDegraded: Get "https://oauth-openshift.apps.c.example/healthz": dial tcp: lookup oauth-openshift.apps.c.example on 172.30.0.10:53: no such host"#;
const GREEN_ROW: &str = "authentication 4.30.1 True False False 3d\n";
const NO_SUBSETS: &str = "IngressStateEndpointsDegraded: No subsets found for the endpoints of oauth-server";
const NO_CERTS: &str = r#"RouterCertsDegraded: secret "v4-0-config-system-router-certs" not found"#;
// The statuses of Available and Degraded.
const DOWN: [&str; 2] = ["False", "True"];
const HEALTHY: [&str; 2] = ["True", "False"];
