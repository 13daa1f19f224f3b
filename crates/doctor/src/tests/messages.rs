//! Each cause is found from one message, and vague messages are not taken for a cause.

use super::portcullis::{control_plane, our_status};
use super::{conclusion_from, report};
use crate::cause::Cause;
use strum::VariantArray;

const ROUTE: &str = r#"Get "https://oauth-openshift.apps.c.example/healthz": "#;

#[test]
fn each_cause_is_named_from_one_message() {
    let cases = [
        ("clock-skew", format!("{ROUTE}x509: certificate has expired or is not yet valid: current time 2031-01-01T00:00:00Z is before 2031-01-02T00:00:00Z")),
        ("cluster-certificate-expired", "Unable to connect to the server: x509: certificate has expired or is not yet valid".into()),
        ("hosted-authority-invalid", control_plane("PortcullisKubeconfigsValid", "AuthorityInvalid", "Secret c-a/cluster-signer-ca: the authority is unusable")),
        ("hosted-ca-mismatch", r#"failed to create operator: Get "https://kube-apiserver:2040/api?timeout=32s": tls: failed to verify certificate: x509: certificate signed by unknown authority"#.into()),
        ("hosted-ca-mismatch", r#""Unable to authenticate the request" err="x509: certificate signed by unknown authority (possibly because of \"crypto/rsa: verification error\" while trying to verify candidate authority certificate \"kube-csr-signer\")""#.into()),
        ("hosted-kubeconfig-unusable", r#"MountVolume.SetUp failed for volume "kubeconfig" : secret "dns-operator-kubeconfig" not found"#.into()),
        ("hosted-two-writers", r#"failed to reconcile: Operation cannot be fulfilled on secrets "ingress-operator-kubeconfig": the object has been modified"#.into()),
        ("hosted-login", control_plane("PortcullisLoginAvailable", "APIServerDown", "waiting for kube-apiserver: no answer in time")),
        ("identity-provider-config", our_status("False", "IdentityProviderDown", r#"identity provider "ad" is down: it answers 500"#)),
        ("etcd", "APIServicesAvailable: rpc error: code = Unavailable desc = etcdserver: no leader".into()),
        ("etcd", "EtcdMembersAvailable: 1 of 3 members are available, m1 is unhealthy, m2 is unhealthy".into()),
        ("etcd-full", "authentication False False True 5m logins cannot be stored, because etcd is full: etcdserver: mvcc: database space exceeded".into()),
        ("records-refused", our_status("False", "StorageAdmissionDenied", "logins cannot be stored, because admission control refuses them")),
        ("network-plugin", r#"The master nodes not ready: node "m0" not ready because KubeletNotReady (NetworkPluginNotReady)"#.into()),
        ("pending-csrs", "csr-x1 9m kubernetes.io/kube-apiserver-client-kubelet system:serviceaccount:mco:node-bootstrapper <none> Pending".into()),
        ("control-plane-node", "m0 NotReady control-plane,master 9d v1.31.2".into()),
        ("worker-node", "m0 Ready master 9d v1.31.2\nw0 Ready,SchedulingDisabled worker 9d v1.31.2".into()),
        ("cluster-network", format!("{ROUTE}dial tcp: lookup oauth-openshift.apps.c.example on 172.30.0.10:53: read udp 10.128.0.9:4000->172.30.0.10:53: i/o timeout")),
        ("apiserver-down", "The connection to the server api.c.example:6443 was refused - did you specify the right host or port?".into()),
        ("apps-domain-invalid", r#"Ingress "cluster" is invalid: status.componentRoutes.defaultHostname: Invalid value: "oauth-openshift.apps.lab7""#.into()),
        ("portcullis-config", our_status("False", "InstallationInvalid", "Portcullis cluster: spec.issuer must be https://HOST")),
        ("reason-not-shown", "authentication   False   True   True   5m   Portcullis cluster: spec.issuer must be https://HOST".into()),
        ("router-unscheduled", "router-default-5f-x 0/1 Pending 0 40m".into()),
        ("router-certs-missing", "RouterCertsDegraded: secret/v4-0-config-system-router-certs.spec.data[apps.c.example] -n openshift-authentication: not found".into()),
        ("certificate-expired", format!("{ROUTE}x509: certificate has expired or is not yet valid: current time 2031-01-02T00:00:00Z is after 2031-01-01T00:00:00Z")),
        ("certificate-untrusted", format!("{ROUTE}x509: certificate is valid for idp.example, not oauth-openshift.apps.c.example")),
        ("route-not-admitted", "OAuthClientsControllerDegraded: no ingress for host oauth-openshift.apps.c.example in route oauth-openshift".into()),
        ("proxy", format!("{ROUTE}Forbidden")),
        ("proxy", format!("{ROUTE}proxyconnect tcp: dial tcp: lookup proxy.example: no such host")),
        ("ingress-dns", format!("ProxyConfigControllerDegraded: unreachable with proxy(proxyconnect tcp: EOF) and without proxy({ROUTE}no such host)")),
        ("oauth-apiserver-down", "Error from server (ServiceUnavailable): the server is currently unable to handle the request (get users.user.openshift.io ~)".into()),
        ("oauth-pods-down", "oauth-openshift-7c-a 0/1 CrashLoopBackOff 12 (2m ago) 1h".into()),
        ("ingress-unreachable", format!("{ROUTE}dial tcp 192.0.2.9:443: connect: no route to host")),
        ("apiserver-well-known", "WellKnownAvailable: need at least 3 kube-apiservers, got 2".into()),
        ("apiserver-well-known", "auth: discovery through endpoint https://172.30.0.1:443/.well-known/oauth-authorization-server failed: 404 Not Found".into()),
        ("certificate-untrusted", "error: x509: certificate signed by unknown authority".into()),
        ("cluster-network", r#"OAuthServerServiceEndpointAccessibleControllerDegraded: Get "https://172.30.9.9:443/healthz": context deadline exceeded"#.into()),
        ("apiserver-webhook", our_status("False", "LoginNotProven", "waiting for m0 to accept a canary token through the webhook")),
        ("identity-provider-config", r#"failed to apply IDP sso config: Get "https://sso.apps.c.example/x": dial tcp: lookup sso.apps.c.example: no such host"#.into()),
        ("identity-provider-config", r#"E0506 10:00:00.000000 1 login.go:1] Error authenticating "a" with provider "ad": LDAP Result Code 200 "Network Error""#.into()),
        ("api-dns", "error: dial tcp: lookup api.c.example on 192.0.2.1:53: no such host".into()),
        ("operator-config", r#"ManagementStateDegraded: Unsupported management state "" for authentication operator"#.into()),
        ("identity-mapping", "AuthenticationError: users.user.openshift.io alice not found".into()),
        ("apiserver-oidc", "Unable to authenticate the request: [invalid bearer token, oidc: email not verified]".into()),
    ];
    for (cause, message) in &cases {
        assert_eq!(conclusion_from(message), *cause, "{message}");
        let entry = &report(message).causes[0];
        assert!(!entry.next.is_empty() && entry.evidence[0].source.starts_with("paste:"), "{entry:?}");
    }
    let untested: Vec<_> = Cause::VARIANTS
        .iter()
        .map(|cause| cause.detail())
        .filter(|name| !cases.iter().any(|(cause, _)| cause == name))
        .collect();
    assert_eq!(untested, ["cluster-link", "operator-down", "console"], "no other program's message shows these");
}

#[test]
fn what_says_too_little_is_unknown() {
    for message in [
        "Cluster operator authentication is still updating",
        "authentication 4.30.1 False True True 3h",
        "Login failed (401 Unauthorized)",
        r#"I0506 10:00:00.000000 1 log.go:1] http: TLS handshake error from 10.128.0.1:5000: EOF"#,
        r#"{"level":"warn","ts":"2031-05-06T10:00:00Z","msg":"apply request took too long"}"#,
        r#"Cluster operator monitoring Degraded is True with Failed: Get "https://api.vendor.example": dial tcp: i/o timeout"#,
        r#"Get "https://quay.example/v2/": x509: certificate signed by unknown authority"#,
        "w0 NotReady worker 9d v1.31.2\nw1 Ready worker 9d v1.31.2",
        "Warning FailedScheduling pod/app-1 0/3 nodes are available: 3 node(s) had untolerated taint",
    ] {
        let report = report(message);
        assert!(super::conclusion(&report) == "unknown" && !report.next.is_empty(), "{message}: {report:#?}");
    }
}
