# Tunes two shapes every Sunday, and whenever the image, the GPU model or the driver changes.
apiVersion: ringtune.dev/v1alpha1
kind: SweepSchedule
metadata:
  name: weekly
spec:
  schedule: "0 3 * * 0"
  timeZone: Europe/Berlin
  shapes:
    - {nodes: 1, ranksPerNode: 2}
    - {nodes: 2, ranksPerNode: 1}
  template:
    cluster: demo
    backend: Cpu
    budgetSeconds: 300
