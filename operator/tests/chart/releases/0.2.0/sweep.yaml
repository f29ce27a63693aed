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
status:
  phase: Succeeded
  conditions:
    - type: Complete
      status: "True"
      reason: Published
      message: published revision 4
      lastTransitionTime: "2026-01-01T01:00:00Z"
      observedGeneration: 1
  progress: 100%
  trials: 120
  attempt: 2
  job: sweep-nccl-0a1b2c-2
  attemptStartTime: "2026-01-01T00:30:00Z"
  failedAttempts: 1
  retryTime: "2026-01-01T00:29:00Z"
  completionTime: "2026-01-01T01:00:00Z"
  revision: 4
  configMap: ringtune-h100-east-r4
  bestGain: 1.25x
