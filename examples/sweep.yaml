# ringtune tune examples/sweep.yaml
apiVersion: ringtune.dev/v1alpha1
kind: Sweep
metadata:
  name: four-ranks
spec:
  cluster: workstation # the name that the profile is published under
  backend: Cpu
  nodes: 1
  ranksPerNode: 4
  collectives: [AllReduce, Broadcast]
  sizes: {min: 1Ki, max: 4Mi, factor: 4}
  datatype: Bf16
  budgetSeconds: 120
  search:
    channels: [1, 2, 4]
    chunkSizes: [32Ki, 128Ki, 512Ki]
