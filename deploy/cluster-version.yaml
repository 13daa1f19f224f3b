# What the operator needs in order to keep ClusterVersion/version.
apiVersion: v1
kind: List
items:
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: "portcullis:cluster-version"}
  rules:
  - {apiGroups: [config.openshift.io], resources: [clusteroperators], verbs: [list, watch]}
  - {apiGroups: [config.openshift.io], resources: [clusterversions], verbs: [create]}
  - {apiGroups: [config.openshift.io], resources: [clusterversions], resourceNames: [version], verbs: [list, watch]}
  - {apiGroups: [config.openshift.io], resources: [clusterversions/status], resourceNames: [version], verbs: [update]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: "portcullis:cluster-version"}
  roleRef: {kind: ClusterRole, name: "portcullis:cluster-version", apiGroup: rbac.authorization.k8s.io}
  subjects: [{kind: ServiceAccount, name: portcullis-operator, namespace: openshift-authentication-operator}]
