# kubectl apply -f sweep.yaml && kubectl wait --for=condition=Complete --timeout=10m sweep/two-nodes
apiVersion: ringtune.dev/v1alpha1
kind: Sweep
metadata:
  name: two-nodes
spec:
  cluster: demo
  backend: Cpu
  nodes: 2
  ranksPerNode: 1
  collectives: [AllReduce]
  sizes: {min: 1Ki, max: 1Mi}
  budgetSeconds: 20
  maxNoisePercent: 100000   # for a demo cluster, whose nodes share their cores
