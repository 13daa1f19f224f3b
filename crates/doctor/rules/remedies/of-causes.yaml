# The general remedy of each cause, under its `detail`. It follows the steps of the rules that matched, and stands alone
# for a sign in an object or a probe. The findings of Portcullis's own operators have theirs in the crate `health`.

clock-skew:
- use: sync-clocks
- use: confirm-operator

cluster-certificate-expired:
- use: kubelet-journal
  only: [crc]
- use: approve-csrs
- use: sync-clocks
- use: confirm-operator

api-dns:
- do: >-
    Add a DNS record for {api_host} that gives the API's load balancer or VIP. The nodes also need api-int in the same
    domain. On a laptop, a line in /etc/hosts will do.
- run: dig +short {api_host}
  why: >-
    If the record exists, this machine asks the wrong name server. Check /etc/resolv.conf, the VPN, and the spelling of
    the name.
- confirm: curl -k https://{api_host}:{api_port}/readyz
  why: It answers ok once the name leads to the API.

hosted-ca-mismatch:
- change: portcullis hosted kubeconfigs -n {namespace}
  why: Issue kubeconfigs that trust the present CA. Then restart the pods that mount them.
- run: portcullis hosted rotate-ca -n {namespace} --dry-run
  why: This shows the safe order for the next rotation.
- use: confirm-kubeconfigs

hosted-kubeconfig-unusable:
- change: portcullis hosted kubeconfigs -n {namespace}
  why: If the hosting provider owns the PKI, it must issue this kubeconfig too.
- use: confirm-kubeconfigs

hosted-two-writers:
- run: oc -n {namespace} get secret {secret} --show-managed-fields -o jsonpath='{.metadata}'
  why: This names both writers. Stop one of them.
- use: confirm-kubeconfigs

hosted-login:
- run: oc -n {namespace} get hostedcontrolplane,pods,routes,services
  why: On the management cluster. Start with whatever is not ready or has no address.
- confirm: oc -n CLUSTERS_NAMESPACE wait hostedcluster NAME --for=condition=Available --timeout=15m
  why: It returns once the control plane works.

etcd-full:
- run: etcdctl endpoint status --cluster -w table
  why: Note each member's size and the revision. On OpenShift, run etcdctl in a pod of openshift-etcd.
- change: etcdctl compact REVISION && etcdctl defrag --cluster
  why: Free the space, or else raise etcd's --quota-backend-bytes.
- change: etcdctl alarm disarm
  why: etcd refuses writes until its alarm is cleared.
- use: confirm-operator

etcd:
- run: oc -n openshift-etcd get pods -l app=etcd -o wide
  except: [portcullis, hosted]
  why: Bring back the node of each member that is missing. A member that cannot rejoin must be removed and replaced.
- run: etcdctl endpoint status --cluster -w table
  why: This shows which members answer, and whether they have a leader. On OpenShift, run it in a pod of openshift-etcd.
- do: >-
    Give etcd a disk that syncs a write within 10 ms, such as an SSD that nothing else loads, and give its nodes enough
    CPU and memory.
- use: confirm-operator

network-plugin:
- run: oc describe clusteroperator network
  why: The message says which of the network's pods do not start.
- run: oc get pods -A -o wide | grep -E 'ovnkube|sdn|multus' | grep -v Running
  why: >-
    Read the logs of these. Usual causes are an MTU that does not fit, an image that cannot be pulled, overlapping
    networks, and api-int being out of reach.
- use: approve-csrs
- use: confirm-operator

pending-csrs:
- use: approve-csrs
- run: oc get nodes
  why: The nodes turn Ready a minute or two later, and the operators follow.
- use: confirm-operator

control-plane-node:
- change: oc adm uncordon {node}
  why: If the node is only cordoned, as after an interrupted drain or update, let it take pods again.
- use: approve-csrs
  why: After a long shutdown, kubelets wait for new certificates.
- use: kubelet-journal
- use: confirm-operator

worker-node:
- use: approve-csrs
- use: kubelet-journal
- change: oc adm uncordon {node}
  why: If the node is only cordoned, let it take pods again.
- use: find-missing-nodes
- use: confirm-operator

cluster-network:
- use: overlay-network
- run: oc -n openshift-network-diagnostics get podnetworkconnectivitychecks
  since: 7
  why: These show between which nodes connections fail.
- use: confirm-operator

apiserver-down:
- do: >-
    Check that the API's load balancer passes TCP port 6443 to control-plane nodes that are running. The bootstrap
    machine belongs among them only until bootstrapping is complete. Open that port in firewalls.
  except: [single-node]
- run: ssh core@{node} sudo crictl ps -a --name kube-apiserver
  except: [hosted, crc]
  why: >-
    Do this on each control-plane node, and read the log of a container that has exited with crictl logs. If there is
    none, read the kubelet's journal.
- run: oc -n CONTROL_PLANE_NAMESPACE get pods,services -l app=kube-apiserver
  only: [hosted]
  why: On the management cluster.
- confirm: curl -k https://{api_host}:{api_port}/readyz
  why: It answers ok once the API is back.

apps-domain-invalid:
- change: oc edit ingresses.config cluster
  since: 8
  why: Give oauth-openshift and the console valid host names in spec.componentRoutes.
- do: spec.domain cannot be changed, so otherwise reinstall with a shorter base domain that is a valid DNS name.
- use: confirm-operator

operator-config:
- run: oc get authentications.config,authentications.operator cluster -o yaml
  why: Undo the last change to these.
- use: confirm-operator

portcullis-config:
- run: kubectl get portcullis cluster -o yaml
  why: Its status names the fault.
- use: confirm-operator

router-unscheduled:
- run: oc -n openshift-ingress describe pods | grep -A8 Events
  why: >-
    A router needs a Ready node that matches its nodePlacement and has ports 80 and 443 free. Each replica needs a node
    of its own.
- use: approve-csrs
  why: Workers do not join until they are approved.
- use: find-missing-nodes
- use: schedule-on-control-plane
- use: confirm-operator

router-certs-missing:
- run: oc describe clusteroperator ingress
  why: >-
    The ingress operator publishes this certificate, so fix what it reports. If its pod is Pending, the nodes or the
    network are not ready.
- run: oc -n openshift-ingress-operator get ingresscontroller default -o jsonpath='{.status.domain} {.spec.defaultCertificate}'
  why: The domain must equal spec.domain of ingresses.config/cluster, and the Secret must exist in openshift-ingress.
- use: confirm-operator

certificate-expired:
- use: replace-router-certificate
  why: Renew the certificate, if it is your own.
- change: oc -n openshift-ingress-operator delete secret router-ca && oc -n openshift-ingress-operator delete pods --all && oc -n openshift-ingress delete secret router-certs-default
  why: If it is the one that the cluster made, this has it made anew, under a new CA.
- use: show-login-certificate
- use: confirm-operator

certificate-untrusted:
- use: show-login-certificate
- use: replace-router-certificate
- use: trust-ca-in-cluster
- use: confirm-operator

route-not-admitted:
- run: oc -n openshift-ingress get pods -o wide
  why: A Route is admitted only by a running router. If the routers are Pending, the cluster lacks a ready worker node.
- use: approve-csrs
  why: Workers do not join until they are approved.
- use: find-missing-nodes
- change: oc -n openshift-ingress-operator edit ingresscontroller default
  why: If routers run, remove a routeSelector or namespaceSelector that leaves out openshift-authentication.
- use: confirm-operator

proxy:
- use: add-to-no-proxy
- use: trust-ca-in-cluster
  why: A proxy that inspects TLS has a CA of its own.
- use: confirm-operator

ingress-dns:
- run: crc setup && crc start
  only: [crc]
  why: This sets up the resolver and the hosts file for apps-crc.testing.
- do: >-
    Add the wildcard DNS record for the apps domain[[ {apps_domain}]], pointing at the routers' load balancer or the
    ingress VIP. It must be on the name servers that the nodes use, and on those that people use.
- run: oc debug node/{node} -- chroot /host getent hosts {login_host}
  except: [portcullis]
  why: >-
    The cluster's DNS forwards to the servers in each node's /etc/resolv.conf, and every one of them must know the name.
- run: dig +short {login_host}
  why: This shows what people's machines get.
- use: confirm-operator

oauth-apiserver-down:
- run: oc -n openshift-oauth-apiserver get pods -o wide
  why: >-
    Read the log of a pod that is not ready, which usually cannot reach etcd. A Pending one lacks a ready control-plane
    node. Before 4.6 the pods are in openshift-apiserver.
- use: overlay-network
  why: If the pods are ready, kube-apiserver cannot reach them.
- change: oc -n openshift-oauth-apiserver delete pods --all
  why: This restarts them, and gives them new addresses.
- use: confirm-operator

oauth-pods-down:
- run: oc -n openshift-authentication describe pods | grep -A8 Events
  why: >-
    The events say why a pod does not start. Each needs a ready control-plane node of its own. If there are no pods, the
    operator is waiting for a router to admit its Route.
- run: oc -n openshift-authentication logs -l app=oauth-openshift --previous --tail=30
  why: A pod that crashes gives the reason in its last lines.
- run: oc get nodes,csr && oc -n openshift-ingress get pods
  why: Bring up nodes that are missing, and approve their CSRs.
- use: confirm-operator

ingress-unreachable:
- use: ingress-load-balancer
- use: apps-dns-target
- run: curl -kv https://{login_host}/healthz
  except: [hosted]
  why: Try this from a node and from outside. If it works from both, the fault is in the pod network, such as its MTU.
- use: confirm-operator

apiserver-well-known:
- run: oc get kubeapiserver cluster -o jsonpath='{.status.nodeStatuses}'
  why: >-
    Each control-plane node must reach the latest revision, which takes about five minutes for each. Wait while the
    revisions advance.
- run: oc -n openshift-kube-apiserver get pods -o wide
  why: Read the log of an installer pod that failed. Fix or reboot the control-plane node that is behind.
- change: oc patch kubeapiserver cluster --type=merge -p "{\"spec\":{\"forceRedeploymentReason\":\"$(date +%s)\"}}"
  why: If the rollout has stopped although the nodes are healthy, this starts a new one.
- use: confirm-operator

apiserver-webhook:
- run: portcullis install --dry-run >/dev/null
  only: [portcullis]
  why: This prints the files and flags that each kube-apiserver needs.
- do: >-
    Check the server, the CA and the client certificate in the file that kube-apiserver's
    --authentication-token-webhook-config-file names. Restart kube-apiserver after a change.
- use: confirm-login

identity-mapping:
- run: oc get users,identities
  why: Each Identity must name a User that exists, with that User's UID, and the User must list the Identity.
- use: confirm-login

cluster-link:
- confirm: portcullis cluster list
  why: Each link should be connected.

identity-provider-config:
- use: edit-providers
  why: Check the provider's address, credentials and CA.
- use: oauth-debug-log
- use: confirm-login

apiserver-oidc:
- use: show-token-claims
- confirm: kubectl auth whoami
  why: Log in again. This then shows the name and the groups that kube-apiserver has accepted.

reason-not-shown:
- run: kubectl get portcullis cluster -o yaml | portcullis doctor -
  why: The object has the reason, and so the remedy.
- confirm: portcullis wait
  why: It returns once login works.

operator-down:
- run: oc -n openshift-authentication-operator describe pods
  why: The events say why the operator does not start.
- use: confirm-operator

console:
- run: oc -n openshift-console logs deployment/console --tail=20
  why: The console does not start while it cannot reach the login address.
- confirm: oc wait clusteroperator/console --for=condition=Available --timeout=15m
  why: It returns once the console works.
