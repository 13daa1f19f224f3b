# The pods of OpenShift's OAuth server, and the settings that keep them from starting.

- name: oauth-pod-under-another-scc
  cause: oauth-pods-down
  patterns:
  - 'tls-ca-bundle\.pem\S* (Permission denied|Read-only file system|Operation not permitted)'
  - 'oauth-openshift.*(unable to validate against any security context constraint|runAsNonRoot)'
  meaning: >-
    The pods run under the wrong SecurityContextConstraints (SCC). A default SCC was edited, or one with a higher
    priority was given to all users.
  remedy:
  - use: restore-sccs
  - change: oc -n openshift-authentication delete pods --all
    why: An SCC is chosen when a pod is created.
  examples:
  - 'cp: cannot remove ''/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem'': Permission denied'
  - 'pods "oauth-openshift-7c-" is forbidden: unable to validate against any security context constraint'

- name: custom-page-invalid
  cause: identity-provider-config
  patterns:
  - 'template is missing parameter|SetUp failed for volume "v4-0-config-user-template'
  overrides: [oauth-pods-down]
  meaning: A custom login page is missing, or lacks a field that the OAuth server needs.
  remedy:
  - use: edit-providers
    why: Remove the page from spec.templates, or make its Secret anew from oc adm create-login-template.
  examples:
  - 'F0506 10:00:00.000000 1 cmd.go:1] template is missing parameter {{ .Action }}'

- name: provider-name-in-a-url
  cause: identity-provider-config
  patterns:
  - 'panic: .*"/(login|oauth2callback)/(?<provider>[^"]+)"|multiple registrations for /(login|oauth2callback)'
  overrides: [oauth-pods-down]
  meaning: >-
    A provider's name[[, {provider},]] is part of a URL, and the OAuth server does not start if it has a space or is
    used twice.
  remedy:
  - use: edit-providers
    why: >-
      Rename the provider, without spaces. Its people then get new Identities, so set mappingMethod to add or delete the
      old ones.
  examples:
  - 'panic: parsing "/login/Our Staff": at offset 0: invalid method "/login/Our"'

- name: oauth-server-stops
  cause: oauth-pods-down
  severity: symptom
  patterns:
  - 'github\.com/openshift/oauth-server/pkg/\S+\(|error reading sessionSecretsFile|error building (authentication|OAuth)'
  meaning: The OAuth server stops with a fatal error, most often over a provider or a custom page that was changed last.
  remedy:
  - use: edit-providers
    why: Undo the last change, and read the first line of the error.
  examples:
  - 'github.com/openshift/oauth-server/pkg/oauthserver.(*Config).WithOAuth(0xc0)'

- name: provider-secret-not-mounted
  cause: identity-provider-config
  patterns:
  - 'SetUp failed for volume "v4-0-config-user-idp-.*(not found|non-existent)'
  overrides: [oauth-pods-down]
  meaning: A provider's Secret or ConfigMap is missing from openshift-config, or has the wrong key.
  remedy:
  - run: oc -n openshift-config describe secrets,configmaps
    why: Create the object that the provider names. The key must be htpasswd, clientSecret, bindPassword or ca.crt.
  examples:
  - 'MountVolume.SetUp failed for volume "v4-0-config-user-idp-0-file-data" : references non-existent secret key: htpasswd'

- name: service-ca-not-injected
  cause: oauth-pods-down
  patterns:
  - 'has no service CA data|Failed to get system serving cert secret|v4-0-config-system-service-ca" CM is empty|failed handling service CA|Unable to get or create system service CA|SetUp failed for volume "v4-0-config-system-(serving-cert|service-ca)'
  meaning: The service CA has not issued the OAuth server's certificate.
  remedy:
  - run: oc describe clusteroperator service-ca && oc -n openshift-service-ca get pods
    why: Fix what it reports, or restart its pod.
  examples:
  - 'SystemServiceCAConfigDegraded: Config "v4-0-config-system-service-ca" has no service CA data'

- name: oauth-config-not-written
  cause: oauth-pods-down
  severity: one-of-several
  patterns:
  - 'SetUp failed for volume "v4-0-config-.*not found'
  meaning: The pods wait for configuration that the operator writes only once a router has admitted the OAuth Route.
  remedy:
  - run: oc -n openshift-ingress get pods -o wide && oc get nodes,csr
    why: If the routers are Pending, bring up the workers and approve their CSRs.
  - run: oc describe clusteroperator authentication
    why: Otherwise this says what the operator waits for.
  examples:
  - 'MountVolume.SetUp failed for volume "v4-0-config-system-cliconfig" : configmap "v4-0-config-system-cliconfig" not found'

- name: oauth-image-not-pulled
  cause: oauth-pods-down
  severity: one-of-several
  patterns:
  - 'oauth-openshift-\S+.*(ImagePullBackOff|ErrImagePull|Back-off pulling)'
  meaning: The node cannot pull the image of the pod[[ {pod}]].
  remedy:
  - run: oc -n openshift-authentication describe pod {pod} | grep -A8 Events
    why: This has the registry's error. Repair the pull secret in openshift-config, the mirror, or the proxy.
  examples:
  - 'oauth-openshift-7c-a 0/1 ImagePullBackOff 0 1h'

- name: oauth-pod-evicted
  cause: oauth-pods-down
  severity: partial
  patterns:
  - 'oauth-openshift\S*.*(DiskPressure|MemoryPressure|disk-pressure|memory-pressure|low on resource|OOMKilled)'
  meaning: A control-plane node is short of disk space or memory, and has stopped the pod[[ {pod}]].
  remedy:
  - run: oc describe nodes -l node-role.kubernetes.io/master | grep -E '^Name:|Pressure'
    why: Free disk space on the node that is under pressure, or give it a larger disk or more memory.
  examples:
  - 'Warning Evicted pod/oauth-openshift-7c-a The node was low on resource: ephemeral-storage.'

- name: oauth-pod-not-scheduled
  cause: oauth-pods-down
  severity: one-of-several
  patterns:
  - 'oauth-openshift\S*.*(FailedScheduling|0/\d+ nodes are available|\d/\d +Pending)|unavailable for oauth-openshift.*pending'
  meaning: No control-plane node can take the pod[[ {pod}]].
  remedy:
  - run: oc get nodes -l node-role.kubernetes.io/master && oc -n openshift-authentication describe pods | grep -A5 Events
    why: Start or uncordon the node, or give it more CPU and memory.
  - change: oc edit scheduler cluster
    why: A defaultNodeSelector that leaves out the control-plane nodes also keeps the pods Pending.
  examples:
  - 'oauth-openshift-7c-a 0/1 Pending 0 1h'

- name: oauth-pod-crashes
  cause: oauth-pods-down
  severity: one-of-several
  patterns:
  - 'oauth-openshift-\S+ .*(Back-off restarting|CrashLoopBackOff)|Unhealthy pods found|unavailable for oauth-openshift.*(crash|waiting in)'
  meaning: >-
    The pod[[ {pod}]] starts and stops again, often because of a provider's URL or CA, a custom page, or a changed SCC.
  remedy:
  - run: oc -n openshift-authentication logs {pod} --previous | portcullis doctor -
    why: The last lines give the reason.
  examples:
  - 'oauth-openshift-7c-a 0/1 CrashLoopBackOff 12 (2m ago) 1h'

- name: no-oauth-pod
  cause: oauth-pods-down
  patterns:
  - 'no oauth-openshift\.openshift-authentication pods available'
  meaning: None of its pods is ready.
  remedy:
  - use: oauth-pods-down
  examples:
  - 'OAuthServerDeploymentAvailable: no oauth-openshift.openshift-authentication pods available on any node.'

- name: oauth-pod-missing
  cause: oauth-pods-down
  severity: partial
  patterns:
  - 'requested instances are unavailable for oauth-openshift'
  meaning: One of its pods is not ready. That is normal while a control-plane node restarts.
  remedy:
  - use: oauth-pods-down
  examples:
  - 'OAuthServerDeploymentDegraded: 1 of 3 requested instances are unavailable for oauth-openshift.openshift-authentication ()'

- name: oauth-service-empty
  cause: oauth-pods-down
  severity: symptom
  patterns:
  - 'No (subsets|endpoints) found for (the endpoints of )?oauth-server|endpoints for oauth-server are reporting ''not ready''|oauth service endpoints are not ready|IngressStateEndpoints_|OAuthServerDeployment_(NoPod|NoReplicas|NoDeployment)'
  - 'Failed to get oauth-openshift end?points|(endpoints|deployments?\.apps|services?) "oauth-openshift" not found|not all deployment replicas are ready|\b0 available replicas found for OAuth|availableReplicas==0|deployment/openshift-authentication: could not be retrieved'
  meaning: Its Service has no ready pod.
  remedy:
  - use: oauth-pods-down
  examples:
  - 'IngressStateEndpointsDegraded: No subsets found for the endpoints of oauth-server'
  - 'OAuthVersionDeploymentDegraded: deployment.apps "oauth-openshift" not found'

- name: oauth-service-refuses
  cause: oauth-pods-down
  severity: symptom
  to: [oauth-service]
  failure: [refused, unavailable]
  meaning: Its Service refuses connections, as one without a ready pod does.
  remedy:
  - use: oauth-pods-down
  examples:
  - 'OAuthServerServiceEndpointAccessibleControllerDegraded: Get "https://172.30.9.9:443/healthz": connect: connection refused'
