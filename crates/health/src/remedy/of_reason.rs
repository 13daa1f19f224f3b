//! The remedy for each reason. The matches have no wildcard, so a new reason does not compile until it has one.

use super::place::Place;
use super::step::Step;
use super::subject;
use crate::kubeconfig_reason::KubeconfigReason;
use crate::reason::Reason;
use portcullis_api::hosted::KUBECONFIGS_CONDITION;
use portcullis_api::well_known::{OPERATOR, OPERATOR_NAMESPACE};

const INSTALL: &str = "portcullis install";
const EDIT_OPERATOR: &str = "kubectl edit authentications.operator.openshift.io cluster";
const EDIT_INGRESS_CONFIG: &str = "kubectl edit ingresses.config.openshift.io cluster";
const GET_ISSUER: &str = r#"curl -kv "$(kubectl get portcullis cluster -o jsonpath='{.status.issuer}')/readyz""#;

/// Returns the steps for a finding, with the likeliest fix first. `reason` is `None` if a later release wrote it.
pub fn of_reason(reason: Option<Reason>, message: &str, place: Place<'_>) -> Vec<Step> {
    let mut steps = match reason {
        Some(reason) => steps_for(reason, message, place),
        None => vec![Step::by_hand("Fix what the message names. Its reason is from a later release than this one.")],
    };
    steps.push(place.confirm());
    steps
}

pub fn of_stopped_operator() -> Vec<Step> {
    let kubectl = format!("kubectl -n {OPERATOR_NAMESPACE}");
    vec![
        Step::run(format!("{kubectl} describe pods"), "The events say why the operator does not start."),
        Step::run(format!("{kubectl} logs deployment/{OPERATOR} --tail=50"), "The log says why it cannot write."),
        Step::change(INSTALL, "This restores the operator's Deployment and its RBAC rules."),
        Place::Cluster.confirm(),
    ]
}

pub(crate) fn of_unreadable_lease() -> Vec<Step> {
    let command = format!("kubectl -n {OPERATOR_NAMESPACE} auth can-i get lease/{OPERATOR}");
    vec![Step::run(command, "Ask for this right, or use an admin's kubeconfig.")]
}

pub fn of_kubeconfig_reason(reason: Option<KubeconfigReason>, place: Place<'_>) -> Vec<Step> {
    use KubeconfigReason::*;
    let kubectl = place.kubectl();
    let issue = Step::change(
        format!("portcullis hosted kubeconfigs -n {}", place.namespace()),
        "As the owner of the PKI, issue new kubeconfigs. Then restart the pods that mount them.",
    );
    let mut steps = match reason {
        Some(AnnotationInvalid) => vec![place.edit_installation("Correct the setting that the message names.")],
        Some(AuthorityInvalid) => vec![Step::change(
            format!("{kubectl} apply -f BACKUP_OF_THE_SECRET"),
            "Restore the Secret root-ca or cluster-signer-ca. A new authority would lock out every node.",
        )],
        Some(Interrupted) => vec![Step::by_hand("Wait, since the operator tries again. The message has the error.")],
        Some(KubeconfigUntrusted) => {
            let plan = format!("portcullis hosted rotate-ca -n {} --dry-run", place.namespace());
            vec![issue, Step::run(plan, "This shows the safe order for the next rotation.")]
        }
        Some(KubeconfigExpired | KubeconfigExpiring | KubeconfigInvalid | KubeconfigMissing) | None => vec![issue],
        Some(OwnedByAnother) => vec![Step::change(
            format!("{kubectl} label hostedcontrolplane --all portcullis.dev/managed-"),
            "Choose one writer. Either stop the other controller, or run this to withdraw Portcullis's operator.",
        )],
    };
    steps.push(place.await_condition(KUBECONFIGS_CONDITION));
    steps
}

fn steps_for(reason: Reason, message: &str, place: Place<'_>) -> Vec<Step> {
    use Reason::*;
    let kubectl = place.kubectl();
    let edit_secret = |note: &str| Step::change(format!("kubectl edit {}", subject::secret(message)), note);
    let test_provider =
        |note: &str| Step::run(format!("portcullis provider test {} -u USER", subject::provider(message)), note);
    let replica_pods = |note: &str| Step::run(format!("{kubectl} describe pods"), note);
    let replica_log =
        |note: &str| Step::run(format!("{kubectl} logs deployment/portcullis --all-pods --tail=50"), note);
    let ingress_operator = |note: &str| Step::run("kubectl describe clusteroperator ingress", note);

    match reason {
        AsExpected | NoUnsupportedConfigOverrides => Vec::new(),
        Error => vec![Step::by_hand(
            "Correct the entry that the message names. If the service CA made the object, delete it to have it made anew.",
        )],
        InputUnreadable | WriteFailed => vec![
            Step::run("kubectl get --raw '/readyz?verbose'", "The operator tries again once the API server is ready."),
            Step::change(INSTALL, "If the message says forbidden, this restores the operator's RBAC rules."),
        ],
        WriteRefused => vec![Step::run(
            "kubectl get validatingadmissionpolicybindings,validatingwebhookconfigurations",
            "Correct the value that the message quotes, or exempt the object from the policy that refuses it.",
        )],
        OwnedByAnother | NameTaken => vec![Step::change(
            "kubectl delete KIND NAME -n NAMESPACE",
            "Stop the other owner, and delete the object that the message names. The operator then makes its own.",
        )],
        GeneratingKeys | NotProbed | NotReady | PreconditionNotFulfilled | PreconditionNotReady | PrereqsNotReady
        | Publishing | Removing | ResourceNotFound | StandingDown | Writing | ClientNotReady => {
            vec![Step::by_hand("Wait, since this ends by itself. If status has another finding, fix that one.")]
        }
        BlockedByAuthentication => vec![Step::run("portcullis doctor", "The console comes back when login does.")],

        ClusterVersionTaken => vec![place.edit_installation("Set spec.clusterVersion to false.")],
        InstallationInvalid => vec![
            place.edit_installation(
                "Correct the field that the message names. Until then the last good settings stay in force, those for \
                 second factors and access too.",
            ),
            Step::change(INSTALL, "If Portcullis/cluster has been deleted, this makes it again from its last good copy."),
        ],
        Removed | Unknown | Unmanaged => vec![Step::change(EDIT_OPERATOR, "Set spec.managementState to Managed.")],
        SpecInvalid => vec![Step::change(
            "kubectl edit authentications.config.openshift.io/cluster authentications.operator.openshift.io/cluster",
            "Correct the field that the message names.",
        )],
        StoodDown => vec![Step::change(
            "kubectl edit authentications.config.openshift.io cluster",
            "To turn Portcullis's login on again, set spec.type to IntegratedOAuth.",
        )],
        UnsupportedConfigOverridesSet => vec![Step::change(EDIT_OPERATOR, "Remove spec.unsupportedConfigOverrides.")],

        APIServerDown => vec![
            Step::by_hand("Start the API server that the message names. Its log, on its node, says why it stopped."),
            place.edit_installation("If that server is gone for good, take it out of spec.apiServers, or delete its Node."),
        ],
        EtcdFull => vec![
            Step::run("etcdctl endpoint status --cluster -w table", "Note each member's size and the revision."),
            Step::change(
                "etcdctl compact REVISION && etcdctl defrag --cluster",
                "Free the space, or else raise etcd's --quota-backend-bytes.",
            ),
            Step::change("etcdctl alarm disarm", "etcd refuses writes until its alarm is cleared."),
        ],
        StorageAccessDenied => vec![Step::change(INSTALL, "This restores the replicas' RBAC rules.")],
        StorageAdmissionDenied | StorageFailing => vec![Step::change(
            "kubectl edit validatingadmissionpolicybindings,validatingwebhookconfigurations,mutatingwebhookconfigurations",
            "Exempt records.store.portcullis.dev from the policy or webhook that the message names. If it names none, \
             look at etcd's health.",
        )],

        AwaitingCopy => vec![Step::change(
            "portcullis install --attach openshift",
            "Run the install again with the same flags, so that it copies the users, groups and tokens.",
        )],
        BuiltInServerRuns => vec![replica_pods("Find what keeps the pods of oauth-openshift from stopping.")],
        NotTakenOver => vec![Step::run("portcullis provider list", "Fix each provider that has a fault.")],
        CustomRouteCertificateExpired | ServingCertificateExpired => {
            vec![edit_secret("Put a renewed certificate in tls.crt, and its key in tls.key. No restart is needed.")]
        }
        CustomRouteError => vec![
            Step::change(EDIT_INGRESS_CONFIG, "Correct the entry oauth-openshift in spec.componentRoutes."),
            edit_secret("Its certificate must name the host in a SAN, have its intermediates, and match its key."),
        ],
        NoServingCertificate => vec![Step::change(
            "kubectl -n openshift-config create secret tls NAME --cert=CHAIN_FILE --key=KEY_FILE",
            "Create the Secret that the message names. If cert-manager should, look at its Certificate.",
        )],
        ServingCertificateInvalid => vec![edit_secret(
            "The certificate must name both hosts in its SANs, have its intermediates, and match its key.",
        )],
        InvalidServerCertRouterCerts | MalformedIngressCACertsPem | MalformedRouterCertsPEM | RouterCertsExpired => vec![
            Step::run(
                "kubectl -n openshift-ingress-operator get ingresscontroller default -o jsonpath='{.spec.defaultCertificate}'",
                "This names the Secret of the router's certificate. If it is empty, that is router-certs-default.",
            ),
            Step::change(
                "kubectl -n openshift-ingress edit secret NAME",
                "Give it a current certificate for the apps domain, with its intermediates. router-certs-default is \
                 made anew if you delete it.",
            ),
        ],
        MissingIngressCACerts | MissingRouterCertsPEM | NoDefaultIngressCAConfigMap | NoRouterCertSecret => {
            vec![ingress_operator("Fix what it reports. The default IngressController's domain must be the apps domain.")]
        }
        NoIngressConfig | NoIngressDomain => {
            vec![Step::change(EDIT_INGRESS_CONFIG, "This object must exist, with the apps domain in spec.domain.")]
        }
        ProviderProxyInvalid => vec![place.edit_installation(
            "Correct the proxy or its CA in spec.providers. If the message names Proxy/cluster, edit that instead.",
        )],
        ProxyConfigInvalid | ProxyUnusable => vec![Step::change(
            "kubectl edit proxy cluster",
            "Add the apps domain to spec.noProxy, or correct the proxy's URL and its CA in spec.trustedCA.",
        )],
        RouteNotAdmitted => vec![
            Step::run("kubectl get routes -A", "If another Route has the login address as its host, delete it."),
            ingress_operator("A router must be running, and its selectors must include the Route."),
        ],

        AuthorityInvalid => vec![Step::change(
            "kubectl apply -f BACKUP_OF_THE_SECRET",
            "Restore the Secret portcullis-ca. If it is lost, delete the Secrets that the message names, and give \
             the new CA to every client and API server.",
        )],
        MissingCA | MissingSystemServingCert => {
            vec![Step::run("kubectl describe clusteroperator service-ca", "Fix what the service CA's operator reports.")]
        }
        NoLoadBalancer => vec![
            Step::run(format!("{kubectl} describe service portcullis"), "The events say why it gets no address."),
            place.edit_installation(
                "If the cluster has no load balancers, set spec.deployment.exposure to NodePort or Ingress, with \
                 spec.issuer and spec.gateway.",
            ),
        ],
        NoPassthrough => vec![Step::by_hand(
            "Install Traefik's CRDs and turn on its kubernetesCRD provider, or expose Portcullis with a load balancer.",
        )],
        PortInUse => vec![place.edit_installation(
            "Give spec.issuer and spec.gateway two different ports that kube-apiserver does not have, such as 7443 and 7444.",
        )],
        TLSProfileNotFollowed => vec![Step::change(
            "kubectl edit apiservers.config.openshift.io cluster",
            "Choose a spec.tlsSecurityProfile with TLS 1.2 or later and a cipher that Portcullis has.",
        )],

        AccessWebhookInvalid => vec![edit_secret("Its key url must hold the chat webhook's https address.")],
        WorkloadIdentityInvalid => vec![place.edit_installation(
            "Correct or remove the rule that the message names, or create its ConfigMap. It admits nobody until then.",
        )],
        HubLost | HubUnreachable => vec![
            Step::run("portcullis doctor --context HUB", "If login is down at the hub, fix that first."),
            Step::by_hand("Otherwise let the replicas here reach the hub's issuer. They try again by themselves."),
            Step::change(
                "portcullis cluster remove NAME",
                "Only if the hub no longer knows this member, or has a new address or CA: leave, and join again.",
            ),
        ],
        MemberDisconnected => vec![
            Step::run("portcullis cluster list", "This shows the state of each member."),
            Step::run("portcullis doctor --context MEMBER", "The member says why it does not reach the hub."),
            Step::change("portcullis cluster remove NAME", "Only if that cluster has gone for good."),
        ],
        BundleTooLarge => vec![Step::by_hand("Shorten the password files, or move their people to LDAP or OpenID.")],
        GroupClaimIgnored => vec![Step::by_hand(
            "To hand the Group to the provider, run the command in the message. Otherwise stop the provider from \
             claiming it.",
        )],
        HTPasswdLinesSkipped => vec![edit_secret("Correct or remove the lines of the password file that the message lists.")],
        IdentityProviderDown => vec![
            test_provider("This shows the step at which a login fails."),
            Step::by_hand("Start the provider's server, or let the replicas reach it and trust its certificate."),
        ],
        IdentityProviderInvalid => vec![
            place.edit_login_settings("Correct the field that the message names, or create the Secret or ConfigMap."),
            test_provider("This tries a login, and shows each step."),
        ],
        IdentityProviderSettingTidied => vec![Step::by_hand(
            "Remove the option that has no effect, or store the secret again without its final newline.",
        )],
        KubeadminInvalid => vec![
            Step::change("kubectl apply -f BACKUP_OF_THE_SECRET", "Restore the Secret kube-system/kubeadmin."),
            Step::change(
                "kubectl -n kube-system delete secret kubeadmin",
                "Or remove kubeadmin for good, once you have seen another admin log in.",
            ),
        ],
        LoginSettingsIgnored => {
            vec![place.edit_installation("Remove the fields that the message lists, once OAuth/cluster has them.")]
        }
        NoIdentityProvider => vec![Step::change(
            "portcullis user add NAME --role cluster-admin",
            "Add the first account, or add your company's provider with portcullis provider add.",
        )],
        OAuthInvalid | TokenConfigInvalid => vec![place.edit_login_settings("Correct the field that the message names.")],
        TemplateInvalid => {
            vec![place.edit_login_settings("Correct the page that the message names, or remove it from spec.templates.")]
        }

        NewGeneration | NoDeployment | PodsUpdating | RollingOut => vec![
            Step::run(format!("{kubectl} rollout status deployment/portcullis"), "A rollout ends by itself."),
            replica_pods("If it does not, the events say why."),
        ],
        NoPod | ReplicaDown | UnavailablePod => vec![
            replica_pods("The events say why a replica does not start. If you run the replicas yourself, start it."),
            replica_log("The log says why it stopped."),
        ],
        ReplicaNotReady => vec![replica_log("The log says what the replica is waiting for.")],

        EndpointCertificateExpired => vec![
            Step::by_hand("Renew the certificate of whatever answers at the address in the message."),
            Step::run(GET_ISSUER, "If this shows a load balancer's certificate, make it pass TLS through."),
        ],
        EndpointCertificateNotYetValid => vec![Step::run("date -u", "Compare this with each node's clock, and fix NTP.")],
        EndpointCertificateUntrusted => vec![
            Step::run(GET_ISSUER, "If this shows another program's certificate, make that pass TLS through."),
            Step::by_hand("Otherwise add the intermediates to the certificate's Secret, and the CA as its ca.crt."),
        ],
        EndpointHostNotFound => vec![Step::by_hand(
            "Add a DNS record for the host in the message, where both the cluster's pods and people look it up.",
        )],
        EndpointUnavailable | ErrorReachingOutToService | IssuerUnreachable | WellKnownNotServed => vec![
            Step::by_hand(
                "Make the load balancer, ingress and firewall pass the port in the message to the replicas, without \
                 terminating TLS. The Service's source ranges must include the operator's address.",
            ),
            Step::run(format!("{kubectl} get services,ingresses,endpointslices"), "Each needs an address."),
        ],

        APIServiceTaken => vec![Step::change(
            "kubectl delete apiservice v1.oauth.openshift.io v1.user.openshift.io",
            "Only one server can have these APIs. Do this only once the other one is meant to go.",
        )],
        APIServiceUnavailable | APIServiceWithdrawn => vec![
            Step::by_hand("Open the firewall from kube-apiserver to the pods, at the port in spec.deployment.apiPort."),
            place.edit_installation("Or set spec.deployment.apiPort to a port that is open, which 10250 usually is."),
        ],
        LoginNotProven | ScopesNotEnforced => vec![
            Step::run("portcullis install --dry-run >/dev/null", "This prints the files and flags that are needed."),
            Step::by_hand("Give them to the kube-apiserver that the message names, and restart it."),
        ],
        WellKnownNotReady => vec![Step::run(
            "kubectl describe clusteroperator kube-apiserver",
            "Wait for its rollout. If that is stuck, fix the control-plane node that is behind.",
        )],
    }
}
