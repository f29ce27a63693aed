# torchrun in an Indexed Job. Put in your own image and script.
# Under a JobSet, whose Jobs each have a UID, take the label jobset.sigs.k8s.io/jobset-uid instead.
apiVersion: v1
kind: Service
metadata:
  name: train
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {batch.kubernetes.io/job-name: train}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      subdomain: train
      restartPolicy: Never
      initContainers:
        - name: ringtune
          image: localhost/ringtune:0.1.0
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
        - name: train
          image: my-training-image
          command: [/ringtune/ringtune, exec, --]
          args:
            - torchrun
            - --nnodes=2
            - --nproc-per-node=8
            - --node-rank=$(JOB_COMPLETION_INDEX)
            - --master-addr=train-0.train
            - --master-port=29500
            - train.py
          resources: {limits: {nvidia.com/gpu: 8}}
          volumeMounts:
            - {name: ringtune, mountPath: /ringtune, readOnly: true}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - {name: ringtune, emptyDir: {}}
        - {name: shm, emptyDir: {medium: Memory}}
