{{- $monitor := .Values.monitoring.serviceMonitor }}
{{- if $monitor.enabled }}
{{- /* The metrics' own cluster label must win over any that Prometheus gives its targets. */}}
{{- $endpoint := dict "interval" $monitor.interval "honorLabels" true }}
apiVersion: v1
kind: Service
metadata: {{- include "ringtune.metadata" (list . "operator") | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "ringtune.selector" (list . "operator") | nindent 4 }}
  ports: [{name: http, port: 8081, targetPort: health}]
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "ringtune.monitoringMetadata" (list . "operator" $monitor) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "ringtune.selector" (list . "operator") | nindent 6 }}
  endpoints: [{{ merge (dict "port" "http") $endpoint | toJson }}]
---
{{- $scheme := include "ringtune.scheme" . }}
{{- $tuner := dict "port" $scheme "scheme" $scheme }}
{{- $tls := .Values.tls }}
{{- if $tls.existingSecret }}
{{- /* Prometheus connects to each pod's address, which no certificate names. */}}
{{- $ca := dict "secret" (dict "name" $tls.existingSecret "key" $tls.caKey) }}
{{- $_ := set $tuner "tlsConfig" (dict "serverName" (include "ringtune.tunerHost" .) "ca" $ca) }}
{{- end }}
{{- with include "ringtune.readToken" . | fromJson }}
{{- $_ := set $tuner "authorization" (dict "credentials" .) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "ringtune.monitoringMetadata" (list . "tuner" $monitor) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "ringtune.selector" (list . "tuner") | nindent 6 }}
  endpoints: [{{ merge $tuner $endpoint | toJson }}]
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "ringtune.monitoringMetadata" (list . "agents" $monitor) | nindent 2 }}
spec:
  namespaceSelector: {matchNames: {{ include "ringtune.namespaces" . }}}
  selector:
    matchLabels: {app.kubernetes.io/managed-by: ringtune-operator, app.kubernetes.io/component: agent}
  endpoints: [{{ merge (dict "port" "metrics") $endpoint | toJson }}]
{{- end }}

{{- $alerts := .Values.monitoring.prometheusRule }}
{{- if $alerts.enabled }}
{{- $text := .Files.Get "alerts/rules.yaml" | replace "> 30 * 86400" (printf "> %d * 86400" (int $alerts.maxProfileAgeDays)) }}
{{- /* Another release's tuner must not pass for this one's. */}}
{{- $text = replace "ringtune_database_up" (printf "ringtune_database_up{namespace=%q}" .Release.Namespace) $text }}
{{- $group := first (fromYaml $text).groups }}
{{- $rules := list }}
{{- $names := list }}
{{- range $group.rules }}
{{- $names = append $names .alert }}
{{- if not (has .alert $alerts.disabled) }}
{{- $rules = append $rules (set . "labels" (merge dict $alerts.alertLabels .labels)) }}
{{- end }}
{{- end }}
{{- range $alerts.disabled }}
{{- if not (has . $names) }}
{{- fail (printf "monitoring.prometheusRule.disabled: there is no alert %s; choose from %s" . (join ", " (uniq $names))) }}
{{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "ringtune.monitoringMetadata" (list . "alerts" $alerts) | nindent 2 }}
spec:
  groups: {{- list (set $group "rules" $rules) | toYaml | nindent 4 }}
{{- end }}

{{- if .Values.monitoring.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "ringtune.monitoringMetadata" (list $ (printf "dashboard-%s" (base $path | trimSuffix ".json")) $.Values.monitoring.dashboards) | nindent 2 }}
data:
  ringtune-{{ base $path }}: {{ $.Files.Get $path | quote }}
{{- end }}
{{- end }}
