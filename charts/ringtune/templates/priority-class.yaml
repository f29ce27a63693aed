{{- if .Values.sweeps.priorityClass.create }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "ringtune.priorityClass" . | quote }}
  labels: {{- include "ringtune.labels" (list . "agent") | nindent 4 }}
description: Sweeps yield to training, and never take a GPU from anything.
value: {{ int .Values.sweeps.priorityClass.value }}
preemptionPolicy: Never
{{- end }}
