//! What the input shows about the cluster itself. It decides which steps of a remedy apply.

use crate::pattern::{compile, groups, pattern};
use crate::values::Values;
use regex::Regex;
use serde::Deserialize;
use std::collections::BTreeSet;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Feature {
    /// OpenShift Local, which runs in a virtual machine on a laptop.
    Crc,
    Dex,
    /// The control plane runs in a management cluster.
    Hosted,
    /// The input has the installer's output, so the cluster may never have worked.
    Installing,
    Openshift,
    Openshift3,
    /// The cluster runs Portcullis, and not OpenShift's own login stack.
    Portcullis,
    /// The input has a line of Portcullis's own log. See [`Platform::suits`].
    PortcullisLog,
    SingleNode,
}

const MAX_PROVIDERS: usize = 100;

/// A line that matches one of these shows that the cluster has the feature.
const FEATURE_PATTERNS: [(Feature, &str); 8] = [
    (Feature::Crc, r"\bcrc\.testing\b|\bcrc (start|status|setup)\b|/\.crc/|Operators? \S+ (is|are) not yet available"),
    (
        Feature::Dex,
        r#"logs .*\bdex\b|initial (anonymous )?bind|[Ff]ailed to (open connector|login user|authenticate[:"])|Login error: |failed to connect: LDAP|connector_id|ldap: (entry|search with|filter returned|no results)"#,
    ),
    (
        Feature::Hosted,
        r#"\b(get|describe) (hostedcluster|hostedcontrolplane|hcp?\b)|[Kk]ind"?: +"?Hosted(Cluster|ControlPlane)|controlPlaneTopology"?: "?External|The hosted control plane is|failed to initialize identity providers"#,
    ),
    (
        Feature::Installing,
        r"Cluster operator \S+ \S+ is (True|False|Unknown) with|failed to initialize the cluster|Bootstrap failed to complete|[Ww]aiting for Kubernetes API|openshift-install ",
    ),
    (
        Feature::Openshift,
        r"openshift|\bokd\b|\boc (login|get|logs)\b|errorpage\.go|The token provided is|Login failed \(|ExternalOIDC",
    ),
    (Feature::Openshift3, r"\b(origin|atomic-openshift)-master|:8443 \(openshift\)|master-config\.yaml"),
    (Feature::PortcullisLog, r"[0-9]Z +(ERROR|WARN|INFO|DEBUG) portcullis[a-z0-9_:]*: "),
    (Feature::SingleNode, r#"controlPlaneTopology"?: "?SingleReplica"#),
];

static COMPILED_FEATURE_PATTERNS: LazyLock<Vec<(Feature, Regex)>> =
    LazyLock::new(|| FEATURE_PATTERNS.iter().map(|&(feature, source)| (feature, compile(source))).collect());

#[derive(Clone, Debug, Default)]
pub(crate) struct Platform {
    features: BTreeSet<Feature>,
    /// The minor version of OpenShift 4. During an upgrade this is the newer one.
    minor_version: Option<u8>,
    /// Up to two nodes, which is enough to tell whether there is only one. Each has its name, and whether it is both
    /// a control-plane node and a worker.
    nodes: BTreeSet<(String, bool)>,
    hosts: Values,
    /// The name of each identity provider, and of its Secret.
    providers: BTreeSet<(String, String)>,
}

impl Platform {
    pub fn add(&mut self, feature: Feature) {
        self.features.insert(feature);
    }

    pub fn has(&self, feature: Feature) -> bool {
        let is_lone_node = self.nodes.len() == 1 && self.nodes.iter().all(|(_, has_both_roles)| *has_both_roles);
        let is_implied = feature == Feature::SingleNode && (is_lone_node || self.features.contains(&Feature::Crc));
        self.features.contains(&feature) || is_implied
    }

    /// Whether the steps for a cluster with this feature apply. Portcullis's log is enough to choose its steps. But the
    /// log may be old, so it never decides which operator's status is believed.
    pub fn suits(&self, feature: Feature) -> bool {
        self.has(feature) || (feature == Feature::Portcullis && self.has(Feature::PortcullisLog))
    }

    pub fn minor_version(&self) -> Option<u8> {
        self.minor_version
    }

    pub fn add_version(&mut self, version: &str) {
        if let Some([minor]) = groups(pattern!(r"^v?4\.([0-9]{1,2})\."), version) {
            self.minor_version = self.minor_version.max(minor.parse().ok());
            self.add(Feature::Openshift);
        }
    }

    pub fn add_node(&mut self, name: &str, has_both_roles: bool) {
        self.nodes.insert((name.to_owned(), has_both_roles));
        if self.nodes.len() > 2 {
            self.nodes.pop_last();
        }
    }

    pub fn add_provider(&mut self, name: &str, secret: &str) {
        self.providers.insert((name.to_owned(), secret.to_owned()));
        if self.providers.len() > MAX_PROVIDERS {
            self.providers.pop_last();
        }
    }

    /// Notes the features and the cluster's own host names that a line mentions.
    pub fn observe(&mut self, line: &str) {
        for (feature, regex) in COMPILED_FEATURE_PATTERNS.iter() {
            if !self.features.contains(feature) && regex.is_match(line) {
                self.features.insert(*feature);
            }
        }
        if let Some([version]) =
            groups(pattern!(r"(?:Server Version:|openshift-install|OpenShift version:) +(\S+)"), line)
        {
            self.add_version(version);
        }
        let route = pattern!(r"\b(?:oauth-openshift|console-openshift-console)\.([a-z0-9-]+(?:\.[a-z0-9-]+)+)");
        // These are the names of Services, and not of Routes.
        let apps_domain = groups(route, line).filter(|[domain]| !domain.starts_with("openshift-"));
        if let Some([domain]) = apps_domain {
            self.add_host("apps_domain", domain);
        }
        if let Some([host, port]) = groups(pattern!(r"\b(api\.[a-z0-9.-]+):([0-9]{3,5})\b"), line) {
            self.add_host("api_host", host);
            self.add_host("api_port", port);
        }
    }

    /// `name` is `login_host`, `apps_domain`, `api_host` or `api_port`.
    pub fn add_host(&mut self, name: &'static str, value: &str) {
        if self.hosts.get(name) != Some(value) {
            self.hosts.merge(Values::named([(name, value)]));
        }
    }

    /// Completes the values of one message with those of the whole cluster.
    pub fn complete(&self, values: &Values) -> Values {
        // A hosted cluster's Secrets for providers are beside its HostedCluster, whose namespace the input does not show.
        let config_namespace = if self.has(Feature::Hosted) { "CLUSTERS_NAMESPACE" } else { "openshift-config" };
        let mut more = vec![("api_port", "6443"), ("config_namespace", config_namespace)];
        // Unless a Route says otherwise, login has OpenShift's usual host.
        let usual_host = self.hosts.get("apps_domain").map(|domain| format!("oauth-openshift.{domain}"));
        more.extend(usual_host.as_deref().map(|host| ("login_host", host)));
        let is_meant = |(name, _): &&(String, String)| match values.get("provider") {
            Some(named) => name == named,
            None => self.providers.len() == 1,
        };
        if let Some((name, secret)) = self.providers.iter().find(is_meant) {
            more.extend([("provider", name.as_str()), ("provider_secret", secret.as_str())]);
        }
        values.clone().or(&self.hosts).or(&Values::named(more))
    }
}
