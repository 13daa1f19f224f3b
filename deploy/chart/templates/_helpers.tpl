{{- /* Not empty if Helm would leave this object in place. */}}
{{- define "portcullis.isKept" }}
{{- if eq (dig "metadata" "annotations" "helm.sh/resource-policy" "" .) "keep" }}true{{ end }}
{{- end }}

{{- /* Fails at a field of .value that .schema lacks. .path names the value. */}}
{{- define "portcullis.checkFields" }}
{{- if and (kindIs "slice" .value) (hasKey .schema "items") }}
  {{- range $position, $item := .value }}
    {{- include "portcullis.checkFields" (dict "schema" $.schema.items "value" $item "path" (printf "%s.%d" $.path $position)) }}
  {{- end }}
{{- else if and (kindIs "map" .value) (or .schema.properties .schema.additionalProperties) }}
  {{- range $key, $field := .value }}
    {{- $path := printf "%s.%s" $.path $key }}
    {{- $schema := $.schema.additionalProperties | default (get ($.schema.properties | default dict) $key) }}
    {{- if not $schema }}{{ fail (printf "unknown field: %s" $path) }}{{ end }}
    {{- include "portcullis.checkFields" (dict "schema" $schema "value" $field "path" $path) }}
  {{- end }}
{{- end }}
{{- end }}
