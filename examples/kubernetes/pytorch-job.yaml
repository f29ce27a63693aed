# A Kubeflow PyTorchJob. Put in your own image and script.
# Its pods are not told the job's UID, so the pin goes by name. `kubectl create -f` gives each run a new one.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  generateName: train-
spec:
  nprocPerNode: "8"
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      restartPolicy: OnFailure
      template: &pod
        spec:
          initContainers:
            - name: ringtune
              image: localhost/ringtune:0.1.0
              args:
                - fetch
                - --url=http://ringtune-tuner.ringtune.svc:8080
                - --cluster=demo
                - --job=$(NAMESPACE)/train
                - --run=$(JOB_NAME)
                - --out=/ringtune
              env:
                - name: RINGTUNE_READ_TOKEN
                  valueFrom: {secretKeyRef: {name: ringtune-read-token, key: token, optional: true}}
                - name: NAMESPACE
                  valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
                - name: JOB_NAME
                  valueFrom: {fieldRef: {fieldPath: "metadata.labels['training.kubeflow.org/job-name']"}}
              volumeMounts: [{name: ringtune, mountPath: /ringtune}]
          containers:
            - name: pytorch
              image: my-training-image
              command: [/ringtune/ringtune, exec, --]
              # Kubeflow gives torchrun its nodes, rank and rendezvous in PET_ variables.
              args: [torchrun, train.py]
              resources: {limits: {nvidia.com/gpu: 8}}
              volumeMounts:
                - {name: ringtune, mountPath: /ringtune, readOnly: true}
                - {name: shm, mountPath: /dev/shm}
          volumes:
            - {name: ringtune, emptyDir: {}}
            - {name: shm, emptyDir: {medium: Memory}}
    Worker:
      replicas: 1
      restartPolicy: OnFailure
      template: *pod
