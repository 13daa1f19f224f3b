//! What each cause is called, where it lies in the dependency graph, and what it means.

use super::Cause::{self, *};
use crate::severity::Severity;
use portcullis_health::Component;

struct Description {
    id: &'static str,
    /// The unique name of the cause, since several may share an id. The rules and docs/causes.md use it.
    detail: &'static str,
    component: Component,
    /// The summary for when the cause blocks login.
    outage: &'static str,
    /// The summary for when it may not, if that is different.
    partial: Option<&'static str>,
}

impl Cause {
    pub fn id(self) -> &'static str {
        self.description().id
    }

    pub fn detail(self) -> &'static str {
        self.description().detail
    }

    pub fn component(self) -> Component {
        self.description().component
    }

    pub fn summary(self, severity: Severity) -> &'static str {
        let Description { outage, partial, .. } = self.description();
        match severity {
            Severity::Blocking | Severity::Symptom => outage,
            Severity::OneOfSeveral | Severity::Partial | Severity::Warning => partial.unwrap_or(outage),
        }
    }

    fn description(self) -> Description {
        match self {
            ClockSkew => Description {
                id: "certificate-expired",
                detail: "clock-skew",
                component: Component::ClusterCertificates,
                outage: "Clocks disagree, so certificates or tokens are not valid yet.",
                partial: Some("Clocks in the cluster disagree."),
            },
            ClusterCertificate => Description {
                id: "certificate-expired",
                detail: "cluster-certificate-expired",
                component: Component::ClusterCertificates,
                outage: "One of the cluster's own certificates has expired.",
                partial: None,
            },
            ApiDns => Description {
                id: "api-dns",
                detail: "api-dns",
                component: Component::ApiDns,
                outage: "The API's own name does not resolve.",
                partial: None,
            },
            HostedAuthority => Description {
                id: "hosted-pki",
                detail: "hosted-authority-invalid",
                component: Component::Management,
                outage: "A hosted control plane's root-ca or cluster-signer-ca is missing, damaged or expired.",
                partial: None,
            },
            HostedMismatch => Description {
                id: "hosted-pki",
                detail: "hosted-ca-mismatch",
                component: Component::Management,
                outage: "A kubeconfig and its hosted API server are on different sides of a CA rotation.",
                partial: None,
            },
            HostedKubeconfig => Description {
                id: "hosted-pki",
                detail: "hosted-kubeconfig-unusable",
                component: Component::Management,
                outage: "The kubeconfig of a hosted cluster's DNS or Ingress operator is missing, damaged or expired.",
                partial: Some("The kubeconfig of a hosted cluster's DNS or Ingress operator expires soon."),
            },
            HostedWriters => Description {
                id: "hosted-pki",
                detail: "hosted-two-writers",
                component: Component::Management,
                outage: "Two controllers want to write a hosted control plane's kubeconfig.",
                partial: None,
            },
            HostedLogin => Description {
                id: "hosted-login",
                detail: "hosted-login",
                component: Component::Management,
                outage: "Login to a hosted cluster is down.",
                partial: Some("A hosted cluster's login needs attention."),
            },
            EtcdFull => Description {
                id: "etcd",
                detail: "etcd-full",
                component: Component::Etcd,
                outage: "etcd is full, so no login can be stored.",
                partial: Some("etcd is full."),
            },
            Etcd => Description {
                id: "etcd",
                detail: "etcd",
                component: Component::Etcd,
                outage: "etcd is down, or too slow to serve the API servers.",
                partial: Some("etcd is short of a member, or slow."),
            },
            NetworkPlugin => Description {
                id: "cluster-network",
                detail: "network-plugin",
                component: Component::NodeSetup,
                outage: "The network plugin is not running, so nodes cannot become ready.",
                partial: Some("The network plugin is not running on a node."),
            },
            PendingCsrs => Description {
                id: "node-not-ready",
                detail: "pending-csrs",
                component: Component::NodeSetup,
                outage: "Nodes cannot join, because their certificate signing requests (CSRs) are pending.",
                partial: Some("Certificate signing requests (CSRs) of nodes are pending."),
            },
            ControlPlaneNode => Description {
                id: "node-not-ready",
                detail: "control-plane-node",
                component: Component::ControlPlaneNodes,
                outage: "A control-plane node is not ready.",
                partial: None,
            },
            WorkerNode => Description {
                id: "node-not-ready",
                detail: "worker-node",
                component: Component::WorkerNodes,
                outage: "No worker node is ready, so the router has nowhere to run.",
                partial: Some("A worker node is not ready."),
            },
            Network => Description {
                id: "cluster-network",
                detail: "cluster-network",
                component: Component::Network,
                outage: "Pods cannot reach each other, or the cluster's DNS.",
                partial: Some("The cluster's network or DNS is failing on some nodes."),
            },
            ApiServer => Description {
                id: "apiserver-down",
                detail: "apiserver-down",
                component: Component::ApiServers,
                outage: "kube-apiserver is down, or cannot be reached.",
                partial: Some("A kube-apiserver is down."),
            },
            AppsDomain => Description {
                id: "route-not-admitted",
                detail: "apps-domain-invalid",
                component: Component::IngressConfig,
                outage: "The apps domain is missing or is not a valid DNS name, so the OAuth Route cannot be set up.",
                partial: Some("The apps domain is not a valid DNS name."),
            },
            OperatorConfig => Description {
                id: "operator-config",
                detail: "operator-config",
                component: Component::Management,
                outage: "A setting of one of OpenShift's operators, or an OAuth client, is wrong.",
                partial: None,
            },
            Storage => Description {
                id: "portcullis-config",
                detail: "records-refused",
                component: Component::Storage,
                outage: "The cluster refuses requests that Portcullis needs in order to store or revoke tokens.",
                partial: Some("The cluster refuses some of Portcullis's requests for records."),
            },
            Portcullis => Description {
                id: "portcullis-config",
                detail: "portcullis-config",
                component: Component::Installation,
                outage: "Portcullis's own settings, keys or access rules are wrong.",
                partial: Some("Portcullis's own settings need attention."),
            },
            Router => Description {
                id: "router-unscheduled",
                detail: "router-unscheduled",
                component: Component::Router,
                outage: "No router pod is running.",
                partial: Some("Router pods are not all running."),
            },
            RouterCerts => Description {
                id: "router-certs-missing",
                detail: "router-certs-missing",
                component: Component::RouterCerts,
                outage: "The router's certificate has not been published for the apps domain, or cannot be read.",
                partial: Some("The router's certificate is missing or cannot be read."),
            },
            CertificateExpired => Description {
                id: "certificate-expired",
                detail: "certificate-expired",
                component: Component::PublicCertificate,
                outage: "The certificate of the login address has expired.",
                partial: Some("A certificate for the login address has expired."),
            },
            CertificateUntrusted => Description {
                id: "certificate-untrusted",
                detail: "certificate-untrusted",
                component: Component::PublicCertificate,
                outage: "A certificate that login needs is not trusted.",
                partial: Some("A certificate is not trusted."),
            },
            Route => Description {
                id: "route-not-admitted",
                detail: "route-not-admitted",
                component: Component::Route,
                outage: "No router has admitted the OAuth Route.",
                partial: Some("The OAuth Route is not admitted."),
            },
            Proxy => Description {
                id: "proxy",
                detail: "proxy",
                component: Component::Proxy,
                outage: "A proxy is in the way of login.",
                partial: Some("The cluster's proxy settings do not work."),
            },
            IngressDns => Description {
                id: "ingress-dns",
                detail: "ingress-dns",
                component: Component::AppsDns,
                outage: "The login address does not resolve.",
                partial: Some("A name in the apps domain does not resolve."),
            },
            OAuthApiServer => Description {
                id: "oauth-apiserver-down",
                detail: "oauth-apiserver-down",
                component: Component::OAuthApiServer,
                outage: "The API that stores users and tokens does not answer.",
                partial: Some("The OAuth API server is short of a pod."),
            },
            OAuthPods => Description {
                id: "oauth-pods-down",
                detail: "oauth-pods-down",
                component: Component::Replicas,
                outage: "No OAuth server is running.",
                partial: Some("An OAuth server is down."),
            },
            IngressUnreachable => Description {
                id: "ingress-unreachable",
                detail: "ingress-unreachable",
                component: Component::Issuer,
                outage: "Connections to the login address do not get through.",
                partial: Some("Connections to the apps domain fail."),
            },
            WellKnown => Description {
                id: "apiserver-well-known",
                detail: "apiserver-well-known",
                component: Component::WellKnown,
                outage: "Not every kube-apiserver serves the OAuth well-known document.",
                partial: Some("A kube-apiserver does not serve the current well-known document."),
            },
            Webhook => Description {
                id: "apiserver-webhook",
                detail: "apiserver-webhook",
                component: Component::Webhooks,
                outage: "A kube-apiserver cannot check tokens through its webhook.",
                partial: Some("A kube-apiserver lacks a webhook for tokens."),
            },
            IdentityMapping => Description {
                id: "identity-mapping",
                detail: "identity-mapping",
                component: Component::Providers,
                outage: "The provider accepts a person, but their Identity cannot be mapped to a User.",
                partial: None,
            },
            ClusterLink => Description {
                id: "cluster-link",
                detail: "cluster-link",
                component: Component::Providers,
                outage: "This member has lost its hub, so the hub's people cannot log in.",
                partial: Some("A link between a hub and a member is down."),
            },
            IdentityProvider => Description {
                id: "identity-provider-config",
                detail: "identity-provider-config",
                component: Component::Providers,
                outage: "An identity provider is misconfigured, or cannot be reached.",
                partial: Some("An identity provider's settings need attention."),
            },
            ApiServerOidc => Description {
                id: "apiserver-oidc",
                detail: "apiserver-oidc",
                component: Component::Webhooks,
                outage: "kube-apiserver does not accept the tokens of an OpenID provider.",
                partial: None,
            },
            ReasonNotShown => Description {
                id: "portcullis-config",
                detail: "reason-not-shown",
                component: Component::Management,
                outage: "Portcullis's operator reports a fault, and a table leaves out its reason.",
                partial: None,
            },
            Operator => Description {
                id: "operator-down",
                detail: "operator-down",
                component: Component::Management,
                outage: "The operator is not running or cannot write, so status is stale and settings are stuck.",
                partial: None,
            },
            Console => Description {
                id: "console",
                detail: "console",
                component: Component::Console,
                outage: "The web console is down.",
                partial: None,
            },
        }
    }
}
