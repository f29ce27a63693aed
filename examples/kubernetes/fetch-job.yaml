# Without the webhook: two pods fetch one pinned revision themselves, and run `ringtune bench` with it.
# The ranks admit each other by a secret, so first:
#   kubectl create secret generic bench-secret --from-literal secret="$(openssl rand -hex 32)"
apiVersion: v1
kind: Service
metadata:
  name: fetched
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {batch.kubernetes.io/job-name: fetched}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: fetched
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      subdomain: fetched
      restartPolicy: Never
      initContainers:
        - name: ringtune
          image: localhost/ringtune:0.2.0
          args:
            - fetch
            - --url=http://ringtune-tuner.ringtune.svc:8080
            - --cluster=demo
            - --job=$(JOB_UID)
            - --out=/ringtune
          env:
            - name: RINGTUNE_READ_TOKEN
              valueFrom: {secretKeyRef: {name: ringtune-read-token, key: token, optional: true}}
            - name: JOB_UID
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/controller-uid']"}}
          volumeMounts: [{name: ringtune, mountPath: /ringtune}]
      containers:
        - name: bench
          image: localhost/ringtune:0.2.0
          command: [/ringtune/ringtune, exec, --]
          args: [/usr/local/bin/ringtune, bench, all_reduce, -b, 1K, -e, 1M]
          env:
            - name: RANK
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-completion-index']"}}
            - name: RINGTUNE_NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: RINGTUNE_SECRET
              valueFrom: {secretKeyRef: {name: bench-secret, key: secret}}
            - {name: WORLD_SIZE, value: "2"}
            - {name: MASTER_ADDR, value: fetched-0.fetched}
            - {name: MASTER_PORT, value: "29500"}
          volumeMounts:
            - {name: ringtune, mountPath: /ringtune, readOnly: true}
            - {name: shm, mountPath: /dev/shm}  # NCCL needs more than a pod's default of 64 MiB
      volumes:
        - {name: ringtune, emptyDir: {}}
        - {name: shm, emptyDir: {medium: Memory}}
