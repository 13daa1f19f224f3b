# OpenShift's OAuth API server, which stores the users and the tokens.

- name: oauth-apiserver-under-another-scc
  cause: oauth-apiserver-down
  patterns:
  - '(unable to validate against any security context constraint|runAsNonRoot).*openshift-oauth-apiserver|openshift-oauth-apiserver.*(unable to validate against any security context constraint|runAsNonRoot)'
  meaning: >-
    Its pods run under the wrong SecurityContextConstraints (SCC). A default SCC was edited, or one with a higher
    priority was given to all users.
  remedy:
  - use: restore-sccs
  - change: oc -n openshift-oauth-apiserver delete pods --all
    why: An SCC is chosen when a pod is created.
  examples:
  - 'Error: container has runAsNonRoot and image will run as root (pod: "apiserver-7d9c-a_openshift-oauth-apiserver")'

- name: aggregated-api-unreachable
  cause: oauth-apiserver-down
  patterns:
  - '(oauth|user)\.openshift\.io\S*:? (is )?not (ready|available)|v1\.(oauth|user)\.openshift\.io +openshift-\S+ +False'
  - 'unable to handle the request \(\w+ \w+\.(oauth|user)\.openshift\.io|(oauth|user)\.openshift\.io/v1: the server is currently unable'
  overrides: [identity-provider-config]
  or:
    causes: [cluster-network, etcd]
    run: oc -n openshift-oauth-apiserver get pods -o wide
    why: >-
      If the pods are ready, kube-apiserver cannot reach them over the pod network. If they are not, their logs usually
      show that etcd is slow or down.
  meaning: kube-apiserver cannot pass requests on to the pods that serve oauth.openshift.io and user.openshift.io.
  remedy:
  - use: oauth-apiserver-down
  examples:
  - 'APIServicesAvailable: "oauth.openshift.io.v1" is not ready: 503'
  - 'Error from server (ServiceUnavailable): the server is currently unable to handle the request (get users.user.openshift.io ~)'

- name: no-oauth-apiserver-pod
  cause: oauth-apiserver-down
  patterns:
  - 'no apiserver\.openshift-oauth-apiserver pods available'
  meaning: None of its pods is ready.
  remedy:
  - use: oauth-apiserver-down
  examples:
  - 'APIServerDeploymentAvailable: no apiserver.openshift-oauth-apiserver pods available on any node.'

- name: tokens-not-stored
  cause: oauth-apiserver-down
  severity: symptom
  patterns:
  - 'osin: .*(error saving (access|authorize)|error finding client)|Unable to create authorization: '
  overrides: [operator-config]
  meaning: The OAuth server cannot read its clients or store a token.
  remedy:
  - use: oauth-apiserver-down
  examples:
  - 'E0506 10:00:00.000000 1 osinserver.go:1] osin: error=server_error, error saving access token'

- name: oauth-apiserver-pod-missing
  cause: oauth-apiserver-down
  severity: partial
  patterns:
  - 'requested instances are unavailable for apiserver\.openshift-oauth-apiserver'
  meaning: >-
    One of its pods[[, {pod},]] is not ready. Each needs a control-plane node of its own, so one that is down or
    cordoned leaves a pod Pending.
  remedy:
  - run: oc get nodes && oc -n openshift-oauth-apiserver get pods -o wide
    why: Start or uncordon the node, or read the log of the pod that crashes.
  examples:
  - 'APIServerDeploymentDegraded: 1 of 3 requested instances are unavailable for apiserver.openshift-oauth-apiserver ()'

- name: oauth-apiserver-refuses
  cause: oauth-apiserver-down
  severity: partial
  to: [aggregated-api]
  failure: [refused, unavailable]
  meaning: Its pod[[ at {host}]] is not listening.
  remedy:
  - use: oauth-apiserver-down
  examples:
  - 'failing or missing response from https://10.128.0.9:8443/apis/user.openshift.io/v1: connect: connection refused'

- name: openshift-apis-not-ready
  cause: oauth-apiserver-down
  severity: symptom
  patterns:
  - 'APIServicesAvailable: PreconditionNotReady|authentication operator not available.*APIServerDeployment_NoPod|Could not update oauthclient .*check extension API servers|unable to handle the request \(\w+ routes\.route\.openshift\.io|timed out waiting for OAuthClients cache sync|oauth client for console does not exist and cannot be created|failed to get Osin OAuth client for token endpoint|(unable|Failed) to get \S+ (bootstrapped )?OAuth client|failed to retrieve service openshift-oauth-apiserver|unable to ensure existence of a bootstrapped OAuth client'
  meaning: OpenShift's own APIs are not being served.
  remedy:
  - run: oc get apiservices | grep False; oc get clusteroperators etcd kube-apiserver openshift-apiserver network
    why: Fix the first of these operators that is not available.
  examples:
  - 'APIServicesAvailable: PreconditionNotReady'
