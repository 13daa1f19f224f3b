{{- if or .Values.spec.clusterVersion (not (has .Values.spec.attachment (list "webhook" "impersonate"))) }}
{{- fail "spec.attachment must be webhook or impersonate, without clusterVersion; portcullis install does the rest" }}
{{- end }}
{{- range without (keys .Values) "spec" "openshiftConfig" "openshift-config" "global" "enabled" }}{{ fail (printf "unknown value: %s" .) }}{{ end }}
{{- $definition := .Files.Get "crds/portcullises.portcullis.dev.yaml" | fromYaml }}
{{- $schema := (first $definition.spec.versions).schema.openAPIV3Schema.properties.spec }}
{{- include "portcullis.checkFields" (dict "schema" $schema "value" .Values.spec "path" "spec") }}

{{- /* Helm removes what it wrote before and does not write now. A login setting goes only if the values say so. */}}
{{- $spec := deepCopy .Values.spec }}
{{- $live := lookup "portcullis.dev/v1" "Portcullis" "" "cluster" }}
{{- if and (not $live) (lookup "v1" "ConfigMap" "openshift-authentication" "portcullis-bundle").data }}
{{- fail "Portcullis/cluster is missing, and a new one would replace its settings in force; `portcullis install` or `portcullis uninstall` restores it" }}
{{- end }}
{{- /* Helm stops owning a list that someone edits, and would still remove it. So a ConfigMap names what it wrote. */}}
{{- $written := lookup "v1" "ConfigMap" "openshift-authentication-operator" "portcullis-helm" | dig "data" "fields" "" | splitList "," }}
{{- $writes := list }}
{{- range $field := list "identityProviders" "tokenConfig" "templates" "providers" "sessions" "mfa" "access" "audit" "apiAudiences" }}
{{- $isHelms := has $field $written }}
{{- range $writer := dig "metadata" "managedFields" list $live }}
{{- if and (eq $writer.manager "helm") (hasKey (dig "fieldsV1" "f:spec" dict $writer) (print "f:" $field)) }}{{ $isHelms = true }}{{ end }}
{{- end }}
{{- if and $isHelms (not (hasKey $spec $field)) (hasKey $live.spec $field) }}{{ $spec = set $spec $field (get $live.spec $field) }}{{ end }}
{{- if hasKey $spec $field }}{{ $writes = append $writes $field }}{{ end }}
{{- end }}
apiVersion: portcullis.dev/v1
kind: Portcullis
metadata:
  name: cluster
  annotations:
    helm.sh/resource-policy: keep
    {{- if not (lookup "v1" "Namespace" "" "kube-system") }}
    portcullis.dev/printed: "true"
    {{- end }}
spec: {{ toJson $spec }}
{{- if $writes }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: portcullis-helm
  namespace: openshift-authentication-operator
data:
  fields: {{ join "," $writes }}
{{- end }}
