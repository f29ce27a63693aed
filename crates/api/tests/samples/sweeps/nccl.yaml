apiVersion: ringtune.dev/v1alpha1
kind: Sweep
metadata: {name: nccl, labels: &team {team: ml}, annotations: {<<: *team, note: "two nodes"}}
spec:
  backend: Nccl
  nodes: 2
  ranksPerNode: 8
  groups: {tensor: 4, data: 2, pipeline: 2}
  collectives: [AllReduce, AllGather]
  sizes: {min: 1Ki, max: 1Gi, factor: 4}
  budgetSeconds: 6000
  search:
    algorithms: [Ring, Tree]
    protocols: [LL, Simple]
    channels: [2, 64]
    env: {NCCL_BUFFSIZE: [4194304]}
  workloads:
    - {name: layers, parallelism: Tensor, preset: Gpt2, batch: 2, gigaflops: 400000}
  env:
    - {name: A, value: b}
    - {name: B, valueFrom: {secretKeyRef: {name: c, key: d}}}
  nodeSelector: *team
  tolerations: [{key: gpu, operator: Exists}]
  resources: {limits: {memory: 64Gi, cpu: 8}}
