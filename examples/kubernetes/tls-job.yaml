# Without the webhook: fetches from a tuner that has TLS and a read token. The Secret must be in the job's namespace.
apiVersion: batch/v1
kind: Job
metadata:
  name: tls
spec:
  template:
    spec:
      restartPolicy: Never
      initContainers:
        - name: ringtune
          image: localhost/ringtune:0.2.0
          args:
            - fetch
            - --url=https://ringtune-tuner.ringtune.svc:8080
            - --cluster=demo
            - --job=$(JOB_UID)
            - --out=/ringtune
          env:
            - name: JOB_UID
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/controller-uid']"}}
            - name: RINGTUNE_CA_CERT
              valueFrom: {secretKeyRef: {name: ringtune-reader, key: ca.crt}}
            - name: RINGTUNE_READ_TOKEN
              valueFrom: {secretKeyRef: {name: ringtune-reader, key: token}}
          volumeMounts: [{name: ringtune, mountPath: /ringtune}]
      containers:
        - name: bench
          image: localhost/ringtune:0.2.0
          command: [/ringtune/ringtune, exec, --]
          args: [/usr/local/bin/ringtune, bench, all_reduce, --ranks, "2", -b, 1K, -e, 1M]
          volumeMounts: [{name: ringtune, mountPath: /ringtune, readOnly: true}]
      volumes: [{name: ringtune, emptyDir: {}}]
