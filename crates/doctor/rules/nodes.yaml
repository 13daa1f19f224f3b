# Nodes that are down or cordoned, and kubelets that wait for their certificates.

- name: kubelet-client-csr-pending
  cause: pending-csrs
  severity: one-of-several
  patterns:
  - '\b(?<csr>csr-\S+) .*(node-bootstrapper|client-kubelet).* Pending'
  meaning: >-
    A kubelet has asked for a client certificate in {csr}, because its node is new or its certificate ran out during a
    shutdown. It runs no pods until that is approved. If every control-plane node is Ready, only a new node is waiting.
  remedy:
  - use: approve-csrs
  examples:
  - 'csr-x1 9m kubernetes.io/kube-apiserver-client-kubelet system:serviceaccount:mco:node-bootstrapper <none> Pending'

- name: csr-not-approved-automatically
  cause: pending-csrs
  severity: one-of-several
  patterns:
  - 'too many recent pending CSRs|CSR \S* ?not authorized|failed to find machine (for node|with InternalDNS)'
  meaning: The machine approver does not approve them, because it has too many or no Machine matches the node's name.
  remedy:
  - use: approve-csrs
  - do: Make each node's host name equal the InternalDNS address of its Machine, so that later requests are approved.
  examples:
  - 'csr_check.go:1] csr-x1: failed to find machine for node w0, cannot approve'

- name: kubelet-serving-csr-pending
  cause: pending-csrs
  severity: partial
  patterns:
  - '\b(?<csr>csr-\S+) .*system:node:(?<node>\S+).* Pending'
  meaning: The node {node} waits for its serving certificate in {csr}.
  remedy:
  - use: approve-csrs
  examples:
  - 'csr-x2 9m kubernetes.io/kubelet-serving system:node:w0 <none> Pending'

- name: kubelet-has-no-serving-certificate
  cause: pending-csrs
  severity: partial
  to: [kubelet]
  failure: [closed]
  meaning: The kubelet[[ at {host}]] has no serving certificate.
  remedy:
  - use: approve-csrs
  examples:
  - 'Error from server: Get "https://192.0.2.9:10250/containerLogs/a/b/c": remote error: tls: internal error'

- name: control-plane-node-cordoned
  cause: control-plane-node
  severity: one-of-several
  patterns:
  - '(?<node>\S+) +Ready,SchedulingDisabled +\S*(master|control-plane)'
  meaning: The node {node} is cordoned, so login's pods cannot run on it.
  remedy:
  - run: oc get machineconfigpools
    why: If an update is draining the node, wait for it. If the pool is degraded, fix what it reports.
  - change: oc adm uncordon {node}
    why: Otherwise let the node take pods again.
  examples:
  - 'm0 Ready,SchedulingDisabled control-plane,master 9d v1.31.2'

- name: control-plane-node-not-ready
  cause: control-plane-node
  severity: partial
  patterns:
  - 'The master nodes? ?(\(s\) "[^"]*" )?not ready(: node "(?<node>[^"]+)")?'
  - '(?<node>\S+) +(NotReady|Unknown)(,SchedulingDisabled)? +\S*(master|control-plane)\S* +\d'
  overrides: [worker-node]
  meaning: The node[[ {node}]] is off, or its kubelet cannot work or cannot reach the API.
  remedy:
  - use: approve-csrs
    why: After a shutdown, kubelets wait for new certificates.
  - use: kubelet-journal
  examples:
  - 'NodeControllerDegraded: The master nodes not ready: node "m1" not ready since 2031-05-06 because NodeStatusUnknown (Kubelet stopped posting node status.)'
  - 'm0 NotReady control-plane,master 9d v1.31.2'

- name: kubelet-not-registered
  cause: pending-csrs
  severity: symptom
  patterns:
  - '(Error getting node|kubelet\.go:\d+\]).*node "(?<node>[^"]+)" not found'
  or:
    causes: [api-dns, apiserver-down]
    run: ssh core@{node} journalctl -b -u kubelet --no-pager | portcullis doctor -
    why: The errors beside this one say whether the kubelet lacks a certificate, or cannot resolve or reach api-int.
  meaning: The kubelet of {node} cannot register with the API. After a shutdown its certificate has usually expired.
  remedy:
  - use: approve-csrs
  examples:
  - 'E0506 10:00:00.000000 1 kubelet.go:1] "Error getting node" err="node \"m0\" not found"'

- name: worker-node-cordoned
  cause: worker-node
  severity: one-of-several
  patterns:
  - '(?<node>\S+) +Ready,SchedulingDisabled +worker'
  meaning: The node {node} is cordoned.
  remedy:
  - change: oc adm uncordon {node}
    why: Let the node take pods again, unless oc get machineconfigpools shows that an update is draining it.
  examples:
  - 'w0 Ready,SchedulingDisabled worker 9d v1.31.2'

- name: workers-missing
  cause: worker-node
  severity: partial
  patterns:
  - 'minimum worker replica count .* not yet met'
  meaning: The workers' Machines have not become Nodes.
  remedy:
  - use: find-missing-nodes
  - use: approve-csrs
  examples:
  - 'Progressing: minimum worker replica count (2) not yet met: current running replicas 0'

- name: kubelet-silent
  cause: worker-node
  severity: partial
  patterns:
  - 'Kubelet stopped posting node status'
  meaning: A node is off, or its kubelet cannot reach the API.
  remedy:
  - use: approve-csrs
    why: After a shutdown, kubelets wait for new certificates.
  - use: kubelet-journal
  examples:
  - 'Ready Unknown NodeStatusUnknown Kubelet stopped posting node status.'
