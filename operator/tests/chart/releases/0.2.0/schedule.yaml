# The fields that this release added, with those in sweep.yaml. Later definitions must accept the file as it is.
apiVersion: ringtune.dev/v1alpha1
kind: SweepSchedule
metadata: {name: from-jobs}
spec:
  schedule: "@weekly"
  template:
    backend: Nccl
    fromJobs: {days: 14, maxNodes: 8, keepShape: false}
status: {conditions: [], runs: 0, hardware: []}
