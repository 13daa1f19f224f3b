# The gateway's account, which can only impersonate. No pod runs as it: a replica asks for a short-lived token.
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: ServiceAccount
  metadata: {name: portcullis-gateway, namespace: openshift-authentication}
  automountServiceAccountToken: false
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: "portcullis:gateway"}
  rules:
  - {apiGroups: [""], resources: [users, groups, serviceaccounts], verbs: [impersonate]}
  # UIDs, and extra fields, each key of which is a resource of its own.
  - {apiGroups: [authentication.k8s.io], resources: ["*"], verbs: [impersonate]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: "portcullis:gateway"}
  roleRef: {kind: ClusterRole, name: "portcullis:gateway", apiGroup: rbac.authorization.k8s.io}
  subjects: [{kind: ServiceAccount, name: portcullis-gateway, namespace: openshift-authentication}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: "portcullis:gateway", namespace: openshift-authentication}
  rules:
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [portcullis-gateway], verbs: [create]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: "portcullis:gateway", namespace: openshift-authentication}
  roleRef: {kind: Role, name: "portcullis:gateway", apiGroup: rbac.authorization.k8s.io}
  subjects: [{kind: ServiceAccount, name: portcullis, namespace: openshift-authentication}]
