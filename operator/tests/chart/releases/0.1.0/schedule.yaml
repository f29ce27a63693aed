# Every field of this release, and those of a Sweep that only the engine has.
# Later definitions and operators must accept the file as it is.
apiVersion: ringtune.dev/v1alpha1
kind: SweepSchedule
metadata: {name: weekly}
spec:
  schedule: "0 3 * * 0"
  timeZone: Europe/Berlin
  immediate: true
  suspend: false
  shapes: [{nodes: 2}, {nodes: 4, ranksPerNode: 1}]
  settleSeconds: 600
  historyLimit: 2
  template:
    backend: Cpu
    transport: Tcp
    search: {chunkSizes: [64Ki]}
    workloads: [{name: resnet, preset: ResNet50, threads: 2}]
status:
  conditions:
    - {type: Ready, status: "True", reason: Scheduled, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}
  runs: 3
  lastRunTime: "2026-01-04T02:00:00Z"
  nextRunTime: "2026-01-11T02:00:00Z"
  image: registry.example.com/ringtune:0.1.0
  hardware: [NVIDIA-H100 with driver 550.54.15]
  changedHardware:
    nodes: {NVIDIA-H100 with driver 570.86.10: 4}
    since: "2026-01-05T00:00:00Z"
