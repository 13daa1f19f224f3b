//! What each cause is called, where it lies, and what to do about it. docs/causes.md lists the same.

use super::Cause::{self, *};
use crate::evidence::Weight;
use portcullis_health::Component;

struct Description {
    id: &'static str,
    name: &'static str,
    component: Component,
    /// When it blocks login, and when it may not.
    summary: [&'static str; 2],
    next: &'static [&'static str],
}

const ISSUER_HOST: &str = "HOST=$(oc -n openshift-authentication get route oauth-openshift -o jsonpath='{.spec.host}')";
const SHOW_CERTIFICATE: &str = "openssl s_client -connect $HOST:443 -servername $HOST -showcerts </dev/null | openssl x509 -noout -issuer -dates -ext subjectAltName";
const HOSTED_STATUS: &str = "oc -n NAMESPACE get hostedcontrolplane -o yaml    # its conditions, and whether it has the annotation disable-pki-reconciliation";
const ISSUE_KUBECONFIGS: &str = "portcullis hosted kubeconfigs -n NAMESPACE    # if the provider owns the PKI";
const APPROVE: &str =
    "oc adm certificate approve NAME    # for each Pending request from a node of yours, and again for its second";

impl Cause {
    fn description(self) -> Description {
        let (id, name, component, summary, next): (_, _, _, _, &[_]) = match self {
            ClockSkew => (
                "certificate-expired",
                "clock-skew",
                Component::ClusterCertificates,
                ["Clocks disagree, so certificates are not valid yet.", "Clocks in the cluster disagree."],
                &[
                    "oc debug node/NODE -- chroot /host chronyc tracking    # on each node",
                    "date -u    # here, and on the hypervisor",
                ],
            ),
            ClusterCertificate => (
                "certificate-expired",
                "cluster-certificate-expired",
                Component::ClusterCertificates,
                [
                    "One of the cluster's own certificates has expired, as happens after a long shutdown.",
                    "One of the cluster's own certificates has expired.",
                ],
                &["oc get csr", APPROVE, "date -u    # an expired certificate can also be a wrong clock"],
            ),
            HostedAuthority => (
                "hosted-pki",
                "hosted-authority-invalid",
                Component::Management,
                ["A hosted control plane's root-ca or cluster-signer-ca is missing, damaged or expired."; 2],
                &[
                    "oc -n NAMESPACE describe secret root-ca cluster-signer-ca    # restore it: a new one locks out every node",
                ],
            ),
            HostedMismatch => (
                "hosted-pki",
                "hosted-ca-mismatch",
                Component::Management,
                ["A kubeconfig and its hosted API server are on different sides of a CA rotation."; 2],
                &[
                    HOSTED_STATUS,
                    "portcullis hosted kubeconfigs -n NAMESPACE    # then restart the pods that mount them",
                    "portcullis hosted rotate-ca -n NAMESPACE --dry-run    # the safe order, for next time",
                ],
            ),
            HostedKubeconfig => (
                "hosted-pki",
                "hosted-kubeconfig-unusable",
                Component::Management,
                [
                    "The kubeconfig of a hosted cluster's DNS or Ingress operator is missing, damaged or expired.",
                    "The kubeconfig of a hosted cluster's DNS or Ingress operator expires soon.",
                ],
                &[HOSTED_STATUS, ISSUE_KUBECONFIGS],
            ),
            HostedWriters => (
                "hosted-pki",
                "hosted-two-writers",
                Component::Management,
                ["Two controllers want to write a hosted control plane's kubeconfig."; 2],
                &["oc -n NAMESPACE get secret NAME --show-managed-fields -o jsonpath='{.metadata}'", HOSTED_STATUS],
            ),
            HostedLogin => (
                "hosted-login",
                "hosted-login",
                Component::Management,
                ["Login to a hosted cluster is down.", "A hosted cluster's login needs attention."],
                &[HOSTED_STATUS, "oc -n NAMESPACE logs deployment/portcullis --tail=50"],
            ),
            EtcdFull => (
                "etcd",
                "etcd-full",
                Component::Etcd,
                ["etcd is full, so no login can be stored.", "etcd is full."],
                &[
                    "etcdctl endpoint status --cluster -w table    # each member's size, and its revision",
                    "etcdctl compact REVISION && etcdctl defrag --cluster    # or raise --quota-backend-bytes",
                    "etcdctl alarm disarm",
                ],
            ),
            Etcd => (
                "etcd",
                "etcd",
                Component::Etcd,
                ["etcd is down, or too slow to serve the API servers.", "etcd is short of a member, or slow."],
                &[
                    "oc -n openshift-etcd get pods -l app=etcd -o wide",
                    "oc -n openshift-etcd rsh -c etcdctl etcd-NODE etcdctl endpoint status --cluster -w table",
                    "oc debug node/NODE -- chroot /host iostat -x 5 3    # etcd needs writes synced within 10 ms",
                ],
            ),
            NetworkPlugin => (
                "cluster-network",
                "network-plugin",
                Component::NodeSetup,
                [
                    "The network plugin is not running, so nodes cannot become ready.",
                    "The network plugin is not running on a node.",
                ],
                &[
                    "oc describe clusteroperator network",
                    "oc get pods -A -o wide | grep -E 'ovn|sdn|multus' | grep -v Running",
                ],
            ),
            PendingCsrs => (
                "node-not-ready",
                "pending-csrs",
                Component::NodeSetup,
                [
                    "Nodes cannot join, because their certificate signing requests (CSRs) are pending.",
                    "Certificate signing requests (CSRs) of nodes are pending.",
                ],
                &["oc get csr | grep Pending", APPROVE],
            ),
            ControlPlaneNode => (
                "node-not-ready",
                "control-plane-node",
                Component::ControlPlaneNodes,
                ["A control-plane node is not ready.", "A control-plane node is not ready."],
                &[
                    "oc get nodes -o wide",
                    "oc describe node NODE",
                    "ssh core@NODE journalctl -b -u kubelet -u crio | tail -100",
                ],
            ),
            WorkerNode => (
                "node-not-ready",
                "worker-node",
                Component::WorkerNodes,
                ["No worker node is ready, so the router has nowhere to run.", "A worker node is not ready."],
                &[
                    "oc get nodes -o wide",
                    "oc describe node NODE",
                    "oc get csr | grep Pending",
                    "oc -n openshift-machine-api get machines",
                ],
            ),
            Network => (
                "cluster-network",
                "cluster-network",
                Component::Network,
                [
                    "Pods cannot reach each other, or the cluster's DNS.",
                    "The cluster's network or DNS is failing on some nodes.",
                ],
                &[
                    "oc get clusteroperators network dns",
                    "oc get pods -A -o wide | grep -E 'ovn|sdn|multus|dns' | grep -v Running",
                    "oc -n openshift-network-diagnostics get podnetworkconnectivitychecks    # UDP 6081 or 4789 must pass between nodes",
                ],
            ),
            ApiServer => (
                "apiserver-down",
                "apiserver-down",
                Component::ApiServers,
                ["kube-apiserver is down, or cannot be reached.", "A kube-apiserver is down."],
                &[
                    "oc get --raw '/readyz?verbose'",
                    "oc -n openshift-kube-apiserver get pods -o wide",
                    "ssh core@NODE sudo crictl ps -a --name kube-apiserver",
                ],
            ),
            AppsDomain => (
                "route-not-admitted",
                "apps-domain-invalid",
                Component::IngressConfig,
                [
                    "The apps domain is missing or is not a valid DNS name, so the OAuth Route cannot be set up.",
                    "The apps domain is not a valid DNS name.",
                ],
                &[
                    "oc get ingresses.config cluster -o jsonpath='{.spec.domain}'    # it cannot be changed; its last label must be letters only",
                    "oc edit ingresses.config cluster    # give oauth-openshift a valid host under spec.componentRoutes, or reinstall",
                ],
            ),
            Storage => (
                "portcullis-config",
                "records-refused",
                Component::Storage,
                [
                    "The cluster refuses requests that Portcullis needs in order to store or revoke tokens.",
                    "The cluster refuses some of Portcullis's requests for records.",
                ],
                &[
                    "kubectl get validatingadmissionpolicybindings,validatingwebhookconfigurations,mutatingwebhookconfigurations    # exempt records.store.portcullis.dev",
                    "kubectl auth can-i --list --as=system:serviceaccount:openshift-authentication:portcullis    # portcullis install restores its rights",
                ],
            ),
            Portcullis => (
                "portcullis-config",
                "portcullis-config",
                Component::Installation,
                [
                    "Portcullis's own settings, keys or access rules are wrong.",
                    "Portcullis's own settings need attention.",
                ],
                &["kubectl get authentications.operator cluster -o yaml", "kubectl get portcullis cluster -o yaml"],
            ),
            Router => (
                "router-unscheduled",
                "router-unscheduled",
                Component::Router,
                ["No router pod is running.", "Router pods are not all running."],
                &[
                    "oc -n openshift-ingress get pods -o wide",
                    "oc -n openshift-ingress describe pods | grep -A5 Events",
                    "oc get nodes -l node-role.kubernetes.io/worker",
                    "oc get csr | grep Pending",
                ],
            ),
            RouterCerts => (
                "router-certs-missing",
                "router-certs-missing",
                Component::RouterCerts,
                [
                    "The router's certificate has not been published for the apps domain, or cannot be read.",
                    "The router's certificate is missing or cannot be read.",
                ],
                &[
                    "oc -n openshift-config-managed describe secret router-certs    # its key must be the apps domain",
                    "oc describe clusteroperator ingress",
                    "oc -n openshift-ingress-operator get ingresscontroller default -o jsonpath='{.status.domain} {.spec.defaultCertificate}'",
                ],
            ),
            CertificateExpired => (
                "certificate-expired",
                "certificate-expired",
                Component::PublicCertificate,
                [
                    "The certificate of the login address has expired.",
                    "A certificate for the login address has expired.",
                ],
                &[
                    ISSUER_HOST,
                    SHOW_CERTIFICATE,
                    "oc -n openshift-ingress get secrets    # renew the one that the IngressController names, or delete router-certs-default",
                ],
            ),
            CertificateUntrusted => (
                "certificate-untrusted",
                "certificate-untrusted",
                Component::PublicCertificate,
                [
                    "The certificate of the login address is not trusted: its chain is incomplete, its CA unknown, or its name wrong.",
                    "A certificate for the login address is not trusted.",
                ],
                &[
                    ISSUER_HOST,
                    SHOW_CERTIFICATE,
                    "oc get proxy cluster -o jsonpath='{.spec.trustedCA.name}'    # that ConfigMap must hold the CA, and the Secret each intermediate",
                ],
            ),
            Route => (
                "route-not-admitted",
                "route-not-admitted",
                Component::Route,
                ["No router has admitted the OAuth Route.", "The OAuth Route is not admitted."],
                &[
                    "oc -n openshift-authentication get route oauth-openshift -o jsonpath='{.status.ingress}'",
                    "oc -n openshift-ingress get pods -o wide",
                    "oc get nodes",
                ],
            ),
            Proxy => (
                "proxy",
                "proxy",
                Component::Proxy,
                [
                    "The cluster's proxy is in the way of the login address.",
                    "The cluster's proxy settings do not work for the login address.",
                ],
                &[
                    "oc get proxy cluster -o yaml",
                    "oc edit proxy cluster    # add the apps domain to spec.noProxy, or the proxy's CA to spec.trustedCA",
                ],
            ),
            IngressDns => (
                "ingress-dns",
                "ingress-dns",
                Component::AppsDns,
                [
                    "The login address does not resolve: DNS lacks the wildcard record for the apps domain.",
                    "A name in the apps domain does not resolve.",
                ],
                &[
                    ISSUER_HOST,
                    "dig +short $HOST    # *.apps must lead to the routers' load balancer",
                    "oc debug node/NODE -- chroot /host getent hosts $HOST",
                ],
            ),
            OAuthApiServer => (
                "oauth-apiserver-down",
                "oauth-apiserver-down",
                Component::OAuthApiServer,
                ["The API that stores users and tokens does not answer.", "The OAuth API server is short of a pod."],
                &[
                    "oc get apiservices v1.oauth.openshift.io v1.user.openshift.io",
                    "oc -n openshift-oauth-apiserver get pods -o wide",
                    "oc -n openshift-oauth-apiserver logs deployment/apiserver --tail=50",
                ],
            ),
            OAuthPods => (
                "oauth-pods-down",
                "oauth-pods-down",
                Component::Replicas,
                ["No OAuth server is running.", "An OAuth server is down."],
                &[
                    "oc -n openshift-authentication get pods -o wide",
                    "oc -n openshift-authentication get events --sort-by=.lastTimestamp",
                    "oc -n openshift-authentication-operator logs deployment/authentication-operator --tail=50",
                ],
            ),
            IngressUnreachable => (
                "ingress-unreachable",
                "ingress-unreachable",
                Component::Issuer,
                [
                    "Connections to the login address do not get through: look at the load balancer, firewalls and the router.",
                    "Connections to the apps domain fail.",
                ],
                &[
                    ISSUER_HOST,
                    "curl -kv https://$HOST/healthz",
                    "oc -n openshift-ingress get pods,services -o wide    # the balancer must pass TCP 443 to these nodes",
                ],
            ),
            WellKnown => (
                "apiserver-well-known",
                "apiserver-well-known",
                Component::WellKnown,
                [
                    "Not every kube-apiserver serves the OAuth well-known document.",
                    "A kube-apiserver does not serve the current well-known document.",
                ],
                &[
                    "oc get kubeapiserver cluster -o jsonpath='{.status.nodeStatuses}'",
                    "oc get nodes -l node-role.kubernetes.io/master",
                    "oc describe clusteroperator kube-apiserver",
                ],
            ),
            Webhook => (
                "apiserver-webhook",
                "apiserver-webhook",
                Component::Webhooks,
                [
                    "A kube-apiserver does not ask Portcullis about tokens.",
                    "A kube-apiserver lacks one of Portcullis's webhooks.",
                ],
                &[
                    "portcullis install --dry-run >/dev/null    # prints the files and flags that each kube-apiserver needs",
                    "portcullis wait",
                ],
            ),
            IdentityProvider => (
                "identity-provider-config",
                "identity-provider-config",
                Component::Providers,
                [
                    "An identity provider is misconfigured, or cannot be reached.",
                    "An identity provider's settings need attention.",
                ],
                &[
                    "oc get oauth cluster -o yaml",
                    "oc -n openshift-config get secrets,configmaps    # each that a provider names must exist, with the right key",
                ],
            ),
            Operator => (
                "operator-down",
                "operator-down",
                Component::Management,
                [
                    "Portcullis's operator is not running.",
                    "Portcullis's operator is not running or cannot write, so status is stale and configuration does not change.",
                ],
                &["kubectl -n openshift-authentication-operator get pods"],
            ),
            Console => (
                "console",
                "console",
                Component::Console,
                ["The web console is down.", "The web console is down."],
                &["oc -n openshift-console logs deployment/console --tail=20"],
            ),
        };
        Description { id, name, component, summary, next }
    }

    pub fn id(self) -> &'static str {
        self.description().id
    }

    pub fn name(self) -> &'static str {
        self.description().name
    }

    pub fn component(self) -> Component {
        self.description().component
    }

    pub fn summary(self, weight: Weight) -> &'static str {
        let [blocking, partial] = self.description().summary;
        if matches!(weight, Weight::Blocking | Weight::Symptom) { blocking } else { partial }
    }

    pub fn next(self, is_portcullis: bool, is_rolling: bool) -> Vec<String> {
        let patience =
            is_rolling.then_some("oc wait clusteroperator/authentication --for=condition=Available --timeout=30m");
        let ours: &[&str] = match self {
            _ if !is_portcullis => &[],
            ApiServer | Etcd => &[
                "kubectl get --raw '/readyz?verbose'",
                "kubectl get portcullis cluster -o jsonpath='{.status.expectedAPIServers}'",
            ],
            OAuthPods => &[
                "kubectl -n openshift-authentication get pods -o wide",
                "kubectl -n openshift-authentication logs deployment/portcullis --tail=50",
            ],
            IngressUnreachable | IngressDns | CertificateExpired | CertificateUntrusted => &[
                "curl -v \"$(kubectl get portcullis cluster -o jsonpath='{.status.issuer}')/readyz\"",
                "kubectl -n openshift-authentication get services,ingresses,endpointslices",
            ],
            _ => &[],
        };
        let steps = if ours.is_empty() { self.description().next } else { ours };
        patience.into_iter().chain(steps.iter().copied()).map(str::to_owned).collect()
    }
}
