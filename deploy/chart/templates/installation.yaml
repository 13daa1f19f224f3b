{{- if or .Values.spec.clusterVersion (not (has .Values.spec.attachment (list "webhook" "impersonate"))) }}
{{- fail "spec.attachment must be webhook or impersonate, without clusterVersion; portcullis install does the rest" }}
{{- end }}
{{- $spec := deepCopy .Values.spec }}
{{- if eq $spec.attachment "webhook" }}{{ $spec = unset $spec "attachment" }}{{ end }}
apiVersion: portcullis.dev/v1
kind: Portcullis
metadata: {name: cluster}
spec: {{ toJson $spec }}
