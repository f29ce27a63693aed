{{- $selector := include "ringtune.selector" (list . "tuner") | fromYaml }}
apiVersion: v1
kind: Service
metadata:
  {{- include "ringtune.metadata" (list . "tuner") | nindent 2 }}
  annotations: {{ toJson (default dict .Values.tuner.service.annotations) }}
spec:
  type: {{ .Values.tuner.service.type }}
  selector: {{ toJson $selector }}
  ports: [{name: http, port: {{ .Values.tuner.service.port }}, targetPort: http}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "ringtune.metadata" (list . "tuner") | nindent 2 }}
spec:
  replicas: {{ .Values.tuner.replicas }}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata: {{- include "ringtune.podMetadata" (list . "tuner" dict) | nindent 6 }}
    spec:
      {{- include "ringtune.pod" (list . .Values.tuner) | nindent 6 }}
      {{- if not .Values.tuner.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector: {matchLabels: {{ toJson $selector }}}
      {{- end }}
      automountServiceAccountToken: false
      containers:
        - name: tuner
          {{- include "ringtune.container" (list . .Values.image .Values.tuner) | nindent 10 }}
          args: [serve, "--listen=:8080", --database-wait=240]
          env:
            {{- include "ringtune.tokenVariable" . | nindent 12 }}
            - name: RINGTUNE_DATABASE_URL
            {{- if .Values.database.existingSecret }}
              valueFrom:
                secretKeyRef: {name: {{ quote .Values.database.existingSecret }}, key: {{ quote .Values.database.key }}}
            {{- else }}
              value: postgres://ringtune@{{ include "ringtune.fullname" . }}-postgres.{{ .Release.Namespace }}.svc/postgres
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: {{ include "ringtune.credentials" . }}, key: postgres-password}
            {{- end }}
            {{- range .Values.tuner.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports: [{name: http, containerPort: 8080}]
          # It answers nothing until it has opened the database.
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 150}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 3, timeoutSeconds: 3}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          volumeMounts: {{ toJson (default list .Values.tuner.extraVolumeMounts) }}
      volumes: {{ toJson (default list .Values.tuner.extraVolumes) }}
{{- if gt (int .Values.tuner.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "ringtune.metadata" (list . "tuner") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ toJson $selector }}
{{- end }}
