# Two pods run `ringtune bench` with the profile of sweep.yaml. The label is all that asks for it.
# The ranks admit each other by a secret, so first:
#   kubectl create secret generic bench-secret --from-literal secret="$(openssl rand -hex 32)"
apiVersion: v1
kind: Service
metadata:
  name: bench
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {batch.kubernetes.io/job-name: bench}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: bench
  labels: {ringtune.dev/cluster: demo}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      subdomain: bench
      restartPolicy: Never
      containers:
        - name: bench
          image: localhost/ringtune:0.2.0
          args: [bench, all_reduce, -b, 1K, -e, 1M]
          env:
            - {name: RANK, valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-completion-index']"}}}
            - {name: RINGTUNE_SECRET, valueFrom: {secretKeyRef: {name: bench-secret, key: secret}}}
            - {name: WORLD_SIZE, value: "2"}
            - {name: MASTER_ADDR, value: bench-0.bench}
            - {name: MASTER_PORT, value: "29500"}
