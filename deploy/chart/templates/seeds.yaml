{{- /* These hold the admin's own configuration, so they are made only if they are missing, and never removed. */}}
{{- range list "openshift-config" "openshift-config-managed" "openshift-authentication" "openshift-authentication-operator" }}
{{- if not (lookup "v1" "Namespace" "" .) }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ . }}
  labels: {pod-security.kubernetes.io/enforce: restricted}
  annotations: {helm.sh/resource-policy: keep}
{{- end }}
{{- end }}
{{- if not (lookup "config.openshift.io/v1" "OAuth" "" "cluster") }}
---
apiVersion: config.openshift.io/v1
kind: OAuth
metadata:
  name: cluster
  annotations: {helm.sh/resource-policy: keep}
spec: {}
{{- end }}
