# etcd is full, slow, or short of members.

- name: etcd-quota-exceeded
  cause: etcd-full
  patterns:
  - 'mvcc: database space exceeded|alarm:NOSPACE'
  overrides: [identity-provider-config]
  meaning: Its database has reached its quota, and it refuses every write.
  remedy:
  - use: etcd-full
  examples:
  - 'authentication False False True 5m logins cannot be stored, because etcd is full: etcdserver: mvcc: database space exceeded'

- name: etcd-slow-disk
  cause: etcd
  patterns:
  - 'failed to send out heartbeat on time|server is likely overloaded|slow fdatasync|wal: sync duration of|ReadIndex response took too long|etcd disk metrics exceeded'
  meaning: Its disk is too slow, or its node is short of CPU.
  remedy:
  - do: >-
      Move the control-plane nodes to faster storage, such as an SSD or NVMe that nothing else loads, and give them more
      CPU. etcd must sync a write within 10 ms.
  - run: oc debug node/{node} -- chroot /host iostat -x 5 3
    why: w_await is the time that a write takes, in ms.
  examples:
  - '{"level":"warn","msg":"leader failed to send out heartbeat on time; took too long"}'

- name: etcd-no-quorum
  cause: etcd
  patterns:
  - 'NoQuorum|\b(0 of \d|1 of [3-9]) members are available|etcd cluster is unavailable|no leader at term'
  overrides: [identity-provider-config]
  follows: [control-plane-node]
  meaning: Fewer than half of its members can reach each other, so it has no quorum.
  remedy:
  - do: >-
      Start the control-plane nodes that are down, and open TCP ports 2379 and 2380 between them. If most are lost for
      good, restore the cluster from an etcd backup.
  examples:
  - 'EtcdMembersAvailable: 1 of 3 members are available, m1 is unhealthy, m2 is unhealthy'

- name: etcd-times-out
  cause: etcd
  patterns:
  - 'etcdserver: (no leader|request timed out|too many requests)|\[-\]etcd(-readiness)? failed|error getting data from etcd'
  overrides: [identity-provider-config]
  meaning: Requests to it time out or find no leader, most often because of a slow disk or a lost member.
  remedy:
  - use: etcd
  examples:
  - 'APIServicesAvailable: rpc error: code = Unavailable desc = etcdserver: request timed out'

- name: etcd-never-started
  cause: etcd
  patterns:
  - 'pods? "etcd-(?<node>[^"]+)" not found'
  - 'missing required resources.*etcd-pod|no etcd (endpoints?|members) (addresses |are )?(found|present)|error.* setup.* etcd client|getting etcd client'
  follows: [control-plane-node]
  meaning: It has not started on the control-plane nodes[[, such as {node}]].
  remedy:
  - run: oc describe clusteroperator etcd && oc get nodes -o wide
    why: >-
      etcd's operator needs three Ready control-plane nodes, each with a host name of its own and an address in the
      machine network.
  - do: >-
      Check the nodes' forward and reverse DNS records, and keep the bootstrap machine until bootstrapping is complete.
    only: [installing]
  examples:
  - 'StaticPodsDegraded: pods "etcd-m0" not found'
  - 'InstallerControllerDegraded: missing required resources: [configmaps: config-1,etcd-pod-1]'

- name: etcd-member-down
  cause: etcd
  severity: partial
  patterns:
  - '\b(2 of [3-9]|3 of [4-9]) members are available(, (?<node>\S+) is unhealthy)?'
  - 'pods?/etcd-\S+ container.* is (waiting|terminated|not ready)|etcdserver: leader changed|prober detected unhealthy status|health check for peer'
  meaning: One member[[, on {node},]] is down or keeps losing contact.
  remedy:
  - use: etcd
  examples:
  - 'EtcdMembersDegraded: 2 of 3 members are available, m1 is unhealthy'
  - 'StaticPodsDegraded: pod/etcd-m1 container "etcd" is waiting: CrashLoopBackOff'

- name: etcd-unreachable
  cause: etcd
  severity: partial
  to: [etcd]
  failure: [refused, no-route, timeout, no-such-host]
  meaning: The member[[ at {host}]] does not answer.
  remedy:
  - use: etcd
  examples:
  - 'grpc: addrConn.createTransport failed to connect: dial tcp 192.0.2.5:2379: connect: connection refused'

- name: etcd-slow-request
  cause: etcd
  severity: warning
  patterns:
  - '(apply request|read-only range request).* took too long'
  meaning: Some requests are slow.
  remedy:
  - do: If there are many of these, give etcd a faster disk.
  examples:
  - '{"level":"warn","msg":"apply request took too long"}'
