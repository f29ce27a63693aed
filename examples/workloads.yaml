# ringtune tune examples/workloads.yaml
apiVersion: ringtune.dev/v1alpha1
kind: Sweep
metadata: {name: resnet}
spec:
  budgetSeconds: 120
  collectives: []             # only the sizes that the workload sends
  workloads:
    - {name: resnet, preset: ResNet50, batch: 8}
