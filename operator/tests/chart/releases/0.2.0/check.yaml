# Every field of this release's spec. Later definitions must accept the file as it is.
apiVersion: ringtune.dev/v1alpha1
kind: FabricCheck
metadata: {name: nightly}
spec:
  cluster: h100-east
  backend: Nccl
  ranksPerNode: 8
  thorough: true
  size: 64Mi
  resetHistory: false
  rackLabel: topology.example.com/rack
  maxNodes: 64
  schedule: "0 3 * * *"
  timeZone: Europe/Berlin
  immediate: true
  suspend: false
  startTimeoutSeconds: 900
  image: registry.example.com/team/training:1
  imagePullPolicy: Always
  imagePullSecrets: [{name: registry}]
  podTemplate: h200
  commandPrefix: [env]
  env: [{name: NCCL_IB_HCA, value: mlx5}]
  nodeSelector: {pool: h100}
  tolerations: [{key: pool, operator: Exists}]
  resources: {limits: {rdma/hca: 1}}
  annotations: {k8s.v1.cni.cncf.io/networks: roce}
  shmSize: 16Gi
status:
  phase: Scheduled
  conditions: []
  runs: 2
  failedRuns: 0
  nextRunTime: "2026-01-02T02:00:00Z"
  completionTime: "2026-01-01T02:05:00Z"
  result: {id: 0a1b2c3d-2, healthy: 61, slow: [gpu-7], failed: [gpu-9], unmeasured: [gpu-11], skipped: 3, pairs: 2016 of 2016}
