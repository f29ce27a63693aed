# Mounts one revision, so its pods start and restart with no tuner at all.
# A Sweep names its ConfigMap in status.configMap.
# The ranks admit each other by a secret, so first:
#   kubectl create secret generic bench-secret --from-literal secret="$(openssl rand -hex 32)"
apiVersion: v1
kind: Service
metadata:
  name: mounted
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {batch.kubernetes.io/job-name: mounted}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: mounted
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      subdomain: mounted
      restartPolicy: Never
      containers:
        - name: bench
          image: localhost/ringtune:0.2.0
          args: [bench, all_reduce, -b, 1K, -e, 1M]
          env:
            - {name: RINGTUNE_PROFILE, value: /ringtune/profile.json}
            - name: RANK
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-completion-index']"}}
            - name: RINGTUNE_SECRET
              valueFrom: {secretKeyRef: {name: bench-secret, key: secret}}
            - {name: WORLD_SIZE, value: "2"}
            - {name: MASTER_ADDR, value: mounted-0.mounted}
            - {name: MASTER_PORT, value: "29500"}
          volumeMounts: [{name: ringtune, mountPath: /ringtune, readOnly: true}]
      volumes:
        - name: ringtune
          configMap: {name: ringtune-demo-r1}
