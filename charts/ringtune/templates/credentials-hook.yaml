{{- define "ringtune.hookMetadata" }}
{{- include "ringtune.metadata" (list (first .) "credentials") }}
annotations:
  helm.sh/hook: pre-install,pre-upgrade
  helm.sh/hook-weight: {{ last . | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- $name := include "ringtune.credentials" . }}
{{- /* The arguments of each container. An existing Secret is never changed, so the read token has its own. */}}
{{- $secrets := dict }}
{{- if not (and .Values.token.existingSecret .Values.database.existingSecret) }}
{{- $_ := set $secrets "create" (list $name "token" "postgres-password") }}
{{- end }}
{{- if not (or .Values.readToken.existingSecret .Values.readToken.disabled) }}
{{- $_ := set $secrets "read-token" (list (include "ringtune.readTokenSecret" .) "token") }}
{{- end }}
{{- if $secrets }}
{{- if not .Values.rbac.create }}
{{- fail "with rbac.create false, no hook can make credentials; set token.existingSecret, readToken.existingSecret and database.existingSecret" }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "ringtune.hookMetadata" (list . 0) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "ringtune.hookMetadata" (list . 0) | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "ringtune.hookMetadata" (list . 1) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata: {{- include "ringtune.hookMetadata" (list . 2) | nindent 2 }}
spec:
  backoffLimit: 4
  template:
    metadata:
      labels: {{- include "ringtune.labels" (list . "credentials") | nindent 8 }}
      annotations: {{ toJson (default dict .Values.operator.podAnnotations) }}
    spec:
      {{- include "ringtune.pod" (list . .Values.operator) | nindent 6 }}
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      containers:
        {{- range $container, $arguments := $secrets }}
        - name: {{ $container }}
          {{- include "ringtune.container" (list $ $.Values.image $.Values.operator) | nindent 10 }}
          args: {{ prepend $arguments "create-secret" | toJson }}
        {{- end }}
{{- end }}
