# Every field of this release. Later definitions and operators must accept the file as it is.
apiVersion: ringtune.dev/v1alpha1
kind: Sweep
metadata: {name: nccl}
spec:
  cluster: h100-east
  backend: Nccl
  nodes: 2
  ranksPerNode: 8
  collectives: [AllReduce, AllGather, ReduceScatter]
  sizes: {min: 4Ki, max: 1073741824, factor: 2}
  budgetSeconds: 1800
  datatype: Bf16
  transport: Auto
  groups: {tensor: 8, data: 2, pipeline: 1, context: 1, expert: 1}
  workloads:
    - {name: gpt2, preset: Gpt2, batch: 8, gigaflops: 300000, framework: Ddp, datatype: F16}
    - name: own
      parallelism: Sharded
      tensors: [{bytes: 64Mi, forwardMicros: 900, backwardMicros: 1800}]
  search:
    algorithms: [Ring, Tree, NVLS]
    protocols: [Simple, LL, LL128]
    channels: [2, 32]
    bucketSizes: [25Mi, 100Mi]
    env: {NCCL_NTHREADS: [256, "512"]}
  maxNoisePercent: 50
  requireApproval: true
  env:
    - {name: NCCL_IB_HCA, value: mlx5}
    - {name: ADDRESS, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
    - {name: LICENCE, valueFrom: {secretKeyRef: {name: site, key: licence, optional: true}}}
    - {name: FABRIC, valueFrom: {configMapKeyRef: {name: site, key: fabric, optional: true}}}
  suspend: false
  image: registry.example.com/team/training:1
  imagePullPolicy: Always
  imagePullSecrets: [{name: registry}]
  nodeSelector: {pool: h100}
  tolerations: [{key: pool, operator: Equal, value: h100, effect: NoExecute, tolerationSeconds: 60}]
  resources:
    requests: {cpu: 500m}
    limits: {rdma/hca: 1, memory: 64Gi}
  annotations: {k8s.v1.cni.cncf.io/networks: roce}
  queueName: research
  shmSize: 16Gi
  startTimeoutSeconds: 900
  backoffLimit: 5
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
