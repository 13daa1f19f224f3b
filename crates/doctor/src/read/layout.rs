//! Which files of a must-gather, an inspection or an Insights archive concern login, by their paths alone.

use crate::evidence::Party;
use crate::pattern;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    /// With the kind that its objects have if they do not say.
    Objects(&'static str),
    Log(Party),
    /// Part of a dump, and of no use here.
    Skipped,
    /// Not where a dump has anything.
    Loose,
}

const KINDS: [(&str, &str); 16] = [
    ("config.openshift.io/clusteroperators", "ClusterOperator"),
    ("config.openshift.io/ingresses", "Ingress"),
    ("operator.openshift.io/authentications", "Authentication"),
    ("operator.openshift.io/kubeapiservers", "KubeAPIServer"),
    ("operator.openshift.io/ingresscontrollers", "IngressController"),
    ("portcullis.dev/portcullises", "Portcullis"),
    ("apiregistration.k8s.io/apiservices", "APIService"),
    ("certificates.k8s.io/certificatesigningrequests", "CertificateSigningRequest"),
    ("route.openshift.io/routes", "Route"),
    ("events.k8s.io/events", "Event"),
    ("core/events", "Event"),
    ("core/nodes", "Node"),
    ("core/pods", "Pod"),
    ("clusteroperator", "ClusterOperator"),
    ("node", "Node"),
    ("certificatesigningrequests", "CertificateSigningRequest"),
];

pub(super) fn role(path: &str) -> Role {
    let part = |found: &regex::Captures<'_>, group| found.get(group).map_or("", |part| part.as_str()).to_owned();
    let objects = |place: &str| {
        let is_at = |folder: &str| {
            place.strip_prefix(folder).is_some_and(|rest| pattern!(r"^(/[^/]+)?\.(ya?ml|json)(\.gz)?$").is_match(rest))
        };
        KINDS.iter().find(|(folder, _)| is_at(folder)).map_or(Role::Skipped, |(_, kind)| Role::Objects(kind))
    };
    if let Some(found) = pattern!(r"(?:^|/)(?:namespaces|config/pod)/([^/]+)/(.+)$").captures(path) {
        let (party, rest) = (Party::of_namespace(&part(&found, 1)), part(&found, 2));
        return match party {
            Party::Bystander | Party::OpenShiftApiServer => Role::Skipped,
            // Only the present log of each container counts; the last one's end is in its pod's status.
            Party::Authentication
            | Party::OAuthServer
            | Party::Console
            | Party::Ingress
            | Party::Etcd
            | Party::Machines
                if pattern!(r"[/_]current(\.insecure)?\.log(\.gz)?$").is_match(&rest) =>
            {
                Role::Log(party)
            }
            _ if pattern!(r"^(pods/[^/]+/[^/]+\.yaml|[^/]+\.json)$").is_match(&rest) => Role::Objects("Pod"),
            _ => objects(&rest),
        };
    }
    if let Some(found) = pattern!(r"(?:^|/)(?:cluster-scoped-resources/(.+)|config/(.+\.json))$").captures(path) {
        return match part(&found, 2).as_str() {
            "ingress.json" => Role::Objects("Ingress"),
            insights => objects(&(part(&found, 1) + insights)),
        };
    }
    if let Some(found) = pattern!(r"(?:^|/)events/([^/]+)\.json$").captures(path) {
        return if Party::of_namespace(&part(&found, 1)) == Party::Bystander {
            Role::Skipped
        } else {
            Role::Objects("Event")
        };
    }
    let others = pattern!(
        r"(^|/)(host_service_logs|audit_logs|etcd_info|monitoring|network_logs|static-pods|insights-data|insights-operator|pod_network_connectivity_check|aggregated|conditional|__MACOSX|\.git)/|(^|/)(timestamp|event-filter\.html|\._[^/]*|\.DS_Store)$"
    );
    if others.is_match(path) { Role::Skipped } else { Role::Loose }
}
