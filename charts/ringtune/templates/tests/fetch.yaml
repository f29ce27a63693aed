# Pins a job, as a job's init container does. That takes the Service, the tuner and a write to its database.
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
      args: [fetch, "--url={{ include "ringtune.tunerUrl" . }}", --cluster=helm-test, --job=helm-test, --timeout=60]
      env:
        {{- include "ringtune.caVariable" . | nindent 8 }}
        {{- include "ringtune.readTokenVariable" . | nindent 8 }}
      volumeMounts: [{name: ringtune, mountPath: /ringtune}]
  volumes: [{name: ringtune, emptyDir: {}}]
