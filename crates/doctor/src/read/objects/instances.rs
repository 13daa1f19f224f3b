//! What the failure of a node or a pod is a sign of. A cluster has several of each sort, and login needs only some.

use crate::cause::Cause;
use crate::evidence::Evidence;
use crate::reporter::Reporter;
use crate::severity::Severity;
use crate::source::Source;

/// A node or a pod that login depends on.
pub(crate) struct Instance {
    /// The cause that its failure is a sign of.
    pub(super) cause: Cause,
    pub(super) reporter: Reporter,
}

impl Instance {
    pub(super) const CONTROL_PLANE_NODE: Self = Self { cause: Cause::ControlPlaneNode, reporter: Reporter::Nodes };
    pub(super) const WORKER_NODE: Self = Self { cause: Cause::WorkerNode, reporter: Reporter::Nodes };

    /// Returns `None` for a pod that login does not depend on. `namespace` is the reporter for the pod's namespace.
    pub fn of_pod(name: &str, namespace: Reporter) -> Option<Self> {
        let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        let (cause, reporter) = if starts_with_any(&["authentication-operator-", "portcullis-operator-"]) {
            (Cause::Operator, Reporter::Nodes)
        } else if name.contains("-operator-") || name.contains("guard") {
            return None;
        } else if name.starts_with("router-default-") {
            (Cause::Router, Reporter::Ingress)
        } else if starts_with_any(&["oauth-openshift-", "portcullis-"]) {
            (Cause::OAuthPods, Reporter::OAuthServer)
        } else if name.starts_with("apiserver-") && namespace == Reporter::Authentication {
            (Cause::OAuthApiServer, Reporter::OAuthServer)
        } else if name.starts_with("kube-apiserver-") {
            (Cause::ApiServer, Reporter::KubeApiServer)
        } else if name.starts_with("etcd-") {
            (Cause::Etcd, Reporter::Etcd)
        } else if starts_with_any(&["ovnkube-node-", "sdn-", "dns-default-"]) {
            (Cause::Network, Reporter::Network)
        } else {
            return None;
        };
        Some(Self { cause, reporter })
    }

    /// `fault` is the text to quote, or `None` if the instance is healthy.
    pub fn record(&self, name: &str, fault: Option<&str>, source: &Source, evidence: &mut Evidence) {
        if let Some(fault) = fault {
            let is_node = matches!(self.cause, Cause::ControlPlaneNode | Cause::WorkerNode);
            let value = (if is_node { "node" } else { "pod" }, name);
            // Login goes on working without its operator.
            let severity = if self.cause == Cause::Operator { Severity::Warning } else { Severity::OneOfSeveral };
            evidence.add_sign_about(self.cause, severity, &source.status_of(self.reporter), fault, &[value]);
        } else {
            evidence.has_healthy_instance.insert(self.cause);
        }
    }
}
