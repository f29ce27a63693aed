# The fields that this release added, with those in sweep.yaml. Later definitions must accept the file as it is.
apiVersion: ringtune.dev/v1alpha1
kind: SweepSchedule
metadata: {name: from-jobs}
spec:
  schedule: "@weekly"
  template:
    backend: Nccl
    fromJobs: {days: 14, maxNodes: 8, keepShape: false}
status:
  conditions:
    - {type: Ready, status: "True", reason: Scheduled, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}
  runs: 3
  lastRunTime: "2026-01-04T02:00:00Z"
  nextRunTime: "2026-01-11T02:00:00Z"
  image: registry.example.com/ringtune:0.2.0
  hardware: [NVIDIA-H100 with driver 550.54.15]
  changedHardware:
    nodes: {NVIDIA-H100 with driver 570.86.10: 4}
    since: "2026-01-05T00:00:00Z"
