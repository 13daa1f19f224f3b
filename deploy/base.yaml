# Accounts, access rules and request priorities for every cluster. The CRDs are generated from the types in crates/api.
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: portcullis, namespace: openshift-authentication}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: portcullis-operator, namespace: openshift-authentication-operator}}

# What people who log in need. GKE refuses bindings to system:authenticated, which there is every Google account.
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: "portcullis:self"}
  rules:
  - {apiGroups: [user.openshift.io], resources: [users], resourceNames: ["~"], verbs: [get]}
  # This only lets a request reach a replica, which then checks the caller's rights on Users, Groups and the history.
  - &people-api
    apiGroups: [user.openshift.io]
    resources:
    - people
    - people/disable
    - people/enable
    - people/revoke
    - people/reset-mfa
    - people/invite
    - accessgrants
    - accessgrants/approve
    - accessgrants/deny
    - accessgrants/end
    - auditevents
    - providertests
    - clusters
    - clusters/invite
    - clusters/remove
    verbs: [get, list, create]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: "portcullis:self"}
  roleRef: {kind: ClusterRole, name: "portcullis:self", apiGroup: rbac.authorization.k8s.io}
  subjects: [{kind: Group, name: "system:authenticated:oauth"}, {kind: Group, name: "system:serviceaccounts"}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: "portcullis:own-tokens"}
  rules:
  - {apiGroups: [oauth.openshift.io], resources: [useroauthaccesstokens], verbs: [get, list, watch, delete]}
  # For `oc logout`. The server refuses another person's token unless the caller may also `get` it.
  - {apiGroups: [oauth.openshift.io], resources: [oauthaccesstokens], verbs: [delete]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: "portcullis:own-tokens"}
  roleRef: {kind: ClusterRole, name: "portcullis:own-tokens", apiGroup: rbac.authorization.k8s.io}
  subjects: [{kind: Group, name: "system:authenticated:oauth"}]
# kubeadmin's group.
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: "portcullis:cluster-admins"}
  roleRef: {kind: ClusterRole, name: cluster-admin, apiGroup: rbac.authorization.k8s.io}
  subjects: [{kind: Group, name: "system:cluster-admins"}]
# For an admin to bind to whoever may see people, their rights and the history, and change nothing.
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: "portcullis:auditor"}
  rules:
  - *people-api
  - {apiGroups: [user.openshift.io], resources: [users, groups], verbs: [get, list]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings, clusterrolebindings], verbs: [list]}
  - {apiGroups: [portcullis.dev], resources: [auditevents, clusters], verbs: [list]}
# For an admin to bind to whoever may suspend people and end their sessions. It lacks `invite` and `reset-mfa`, because
# either lets its holder take over an account.
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: "portcullis:helpdesk"}
  rules:
  - *people-api
  - {apiGroups: [user.openshift.io], resources: [users], verbs: [get, list, disable, enable, revoke]}
# For an admin to bind to Prometheus.
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: "portcullis:metrics"}
  rules: [{nonResourceURLs: [/metrics], verbs: [get]}]

# The replicas.
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: "portcullis:server"}
  rules:
  - {apiGroups: [store.portcullis.dev], resources: [records], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  # To learn what a `role:` scope covers.
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [get]}
  # For the projects of a person who may get some namespaces, but may not list them.
  - {apiGroups: [""], resources: [namespaces], verbs: [list]}
  # For those projects too, and to learn whether a name that has lost its holder still has rights.
  # A member watches them, in order to keep its hub's access review current.
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings, clusterrolebindings], verbs: [list, watch]}
  # Service accounts as clients, and the Routes that their annotations name.
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get]}
  - {apiGroups: [route.openshift.io], resources: [routes], verbs: [get]}
  # So that the console can say that login is down.
  - {apiGroups: [config.openshift.io], resources: [clusteroperators], resourceNames: [authentication], verbs: [get]}
  - {apiGroups: [portcullis.dev], resources: [portcullises], resourceNames: [cluster], verbs: [get]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: "portcullis:server"}
  roleRef: {kind: ClusterRole, name: "portcullis:server", apiGroup: rbac.authorization.k8s.io}
  subjects: &server [{kind: ServiceAccount, name: portcullis, namespace: openshift-authentication}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: "portcullis:server", namespace: openshift-authentication}
  rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [portcullis-bundle], verbs: [list, watch]}
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: "portcullis:server", namespace: openshift-authentication}
  roleRef: {kind: Role, name: "portcullis:server", apiGroup: rbac.authorization.k8s.io}
  subjects: *server
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: "portcullis:server", namespace: kube-system}
  roleRef: {kind: Role, name: extension-apiserver-authentication-reader, apiGroup: rbac.authorization.k8s.io}
  subjects: *server

# The operator. RBAC cannot limit `create` by name.
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: "portcullis:operator"}
  rules:
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [list, watch]}
  - {apiGroups: [portcullis.dev], resources: [portcullises], resourceNames: [cluster], verbs: [list, watch]}
  - {apiGroups: [portcullis.dev], resources: [portcullises/status], resourceNames: [cluster], verbs: [update]}
  # To learn which of these kinds the cluster has.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
    - authentications.config.openshift.io
    - authentications.operator.openshift.io
    - clusteroperators.config.openshift.io
    - ingressroutetcps.traefik.io
    - oauths.config.openshift.io
    verbs: [list, watch]
  - {apiGroups: [networking.k8s.io], resources: [ingressclasses], verbs: [list, watch]}
  - {apiGroups: [config.openshift.io], resources: [oauths], verbs: [create]}
  - {apiGroups: [config.openshift.io], resources: [oauths], resourceNames: [cluster], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [operator.openshift.io], resources: [kubeapiservers], resourceNames: [cluster], verbs: [list, watch]}
  - {apiGroups: [config.openshift.io, operator.openshift.io], resources: [authentications], verbs: [create]}
  - apiGroups: [config.openshift.io, operator.openshift.io]
    resources: [authentications]
    resourceNames: [cluster]
    verbs: [list, watch]
  - {apiGroups: [operator.openshift.io], resources: [authentications/status], resourceNames: [cluster], verbs: [update]}
  - {apiGroups: [config.openshift.io], resources: [clusteroperators], verbs: [create]}
  - {apiGroups: [config.openshift.io], resources: [clusteroperators], resourceNames: [authentication, console], verbs: [list, watch]}
  - {apiGroups: [config.openshift.io], resources: [clusteroperators/status], resourceNames: [authentication], verbs: [update]}
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [create]}
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1.oauth.openshift.io, v1.user.openshift.io]
    verbs: [list, watch, update, delete]
  - {apiGroups: [oauth.openshift.io], resources: [oauthclients], verbs: [create]}
  - apiGroups: [oauth.openshift.io]
    resources: [oauthclients]
    resourceNames: [openshift-browser-client, openshift-challenging-client, openshift-cli-client, portcullis-cli]
    verbs: [list, watch, update]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: "portcullis:operator"}
  roleRef: {kind: ClusterRole, name: "portcullis:operator", apiGroup: rbac.authorization.k8s.io}
  subjects: &operator [{kind: ServiceAccount, name: portcullis-operator, namespace: openshift-authentication-operator}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: "portcullis:operator", namespace: openshift-authentication-operator}
  rules:
  - {apiGroups: [""], resources: [secrets], verbs: [list, watch, create, update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [apps], resources: [deployments], resourceNames: [authentication-operator], verbs: [list, watch]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: "portcullis:operator", namespace: openshift-authentication}
  rules:
  - {apiGroups: [""], resources: [secrets], verbs: [list, watch, create, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch, create, update]}
  - {apiGroups: [""], resources: [pods, serviceaccounts], verbs: [list, watch]}
  - apiGroups: &workload-groups ["", apps, policy, networking.k8s.io, traefik.io]
    resources: &workload [services, deployments, poddisruptionbudgets, ingresses, ingressroutetcps]
    verbs: [create]
  - apiGroups: *workload-groups
    resources: *workload
    resourceNames: [portcullis, portcullis-api]
    verbs: [list, watch, update, delete]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: "portcullis:operator", namespace: default}
  rules:
  # For the API servers' port.
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], resourceNames: [kubernetes], verbs: [list, watch]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: "portcullis:operator", namespace: openshift-config}
  rules:
  - {apiGroups: [""], resources: [secrets, configmaps], verbs: [list, watch]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: "portcullis:operator", namespace: kube-system}
  rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [kubeadmin], verbs: [list, watch]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: "portcullis:operator", namespace: openshift-authentication-operator}
  roleRef: &operator-role {kind: Role, name: "portcullis:operator", apiGroup: rbac.authorization.k8s.io}
  subjects: *operator
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: "portcullis:operator", namespace: openshift-authentication}
  roleRef: *operator-role
  subjects: *operator
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: "portcullis:operator", namespace: openshift-config}
  roleRef: *operator-role
  subjects: *operator
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: "portcullis:operator-kubeadmin", namespace: kube-system}
  roleRef: *operator-role
  subjects: *operator
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: "portcullis:operator", namespace: default}
  roleRef: *operator-role
  subjects: *operator

# Without these, our requests would queue with every workload's, and login would fail just when a cluster is overloaded.
# A request that waits for a review holds a seat meanwhile, so reviews must not wait for one.
- apiVersion: flowcontrol.apiserver.k8s.io/v1
  kind: FlowSchema
  metadata: {name: portcullis-reviews}
  spec:
    matchingPrecedence: 2
    priorityLevelConfiguration: {name: exempt}
    rules:
    - subjects:
      - &server-account {kind: ServiceAccount, serviceAccount: {name: portcullis, namespace: openshift-authentication}}
      resourceRules:
      - apiGroups: [authentication.k8s.io, authorization.k8s.io]
        resources: [tokenreviews, subjectaccessreviews]
        verbs: [create]
        clusterScope: true
- apiVersion: flowcontrol.apiserver.k8s.io/v1
  kind: FlowSchema
  metadata: {name: portcullis}
  spec:
    matchingPrecedence: 1000
    priorityLevelConfiguration: {name: workload-high}
    distinguisherMethod: {type: ByUser}
    rules:
    - subjects:
      - *server-account
      - {kind: ServiceAccount, serviceAccount: {name: portcullis-operator, namespace: openshift-authentication-operator}}
      resourceRules:
      - {apiGroups: ["*"], resources: ["*"], verbs: ["*"], clusterScope: true, namespaces: ["*"]}
