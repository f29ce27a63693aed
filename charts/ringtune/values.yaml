nameOverride: ""
fullnameOverride: ""

# The image of the operator, the tuner and the agents. The Containerfile builds it.
image:
  repository: localhost/ringtune
  # Without one, the chart's appVersion.
  tag: ""
  # A digest, as in sha256:..., wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
# As in [{name: registry}]. Sweeps use these too, so each of their namespaces needs a copy.
imagePullSecrets: []

# The only namespaces in which Sweeps run and revisions are written as ConfigMaps. They must exist.
# Without any, the release's own.
namespaces: []

# What the authors of Sweeps, SweepSchedules and FabricChecks may do. One who sets an image, a command, annotations or a
# variable from a Secret must be allowed to create pods or Jobs in that namespace.
authors:
  # The cluster names that each namespace may use beside its own name, as in {research: [h100-east]}. "*" is any.
  # A namespace that is the only one, and is not named here, may use any. So may an author with rights in all namespaces.
  clusters: {}
  # Leaves out both checks. Every author can then read the Secrets of its namespace, and publish under any name.
  trusted: false

crds:
  # Installs and upgrades the definitions. An uninstall keeps them, and so all Sweeps.
  create: true

rbac:
  create: true

# The operator's. No other pod is given access to Kubernetes, but for the hook's minute.
serviceAccount:
  create: true
  name: ""
  annotations: {}

# The token that writing to the tuner needs.
token:
  # Without one, a hook makes a random token once, in the Secret FULLNAME-credentials.
  existingSecret: ""
  key: token

# The token that jobs, Prometheus and browsers read from the tuner with. The operator keeps a copy in each of
# `namespaces`: the key `token` of the Secret FULLNAME-read-token.
readToken:
  # Without one, a hook makes a random token once.
  existingSecret: ""
  key: token
  # Lets any pod that reaches the tuner read from it and pin jobs.
  disabled: false

# HTTPS for the tuner.
tls:
  # A Secret with tls.crt and tls.key for FULLNAME-tuner.NAMESPACE.svc, as cert-manager makes. Renewals need no restart.
  existingSecret: ""
  # Its key for the issuer's certificate, which the operator, the agents and Prometheus are to trust.
  caKey: ca.crt

# An external PostgreSQL database. Naming one leaves the bundled one out.
database:
  # A Secret whose key holds postgres://USER:PASSWORD@HOST:PORT/DATABASE.
  existingSecret: ""
  key: url
  # The certificate of the server's issuer, unless that is a public one. The tuner insists on TLS and verifies the
  # server, unless the URL has an sslmode of its own.
  ca:
    existingSecret: ""
    key: ca.crt

retention:
  # How long samples are kept. Those that a live revision rests on stay longer.
  samplesDays: 90
  # How long an unused pin lasts, if its job has neither a UID nor a run.
  pinsDays: 28
  # For all clusters together.
  maxPins: 1000000
  # How long a watched job's records, findings and dumps are kept after its last report.
  jobsDays: 14

# Limits who can connect to the tuner and the operator. It needs a network plugin that enforces it.
# The operator, and all pods in `namespaces`, reach the tuner. The bundled database always admits only the tuner.
networkPolicy:
  enabled: false
  # Others that may reach the tuner, as NetworkPolicy peers: jobs in other namespaces, an ingress, or the nodes'
  # addresses for pods with hostNetwork. As in [{namespaceSelector: {matchLabels: {team: ml}}}].
  clients: []
  # Peers that may reach the tuner and the operator's metrics.
  # As in [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}].
  prometheus: []

# On OpenShift, the user and group ids that this file gives by default are left out, and OpenShift chooses them.
# With auto, Helm asks the cluster. `helm template` cannot, so give true there.
openShift: auto

# For the pods of the operator, the tuner, the hook and the test.
podSecurityContext: &podSecurityContext
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
# For their containers, and the bundled database's.
securityContext: &securityContext
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

operator:
  # One leads, and all serve the webhook. While none runs, the pods of labelled jobs wait.
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 64Mi}
  # The hook and the test are placed as the operator is.
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}
  extraEnv: []

# Tunes and watches the jobs that have the label ringtune.dev/cluster, or whose namespace has it.
webhook:
  enabled: true
  # Gives each pod a collector, so that the job's hangs and stragglers are named in its Events.
  watch: true
  # The namespaces in which the label works, as a label selector. kube-system is always left out.
  namespaceSelector: {}
  # Other kinds of jobs that hold all of their pods' templates. `templates` is CEL that lists those, and must not fail.
  # As in [{group: kubeflow.org, kind: TFJob, resource: tfjobs, templates:
  #   "object.?spec.?tfReplicaSpecs.orValue({}).map(role, object.spec.tfReplicaSpecs[role].?template.orValue({}))"}].
  extraKinds: []
  # The operator's port for it. GKE's private clusters let the API server reach this one with no rule of your own.
  port: 10250
  # Of the collector, and of the init container that copies ringtune into the pod.
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {cpu: 500m, memory: 128Mi}

tuner:
  replicas: 1
  service:
    type: ClusterIP
    port: 8080
    annotations: {}
  resources:
    requests: {cpu: 100m, memory: 64Mi}
  nodeSelector: {}
  tolerations: []
  # Without one, replicas prefer separate nodes.
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}
  extraEnv: []
  # For example, the client certificate that the database URL's sslcert names.
  extraVolumes: []
  extraVolumeMounts: []

# The bundled database: one pod on one volume, with no backups.
postgres:
  # Any image with sh, id, initdb, postgres and pg_isready on its path.
  # A volume can be opened only by the major version that made it.
  image:
    repository: postgres
    tag: "17"
    digest: ""
    pullPolicy: IfNotPresent
  storage:
    size: 8Gi
    # Without one, the cluster's default. EKS has none, so name one there.
    className: ""
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 999
    runAsGroup: 999
    fsGroup: 999
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}

# What the pods of all Sweeps and FabricChecks have in common. Placement is in each of those.
sweeps:
  priorityClass:
    # Creates a class that never preempts. Turn it off to name one of your own.
    create: true
    name: ""
    # It must be below training's, which is 0 for pods without a class. Below -10, the cluster autoscaler adds
    # no nodes for it.
    value: -11
  gpuResource: nvidia.com/gpu
  serviceAccountName: ""
  # Runs agents as root with the capability IPC_LOCK and no other, so that they can lock the memory that RDMA needs.
  # Their namespaces must then allow the Pod Security level `privileged`.
  rdma: false
  hostNetwork: false
  podSecurityContext: *podSecurityContext
  securityContext: *securityContext
  # What a Sweep or a FabricCheck can name in podTemplate. `use` takes files from the chart's pod-templates/, and the
  # other keys are merged over those: rdma, gpusByClaim, commandPrefix, labels, annotations, agent (as in a container),
  # pod (as in a pod's spec) and objects (to create in each of `namespaces`). For example:
  #   h200: {use: [eks-efa], agent: {resources: {limits: {vpc.amazonaws.com/efa: 16}}}}
  templates: {}

fabricChecks:
  # Gives bad nodes the taint ringtune.dev/fabric:NoSchedule until they pass. It also lets the operator patch nodes.
  taint:
    enabled: false
    # The most that may be tainted, both of a check's nodes and of the cluster's. It is rounded down.
    maxPercent: 10

monitoring:
  # Has Prometheus scrape the tuner, the operator and the agents. It needs the Prometheus operator.
  serviceMonitor:
    enabled: false
    interval: 30s
    # What your Prometheus selects by, as in {release: kube-prometheus-stack}.
    labels: {}
  # The rules in alerts/rules.yaml. It needs the Prometheus operator.
  prometheusRule:
    enabled: false
    labels: {}
    # Added to each alert, as in {team: platform}.
    alertLabels: {}
    # Alerts to leave out, as in [RingtuneSlowLink].
    disabled: []
    maxProfileAgeDays: 30
  # ConfigMaps for Grafana's sidecar.
  dashboards:
    enabled: true
    # Where the sidecar looks. Without one, the release's.
    namespace: ""
    labels: {grafana_dashboard: "1"}
    # As in {grafana_folder: ringtune}.
    annotations: {}
