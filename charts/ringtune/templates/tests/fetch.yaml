# Reaches the tuner as a job's init container does. That takes the Service, the read token and a write to the database.
apiVersion: v1
kind: Pod
metadata:
  {{- include "ringtune.metadata" (list . "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  {{- include "ringtune.pod" (list . .Values.operator) | nindent 2 }}
  automountServiceAccountToken: false
  restartPolicy: Never
  containers:
    - name: fetch
      {{- include "ringtune.container" (list . .Values.image .Values.operator) | nindent 6 }}
      args: [test-tuner, "{{ include "ringtune.tunerUrl" . }}"]
      env:
        {{- include "ringtune.caVariable" . | nindent 8 }}
        {{- include "ringtune.readTokenVariable" . | nindent 8 }}
