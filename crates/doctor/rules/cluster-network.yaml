# The network plugin, connections between pods, and the cluster's own DNS.

- name: overlay-mtu-too-large
  cause: cluster-network
  patterns:
  - 'interface MTU \((?<link_mtu>\d+)\) is too small for specified overlay MTU \((?<needed_mtu>\d+)\)'
  - 'MTU \S+ of network interface \S+ is too small|Default interface MTU is less than VXLAN overhead|mtu-too-small'
  meaning: The node's network interface has a smaller MTU[[, {link_mtu},]] than the overlay needs[[, {needed_mtu}]].
  remedy:
  - do: >-
      Raise the MTU of the node's interface[[ to at least {needed_mtu}]], in DHCP or NetworkManager and on the switches
      and the hypervisor. Then reboot the node.
  - change: oc edit networks.operator cluster
    why: Or lower the cluster's MTU through spec.migration.mtu, to 100 below the smallest interface's.
  examples:
  - 'failed to start default node network controller: interface MTU (1400) is too small for specified overlay MTU (1500)'
  - 'Default interface MTU is less than VXLAN overhead, tainting node'

- name: network-plugin-not-ready
  cause: network-plugin
  patterns:
  - 'NetworkPluginNotReady|no CNI configuration file|Missing CNI default network|cni config uninitialized'
  overrides: [control-plane-node, worker-node, cluster-network]
  meaning: The kubelet finds no CNI configuration, which the OVN or SDN pod on its node should write.
  remedy:
  - use: network-plugin
  examples:
  - 'The master nodes not ready: node "m0" not ready because KubeletNotReady (NetworkPluginNotReady)'

- name: open-vswitch-fails
  cause: network-plugin
  patterns:
  - '(Failed to start|Dependency failed for) .*(Open ?vSwitch|OVS)|(ovs-configuration|ovsdb-server|ovs-vswitchd)\.service: .*failed|ovs-ctl.*no such user|openvswitch/db\.sock: database connection failed'
  meaning: Open vSwitch does not start on a node, and its network and its kubelet wait for that.
  remedy:
  - run: ssh core@{node} journalctl -b -u ovsdb-server -u ovs-configuration --no-pager | tail -50
    why: >-
      Usual causes are a missing user openvswitch or group hugetlbfs after an upgrade, and a default interface that
      cannot be moved to br-ex.
  examples:
  - 'systemd[1]: Failed to start Open vSwitch Database Unit.'

- name: network-pod-failing
  cause: cluster-network
  severity: partial
  patterns:
  - 'openshift-(sdn|ovn-kubernetes|multus)/(sdn|ovs|ovnkube[a-z-]*|multus)\W.*(not making progress|CrashLoopBackOff)|failed to run ovnkube|observed degraded networking'
  meaning: The network plugin's pod keeps failing on a node.
  remedy:
  - run: oc -n openshift-ovn-kubernetes logs -l app=ovnkube-node --all-containers --tail=20
    why: The last lines give the reason. With OpenShift SDN, the pods are app=sdn in openshift-sdn.
  examples:
  - 'DaemonSet "/openshift-ovn-kubernetes/ovnkube-node" rollout is not making progress'

- name: pod-gets-no-network
  cause: cluster-network
  severity: partial
  patterns:
  - 'failed to create pod network sandbox k8s_(oauth|router|console|apiserver|authentication|dns|ingress)'
  meaning: The network plugin cannot give a pod that login needs an address.
  remedy:
  - use: overlay-network
  examples:
  - 'Failed to create pod sandbox: failed to create pod network sandbox k8s_oauth-openshift-7c-a_openshift-authentication_1'

- name: cluster-dns-down
  cause: cluster-network
  patterns:
  - 'No (Core)?DNS (pods|DaemonSets) (are )?available'
  meaning: None of the cluster's DNS pods is running.
  remedy:
  - run: oc -n openshift-dns describe pods | grep -A8 Events
    why: The events say why they do not start.
  examples:
  - 'dns False True True 9m No DNS pods are available'

- name: cluster-dns-unreachable
  cause: cluster-network
  to: [route, provider, kubernetes-service]
  failure: [no-resolver]
  unless: 'failed to (open connector|get provider)|^\s*(error: |unable to connect|curl: )'
  overrides: [identity-provider-config]
  or:
    causes: [ingress-dns]
    run: oc -n openshift-dns logs -l dns.operator.openshift.io/daemonset-dns=default -c dns --tail=20
    why: >-
      Timeouts in this log mean that the upstream name server in the nodes' /etc/resolv.conf does not answer. If it has
      none, queries do not reach the DNS pods.
  meaning: A pod's DNS query[[ for {host}]][[ to {resolver}]] gets no answer.
  remedy:
  - use: overlay-network
  examples:
  - 'Get "https://oauth-openshift.apps.c.example/healthz": dial tcp: lookup oauth-openshift.apps.c.example on 172.30.0.10:53: read udp 10.128.0.9:4000->172.30.0.10:53: i/o timeout'

- name: service-name-unknown
  cause: cluster-network
  to: [kubernetes-service]
  failure: [no-such-host, serv-fail]
  meaning: The cluster's DNS does not know the cluster's own Services.
  remedy:
  - change: oc -n openshift-dns delete pods -l dns.operator.openshift.io/daemonset-dns=default
    why: This restarts the DNS pods. Their logs say whether they can reach the API.
  examples:
  - 'auth: Get https://kubernetes.default.svc/version: dial tcp: lookup kubernetes.default.svc on 172.30.0.10:53: no such host'

- name: service-times-out
  cause: cluster-network
  severity: partial
  to: [oauth-service, aggregated-api, kubernetes-service]
  failure: [timeout, no-route]
  meaning: >-
    A connection inside the cluster[[ to {host}]] gets no answer. A Service without pods would refuse it, so packets are
    lost between the nodes.
  remedy:
  - use: overlay-network
  examples:
  - 'OAuthServerServiceEndpointAccessibleControllerDegraded: Get "https://172.30.9.9:443/healthz": context deadline exceeded'

- name: some-pods-unreachable
  cause: cluster-network
  severity: partial
  patterns:
  - 'Too many DNS pods are unavailable|Not all desired DNS DaemonSets available|Unhealthy addresses found'
  meaning: The pods on some nodes cannot be reached.
  remedy:
  - use: overlay-network
  examples:
  - 'IngressStateEndpointsDegraded: Unhealthy addresses found: 10.129.0.7:Get https://10.129.0.7:6443/healthz: net/http: request canceled'
