# Steps that several rules take with `use`, and those that the report itself asks for by name.

kubeconfig-without-login:
- run: export KUBECONFIG=~/.crc/machines/crc/kubeconfig
  only: [crc]
  why: Until this is fixed oc login cannot work, so use CRC's own kubeconfig.
- run: hcp create kubeconfig --name CLUSTER --namespace CLUSTERS_NAMESPACE > guest.kubeconfig && export KUBECONFIG=guest.kubeconfig
  only: [hosted]
  why: If oc login does not work, get the guest's admin kubeconfig from the management cluster.
- run: export KUBECONFIG=/etc/origin/master/admin.kubeconfig
  only: [openshift3]
  why: Until this is fixed oc login cannot work, so use the admin's kubeconfig on a master.
- run: export KUBECONFIG=INSTALL_DIR/auth/kubeconfig
  except: [portcullis]
  why: >-
    Until this is fixed oc login cannot work, so use the installer's kubeconfig, or lb-int.kubeconfig on a control-plane
    node.

restart-crc:
- run: crc status
  why: After a start the cluster needs up to ten minutes, so first wait until this shows OpenShift as Running.
- change: crc stop && crc config set memory 16384 && crc config set cpus 6 && crc start
  why: >-
    Too little memory or CPU is the usual cause. If this does not help, crc delete and a current bundle give a new
    cluster, without the old one's data.

await-rollout:
- run: oc wait clusteroperator/authentication --for=condition=Available --timeout=30m
  why: Wait for the rollout, and go on only if it does not end.

confirm-operator:
- confirm: oc wait clusteroperator/console --for=condition=Available --timeout=15m
  only: [hosted]
  why: It returns once the guest's console answers through the router.
- confirm: portcullis wait
  only: [portcullis]
  why: It returns once login works.
- confirm: oc wait clusteroperator/authentication --for=condition=Available --timeout=15m && oc login https://{api_host}:{api_port}
  why: The operator becomes Available, and then a login works.

confirm-login:
- confirm: kubectl auth whoami
  only: [dex]
  why: Log in again. This then shows the person's name and groups.
- confirm: oc login --web https://{api_host}:{api_port}
  since: 14
  except: [openshift3]
  why: Log in as the person who could not.
- confirm: oc login https://{api_host}:{api_port} -u {user}
  why: Log in as the person who could not.

confirm-kubeconfigs:
- confirm: oc -n {namespace} rollout status deployment/ingress-operator
  why: The operator starts once its kubeconfig works.

approve-csrs:
- change: oc get csr | awk '/Pending/ && /node-bootstrapper|system:node:/ {print $1}' | xargs -r oc adm certificate approve
  why: >-
    First check in oc get csr that each Pending request is from a node of yours. Run this again after a minute, since
    each node sends a second request.

find-missing-nodes:
- run: oc get nodes,csr && oc -n openshift-machine-api get machines -o wide
  except: [hosted]
  why: >-
    A Machine that failed has the cloud's error in its status, such as a quota, credentials or a subnet. One that runs
    without a Node cannot fetch its Ignition file from api-int at port 22623, or waits for its CSR.
- run: oc -n CLUSTERS_NAMESPACE describe nodepools
  only: [hosted]
  why: >-
    On the management cluster. The conditions say why the guest's workers are missing, and the pool needs at least one
    replica.

schedule-on-control-plane:
- change: oc patch scheduler cluster --type=merge -p '{"spec":{"mastersSchedulable":true}}'
  except: [hosted, single-node]
  why: >-
    If the cluster is to have no workers, let the routers run on the control-plane nodes. The load balancer must then
    send ports 80 and 443 there.

kubelet-journal:
- run: ssh core@{node} journalctl -b -u kubelet -u crio --no-pager | tail -100
  except: [crc]
  why: >-
    The journal says why the node is not ready, such as a full disk, too little memory, a changed host name or address,
    or an expired certificate. If the node does not answer, start or reboot it.
- change: crc stop && crc start
  only: [crc]
  why: This renews the cluster's certificates. If it does not help, delete the machine and start a current bundle.

ingress-load-balancer:
- do: >-
    Make the load balancer pass TCP port 443 through to the nodes that run the routers. It must not terminate TLS, so
    use mode tcp in HAProxy. Open that port in firewalls and security groups, from the cluster's own nodes too.
  except: [single-node, hosted]
- do: >-
    Give the guest's apps domain a load balancer, such as MetalLB or a Service on the management cluster, that passes
    TCP ports 80 and 443 to the guest's routers. Point the wildcard DNS record at it. A KubeVirt guest under the
    management cluster's own apps domain needs wildcardPolicy WildcardsAllowed on that cluster's IngressController
    instead.
  only: [hosted]
- do: >-
    Point the wildcard DNS record[[ for {apps_domain}]] at the node's own address, and open TCP port 443 on the way
    there. A single node needs no load balancer.
  only: [single-node]
  except: [crc]
- do: >-
    Check that no other program on this machine listens at port 443, and that no VPN or proxy takes the traffic for
    apps-crc.testing.
  only: [crc]
- run: oc -n openshift-ingress get pods,services -o wide
  why: >-
    The routers must be Running, on nodes that are among the load balancer's backends. They may have landed on
    control-plane nodes while it knows only workers.

apps-dns-target:
- run: dig +short {login_host}
  why: >-
    The wildcard DNS record must give the address of the routers' load balancer or the ingress VIP, and not the API's.

overlay-network:
- run: oc adm top node
  only: [single-node]
  why: On a single node, connections between pods time out when it is short of CPU, memory or disk speed.
- run: oc get pods -A -o wide | grep -E 'ovnkube|sdn|multus|dns-default' | grep -v Running
  why: Delete a network or DNS pod that is stuck, so that it restarts, or reboot its node.
- do: >-
    Open the overlay's ports between all nodes, in firewalls and security groups. They are UDP 6081 for Geneve and UDP
    4789 for VXLAN. On vSphere with vmxnet3, turn off checksum offload with ethtool.
  except: [single-node]
- run: oc get networks.config cluster -o jsonpath='{.status}'
  why: >-
    The cluster's MTU must be 100 below that of every link between the nodes, or 50 for OpenShift SDN. The pod and
    service networks must not overlap the machines'.

add-to-no-proxy:
- change: oc edit proxy cluster
  except: [hosted]
  why: Add .{apps_domain} to spec.noProxy, or let the proxy connect to it at port 443.
- change: oc -n CLUSTERS_NAMESPACE edit hostedcluster NAME
  only: [hosted]
  why: Add .{apps_domain} to spec.configuration.proxy.noProxy.

trust-ca-in-cluster:
- change: oc -n openshift-config create configmap custom-ca --from-file=ca-bundle.crt=CA_FILE && oc patch proxy cluster --type=merge -p '{"spec":{"trustedCA":{"name":"custom-ca"}}}'
  why: This makes the cluster trust the CA. If spec.trustedCA already names a ConfigMap, add the CA to that one instead.

replace-router-certificate:
- change: oc -n openshift-ingress create secret tls SECRET --cert=FULL_CHAIN_FILE --key=KEY_FILE --dry-run=client -o yaml | oc apply -f -
  why: >-
    SECRET is the IngressController's spec.defaultCertificate. The file has the certificate for the wildcard of the apps
    domain first, then each intermediate, and ends in a newline.

show-login-certificate:
- run: openssl s_client -connect {login_host}:443 -servername {login_host} -showcerts </dev/null
  why: This shows the chain that is really served. If it is a load balancer's or a proxy's, make that pass TLS through.

sync-clocks:
- run: oc debug node/{node} -- chroot /host chronyc tracking
  why: >-
    Do this for each node. Correct the clock that is wrong, and give chrony an NTP server that the nodes can reach. A
    hypervisor or a BIOS that keeps local time sets clocks wrong at boot.
- run: date -u
  why: Check this machine's clock too, and that of the machine which ran the installer or runs the provider.

oauth-log:
- run: oc -n openshift-authentication logs -l app=oauth-openshift --tail=200 | portcullis doctor -
  except: [hosted, portcullis, openshift3]
  why: The OAuth server logs the real error of a failed login.
- run: oc -n CONTROL_PLANE_NAMESPACE logs -l app=oauth-openshift --tail=200 | portcullis doctor -
  only: [hosted]
  why: On the management cluster. The OAuth server logs the real error of a failed login.
- run: kubectl -n openshift-authentication logs deployment/portcullis --all-pods | grep '"decision":"deny"'
  only: [portcullis]
  why: The field reason says why a login was refused.
- run: master-logs api api 2>&1 | portcullis doctor -
  only: [openshift3]
  why: The master logs the real error of a failed login.

oauth-debug-log:
- change: oc patch authentications.operator cluster --type=merge -p '{"spec":{"logLevel":"Debug"}}'
  except: [hosted, portcullis, openshift3, dex]
  why: The OAuth pods then log each LDAP search and each refusal. Set it back to Normal afterwards.

edit-dex:
- change: kubectl -n DEX_NAMESPACE edit configmap dex
  why: Dex's settings may be in a Secret or in Helm values instead. Restart Dex afterwards.
- confirm: kubectl auth whoami
  why: Log in again. This then shows the person's name and groups.

edit-providers:
- use: edit-dex
  only: [dex]
- change: vi /etc/origin/master/master-config.yaml && master-restart api
  only: [openshift3]
  except: [dex]
  why: The providers are in oauthConfig, on every master.
- change: oc -n CLUSTERS_NAMESPACE edit hostedcluster NAME
  only: [hosted]
  except: [dex]
  why: The providers are in spec.configuration.oauth, on the management cluster.
- change: oc edit oauth cluster
  except: [dex, openshift3, hosted]
  why: The OAuth pods then restart, which takes a few minutes.

set-client-secret:
- change: oc -n {config_namespace} set data secret/{provider_secret} --from-file=clientSecret=FILE
  except: [dex, openshift3]
  why: The file holds the client secret, without a final newline.
- use: edit-providers
  why: Check clientID and clientSecret against the provider's.

set-bind-password:
- change: oc -n {config_namespace} set data secret/{provider_secret} --from-file=bindPassword=FILE
  except: [dex, openshift3]
  why: The file holds the bind password, without a final newline.
- use: edit-providers
  why: >-
    Check that bindDN is the account's full DN, or its userPrincipalName in Active Directory. In Dex the password is
    bindPW, and a dollar sign in it is read as a variable unless DEX_EXPAND_ENV is false.

set-provider-ca:
- change: oc -n {config_namespace} create configmap provider-ca --from-file=ca.crt=CA_FILE
  except: [dex, openshift3]
  why: The file holds the provider's root CA and its intermediates, in PEM. The key must be ca.crt.
- use: edit-providers
  why: Name the CA in the provider's ca. In Dex that is rootCA for LDAP, and rootCAs for OpenID.

search-directory:
- run: ldapsearch -x -H LDAP_URL -D {dn} -W -b BASE_DN FILTER
  why: Try the provider's own server, bind DN, base DN and filter. It must find exactly one entry for the person.

edit-oidc:
- change: oc edit authentications.config cluster
  only: [openshift]
  except: [hosted]
  why: The settings are in spec.oidcProviders.
- change: oc -n CLUSTERS_NAMESPACE edit hostedcluster NAME
  only: [hosted]
  why: The settings are in spec.configuration.authentication.
- change: vi /etc/kubernetes/manifests/kube-apiserver.yaml
  except: [openshift, hosted]
  why: >-
    Do this on every control-plane node, or in your installer's settings. With --authentication-config, edit that file.

show-token-claims:
- run: jq -R 'split(".")[1] | gsub("-";"+") | gsub("_";"/") | @base64d | fromjson' < ID_TOKEN_FILE
  why: >-
    This decodes the ID token without sending it anywhere. Look at iss, aud, exp, email_verified and the claim for the
    user name.

fresh-token:
- run: rm -rf ~/.kube/cache/oidc-login
  why: >-
    Remove the cached token, and any that is in the kubeconfig, and log in again. For Azure, run kubelogin
    remove-cache-dir.

stale-status:
- run: oc get nodes,csr && oc -n openshift-authentication-operator get pods
  why: The status is current only if the control-plane nodes are Ready and the operator is Running.
- run: oc -n openshift-authentication-operator get leases -o jsonpath='{..renewTime}'
  why: A running operator has renewed its Lease in the last few minutes.

gather-more:
- run: portcullis doctor --kubeconfig ADMIN_KUBECONFIG
  why: Doctor can ask the cluster itself, with a kubeconfig that needs no login.
- run: oc get clusteroperators,nodes,csr -o yaml | portcullis doctor -
  except: [portcullis]
  why: These objects show most faults of the cluster.
- use: oauth-log
- run: oc adm must-gather --dest-dir=must-gather && portcullis doctor must-gather
  except: [portcullis]
  why: This takes some minutes, and has everything.

unrecognised-by-client:
- run: oc login --loglevel=6 https://{api_host}:{api_port}
  why: The last request in this trace is the one that fails.
- use: oauth-log

unrecognised-by-oauth-server:
- use: oauth-debug-log
- run: oc -n openshift-authentication logs -l app=oauth-openshift --tail=200
  why: Log in again, and read the lines before the error. The provider's own log often says more.

unrecognised-by-dex:
- run: kubectl -n DEX_NAMESPACE logs deployment/dex --tail=200
  why: Set logger.level to debug, log in again, and read the lines before the error.

unrecognised-by-authentication-operator:
- run: oc get authentications.operator cluster -o yaml
  why: Each controller has its own condition here, with its whole message and the time when it began.
- run: oc -n openshift-authentication-operator logs deployment/authentication-operator --tail=200
  why: Look for the controller's name.

unrecognised-by-oauth-apiserver:
- run: oc -n openshift-oauth-apiserver logs -l app=openshift-oauth-apiserver --tail=200
  why: See whether all the pods have the error, and whether it goes on.

unrecognised-by-kube-apiserver:
- run: kubectl -n kube-system logs -l component=kube-apiserver --tail=200
  except: [openshift]
  why: Log in again, and read the lines from that moment.
- run: oc -n openshift-kube-apiserver logs -l app=openshift-kube-apiserver -c kube-apiserver --tail=200
  only: [openshift]
  why: Log in again, and read the lines from that moment.

unrecognised-by-console:
- run: oc -n openshift-console logs deployment/console --tail=200
  why: Log in again, and read the lines from that moment. If oc login works, only the console is affected.

unrecognised-by-ingress:
- run: oc -n openshift-ingress-operator get ingresscontroller default -o yaml
  why: The conditions say which part of the router is at fault.

unrecognised-by-hosted-control-plane:
- run: oc -n CONTROL_PLANE_NAMESPACE logs deployment/control-plane-operator --tail=200
  why: On the management cluster. This operator writes the condition.

register-callback:
- do: >-
    Register the exact redirect URI for the client at the provider. It is
    https://{login_host}/oauth2callback/{provider}, which ends in the provider's name with the same case.
  only: [openshift]
  except: [dex]
- do: >-
    Register the exact redirect URI from the browser's address bar for the client at the provider. For OpenShift that is
    the login address with /oauth2callback/ and the provider's name. For Dex it is its issuer with /callback, and for
    kubelogin http://localhost:8000.

handshake-hangs:
- do: >-
    Give the control-plane nodes more memory and CPU if they are overloaded. Otherwise lower the MTU of the VPN or the
    tunnel on the way, and try without HTTPS_PROXY.
- run: oc login https://{api_host}:{api_port} --certificate-authority=CA_FILE
  why: If only this machine fails, naming the CA spares it the search of the keychain.

providers-in-force:
- run: oc describe clusteroperator authentication && oc -n openshift-authentication get pods
  why: >-
    A provider is in force once the pods have restarted. While a Secret or a CA ConfigMap that it names is missing from
    openshift-config, they do not, and the operator says so.

restore-sccs:
- run: oc get pods -A -o custom-columns='POD:.metadata.name,SCC:.metadata.annotations.openshift\.io/scc' | grep -E 'oauth-openshift|^apiserver-'; oc get scc
  why: This shows which SCC the pods got, and each SCC's priority.
- change: oc edit scc SCC
  why: >-
    Take system:authenticated and system:serviceaccounts out of its groups, or remove its priority. Restore any default
    SCC that was changed.

manage-operator:
- change: oc patch authentications.operator cluster --type=merge -p '{"spec":{"managementState":"Managed"}}'
  why: If a tool of yours applies this object, put managementState in its copy too.

bypass-client-proxy:
- run: export NO_PROXY="$NO_PROXY",{api_host},.{apps_domain} no_proxy="$no_proxy",{api_host},.{apps_domain}
  why: Login needs both the API and the apps domain. Or unset HTTPS_PROXY and https_proxy.
