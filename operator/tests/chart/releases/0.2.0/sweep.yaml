# The fields that this release added, with those in schedule.yaml. Later definitions must accept the file as it is.
apiVersion: ringtune.dev/v1alpha1
kind: Sweep
metadata: {name: calls}
spec:
  backend: Nccl
  nodes: 2
  ranksPerNode: 8
  calls: [{collective: AllReduce, size: 25Mi, weight: 3, nodes: 1, ranks: 8}]
  podTemplate: h200
  commandPrefix: [env]
status: {phase: Queued, conditions: [], attempt: 0, failedAttempts: 0, trials: 0}
