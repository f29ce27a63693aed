{{- /* Helm never upgrades what is in crds/, so these are templates. */}}
{{- if .Values.crds.create }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{- $definition := $.Files.Get $path | fromYaml }}
{{- $_ := set $definition.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- $_ := set $definition.metadata "labels" (include "ringtune.labels" (list $ "definition") | fromYaml) }}
---
{{ toYaml $definition }}
{{- end }}
{{- end }}
