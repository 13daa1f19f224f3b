{{- $files := list "base" "console" "policies" }}
{{- if eq .Values.spec.attachment "impersonate" }}{{ $files = append $files "impersonate" }}{{ end }}
{{- range $files }}
{{- range (printf "files/%s.yaml" . | $.Files.Get | fromYaml).items }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
