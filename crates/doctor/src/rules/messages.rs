//! The messages that OpenShift has printed since 4.1, and those of kubelet, etcd and `oc`. A new rule is one more line.
//!
//! A pattern is a regular expression that ignores case. It is matched against one line, or against the part of a line
//! that starts at a prefix such as `RouteHealthDegraded:`. Network errors are in `network.rs`. The messages of
//! Portcullis's own operators do not belong here: doctor reads their reasons, in `reasons.rs`.

use crate::cause::Cause::{self, *};
use crate::reporter::Reporter;
use crate::severity::Severity::{self, *};

/// A message that matches the pattern is a sign of the cause, with that severity.
pub(super) const SIGNS: &[(Cause, Severity, &str)] = &[
    (
        ClockSkew,
        Partial,
        r"clock difference against peer|prober found high clock drift|NodeClock(Skew|NotSynchronising)",
    ),
    (
        ClockSkew,
        Blocking,
        r"certificate not yet valid:|custom TLS certificate is not valid yet|token used before issued",
    ),
    (
        ClusterCertificate,
        Blocking,
        r"bootstrap client certificate .*is expired|Unable to authenticate the request.*certificate has expired",
    ),
    (
        HostedMismatch,
        Blocking,
        r"https://kube-apiserver(\.[a-z0-9.-]+)?:(6443|2040)\S* .*signed by unknown authority|unknown authority.*candidate authority certificate .{1,2}(root-ca|kube-csr-signer)",
    ),
    (HostedKubeconfig, Blocking, r"(dns|ingress)-operator(-service-account)?-kubeconfig\W* not found"),
    (
        HostedWriters,
        Partial,
        r"Operation cannot be fulfilled on secrets \W*(dns|ingress)-operator(-service-account)?-kubeconfig",
    ),
    (EtcdFull, Blocking, r"mvcc: database space exceeded"),
    (Etcd, Blocking, r"etcdserver: (no leader|request timed out|too many requests)|\[-\]etcd(-readiness)? failed"),
    (
        Etcd,
        Blocking,
        r"failed to send out heartbeat on time|server is likely overloaded|slow fdatasync|wal: sync duration of|ReadIndex response took too long|etcd disk metrics exceeded",
    ),
    (
        Etcd,
        Blocking,
        r"NoQuorum|\b(0 of \d|1 of [3-9]) members are available|etcd cluster is unavailable|no leader at term|error.* setup.* etcd client|getting etcd client",
    ),
    (
        Etcd,
        Blocking,
        r#"pods? "etcd-[^"]+" not found|missing required resources.*etcd-pod|no etcd (endpoints|members) (are )?(found|present)"#,
    ),
    (
        Etcd,
        Partial,
        r#"\b(2 of [3-9]|3 of [4-9]) members are available|pods?/etcd-\S+ container.* is (waiting|terminated|not ready)|etcdserver: leader changed|prober detected unhealthy status|health check for peer"#,
    ),
    (Etcd, Warning, r"(apply request|read-only range request).* took too long"),
    (
        NetworkPlugin,
        Blocking,
        r"NetworkPluginNotReady|no CNI configuration file|Missing CNI default network|cni config uninitialized",
    ),
    (
        PendingCsrs,
        OneOfSeveral,
        r"\bcsr-\S+ .*(node-bootstrapper|client-kubelet).* Pending|too many recent pending CSRs|CSR \S* ?not authorized|failed to find machine (for node|with InternalDNS)",
    ),
    (PendingCsrs, Partial, r"\bcsr-\S+ .*system:node:.* Pending"),
    (ControlPlaneNode, Partial, r#"The master nodes? ?(\(s\) "[^"]*" )?not ready"#),
    (WorkerNode, Partial, r"Kubelet stopped posting node status|minimum worker replica count .* not yet met"),
    (
        Network,
        Partial,
        r"(openshift-(sdn|ovn-kubernetes|multus)/(sdn|ovs|ovnkube[a-z-]*|multus)\W).*(not making progress|CrashLoopBackOff)|failed to create pod network|observed degraded networking",
    ),
    (Network, Partial, r"Too many DNS pods are unavailable|Unhealthy addresses found"),
    (Network, Blocking, r"No (Core)?DNS (pods|DaemonSets) (are )?available"),
    (ApiServer, OneOfSeveral, r#"pods?/kube-apiserver-\S+ container.?"kube-apiserver(-\d+)?" is (waiting|terminated)"#),
    (
        ApiServer,
        Partial,
        r#"pods?/kube-apiserver-\S+ container.* is (waiting|terminated|not ready)|pods "kube-apiserver-[^"]+" not found|static pod lifecycle failure.*"kube-apiserver""#,
    ),
    (
        ApiServer,
        Partial,
        r"kube-apiserver is probably not running|failed to get API server IPs|kube api server endpoint\w* is not ready",
    ),
    (
        ApiServer,
        Blocking,
        r"failed waiting for Kubernetes API|waiting for Kubernetes API: context deadline|The connection to the server api\S* was refused|the API server cannot be reached",
    ),
    (
        AppsDomain,
        Blocking,
        r"no spec\.domain specified|ingress has empty spec\.domain|ingress config domain cannot be empty|NoIngressDomain",
    ),
    (AppsDomain, Blocking, r"(spec\.host|(current|default)Hostnames?)\S*: Invalid value|host must conform to DNS"),
    (
        Router,
        Blocking,
        r"none are schedulable or ready for ingress pods|NoReadyIngressNodes|requires at least one schedulable and ready node|\b0/\d+ of replicas are available",
    ),
    (
        Router,
        OneOfSeveral,
        r#"Pod "router-\S+" cannot be scheduled|router-default\S*.*(FailedScheduling|0/\d+ nodes are available)|FailedScheduling .*router-default|Make sure you have sufficient worker nodes"#,
    ),
    (Router, OneOfSeveral, r"ingress ?controller.* DeploymentAvailable=False"),
    (Router, Partial, r"Not all ingress controllers are available|ingress controller reports Available=False"),
    (
        RouterCerts,
        Blocking,
        r#"NoRouterCertSecret|(Missing|Malformed)RouterCertsPEM|(Failed|Invalid)RouterSecret|router secret is empty|unable to find router certs|NoServerCertRouterCerts"#,
    ),
    (
        RouterCerts,
        Blocking,
        r#"router-certs\S*( -n \S+)?:? (could not be retrieved|not found)|neither the custom secret/.*router-certs|router-certs.*(could not be parsed|no server certificates found|malformed PEM)"#,
    ),
    (CertificateExpired, Blocking, r"custom TLS certificate is expired|CustomRoute\w*Degraded.*certificate expired:"),
    (CertificateUntrusted, Blocking, r"no root CA certificates found|NoRootCARouterCerts|expected cert not found"),
    (
        Route,
        Blocking,
        r"not available at canonical host|InvalidCanonicalHost|Route(Status|Sync)\w*FailedHost|route has no host|route status ingress is empty|was not admitted yet",
    ),
    (
        Route,
        Blocking,
        r"status does not have (a )?(valid )?host address|route to contain an admitted ingress|hostnames have not yet been admitted|Route not admitted: ",
    ),
    (
        Route,
        Blocking,
        r"no (admitted )?ingress for (route|host) (oauth|console)|(console|canary) route is not admitted|oauth-openshift.*(HostAlreadyClaimed|ExtendedValidationFailed)",
    ),
    (
        Route,
        Symptom,
        r#"waiting for the oauth-openshift route to appear|The OAuth server route not found|route\S* "oauth-openshift" not found|failed to get oauth metadata from openshift-config-managed"#,
    ),
    (Proxy, Blocking, r"failed to reach endpoint.*(missing|found) in NO_PROXY|Proxy Authentication Required"),
    (Proxy, Partial, r"The configuration is invalid for proxy|InvalidProxyConfig"),
    (
        IngressDns,
        Blocking,
        r"The record (failed to provision in some|isn't present in any) zones|canary HTTP request: DNS error",
    ),
    (
        OAuthApiServer,
        Blocking,
        r"no apiserver\.openshift-oauth-apiserver pods available|(oauth|user)\.openshift\.io\S*:? (is )?not (ready|available)|v1\.(oauth|user)\.openshift\.io +openshift-\S+ +False",
    ),
    (
        OAuthApiServer,
        Blocking,
        r"unable to handle the request \(\w+ \w+\.(oauth|user)\.openshift\.io|(oauth|user)\.openshift\.io/v1: the server is currently unable",
    ),
    (OAuthApiServer, Partial, r"requested instances are unavailable for apiserver\.openshift-oauth-apiserver"),
    (
        OAuthApiServer,
        Symptom,
        r"APIServicesAvailable: PreconditionNotReady|unable to handle the request \(\w+ routes\.route\.openshift\.io",
    ),
    (
        OAuthPods,
        Blocking,
        r"no oauth-openshift\.openshift-authentication pods available|has no service CA data|Failed to get system serving cert secret",
    ),
    (
        OAuthPods,
        OneOfSeveral,
        r#"SetUp failed for volume "v4-0-config-.*not found|requested instances are unavailable for oauth-openshift.*(crash|pending|waiting in)"#,
    ),
    (OAuthPods, OneOfSeveral, r"pod/oauth-openshift-\S+ .*Back-off (restarting|pulling)|Unhealthy pods found"),
    (OAuthPods, Partial, r"requested instances are unavailable for oauth-openshift"),
    (
        OAuthPods,
        Symptom,
        r"No subsets found for the endpoints of oauth-server|endpoints for oauth-server are reporting 'not ready'|oauth service endpoints are not ready|IngressStateEndpoints_",
    ),
    (
        OAuthPods,
        Symptom,
        r#"Failed to get oauth-openshift enpoints|endpoints "oauth-openshift" not found|not all deployment replicas are ready|\b0 available replicas found for OAuth|deployments?\.apps "oauth-openshift" not found"#,
    ),
    (
        IngressUnreachable,
        Blocking,
        r"The LoadBalancer service (is pending|resource is missing)|(Sync|Creating)LoadBalancerFailed|error reloading router",
    ),
    (
        IngressUnreachable,
        Symptom,
        r"Canary route checks for the default ingress controller are failing|canary HTTP Request: Timeout|Application is not available",
    ),
    (
        WellKnown,
        Blocking,
        r"while trying to GET the OAuth well-known|well-known.* does not match expectations|failed to GET (well-known|kube-apiserver oauth endpoint)|WellKnownNotReady",
    ),
    (
        WellKnown,
        Blocking,
        r"is not yet served and authentication operator|different oauth metadata than is stored|oauth endpoint .*replied with unexpected status|need at least \d+ kube-apiservers",
    ),
    (WellKnown, Symptom, r"well-known/oauth-authorization-server failed: 404"),
    (
        IdentityProvider,
        Blocking,
        r"failed to (apply|honor) IDP|error validating (secret|configMap) openshift-config/|IdentityProviderConfigDegraded: \w|auth config validation failed",
    ),
    (
        IdentityProvider,
        Blocking,
        r"error binding to .* for search phase|LDAP Result Code (8|13|32|34|50|200|201)\b|multiple entries found matching|Error getting access token|no id_token returned",
    ),
    (IdentityProvider, Blocking, r"could not retrieve id claim|non-200 response from UserInfo|Unrecognized hash type"),
    (
        IdentityProvider,
        Partial,
        r"cannot be claimed by identity|lookup of user for .* failed|is not a member of any allowed|Could not create user|Error authenticating .*with provider|AuthenticationError: \S",
    ),
    (IdentityProvider, Warning, r"Ignoring malformed htpasswd line|IdPEndpointUnreachable"),
];

/// Messages which show that a cause has ended.
pub(super) const RECOVERIES: &[(Cause, &str)] = &[
    (Etcd, r"elected leader|No unhealthy members found"),
    (ControlPlaneNode, r"All master node(s|\(s\)) are ready"),
    (ApiServer, r"\bAPI v\S+ up\b"),
    (Router, r"Successfully assigned openshift-ingress/router"),
    (IdentityProvider, r"Login with provider .* succeeded"),
    (IngressUnreachable, r"The LoadBalancer service is provisioned"),
];

/// Messages which show that at least one of several pods is healthy. Each counts only from the given reporter.
pub(super) const HEALTHY_INSTANCES: &[(Cause, Reporter, &str)] = &[
    (Router, Reporter::Ingress, r"\b[1-9]\d*/\d+ of replicas are available"),
    (ApiServer, Reporter::KubeApiServer, r"\b[1-9] nodes? (are|is) (active|at revision [1-9])"),
];

/// A rollout is under way.
pub(super) const ROLLOUT: &str = r"nodes? (are|is) at revision|pods have been updated to the latest generation|Waiting for router deployment rollout";

/// A login has failed on the server, which does not tell the client why.
pub(super) const FAILED_LOGIN: &str =
    r"unexpected response: 5\d\d|An authentication error occurred|Login failed \(5\d\d";

/// OpenShift's installer has stopped waiting for the cluster.
pub(super) const INSTALLER_GAVE_UP: &str =
    r"failed to initialize the cluster|failed to wait for bootstrapping to complete|cluster operators were not stable";
