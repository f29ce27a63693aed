# Every value of this release. Later charts must accept the file as it is.
nameOverride: tune
fullnameOverride: tuning
image: {repository: registry.example.com/ringtune, tag: "0.1.0", digest: "", pullPolicy: Always}
imagePullSecrets: [{name: registry}]
namespaces: [research, training]
crds: {create: true}
rbac: {create: true}
serviceAccount: {create: true, name: tuning, annotations: {owner: platform}}
token: {existingSecret: tokens, key: write}
readToken: {existingSecret: tokens, key: read}
tls: {existingSecret: certificate, caKey: issuer.pem}
database:
  existingSecret: database
  key: uri
  ca: {existingSecret: database-issuer, key: root.pem}
retention: {samplesDays: 30, pinsDays: 14, maxPins: 2000000}
networkPolicy:
  enabled: true
  clients: [{ipBlock: {cidr: 192.0.2.0/24}}, {namespaceSelector: {matchLabels: {team: ml}}}]
  prometheus: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
podSecurityContext: {runAsUser: 1000}
securityContext: {readOnlyRootFilesystem: true}
operator:
  replicas: 2
  resources: {limits: {memory: 256Mi}}
  nodeSelector: {pool: system}
  tolerations: [{key: system, operator: Exists}]
  affinity: &affinity
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: spot, operator: DoesNotExist}]}]
  priorityClassName: platform
  podAnnotations: {owner: platform}
  podLabels: {team: platform}
  extraEnv: [{name: TZ, value: UTC}]
tuner:
  replicas: 2
  service: {type: NodePort, port: 443, annotations: {owner: platform}}
  resources: {limits: {memory: 512Mi}}
  nodeSelector: {pool: system}
  tolerations: [{key: system, operator: Exists}]
  affinity: *affinity
  priorityClassName: platform
  podAnnotations: {owner: platform}
  podLabels: {team: platform}
  extraEnv: [{name: TZ, value: UTC}]
  extraVolumes: [{name: client, secret: {secretName: database-client}}]
  extraVolumeMounts: [{name: client, mountPath: /client}]
postgres:
  image: {repository: registry.example.com/postgres, tag: "17", digest: "", pullPolicy: Always}
  storage: {size: 20Gi, className: fast}
  podSecurityContext: {runAsUser: 26}
  resources: {limits: {memory: 2Gi}}
  nodeSelector: {pool: system}
  tolerations: [{key: system, operator: Exists}]
  affinity: *affinity
  priorityClassName: platform
  podAnnotations: {owner: platform}
  podLabels: {team: platform}
sweeps:
  priorityClass: {create: true, name: sweeps, value: -100}
  gpuResource: nvidia.com/gpu.shared
  serviceAccountName: sweeps
  hostNetwork: true
  podSecurityContext: {runAsNonRoot: false, runAsUser: 0}
  securityContext: {capabilities: {add: [IPC_LOCK]}}
monitoring:
  serviceMonitor: {enabled: true, interval: 1m, labels: {release: prometheus}}
  prometheusRule:
    enabled: true
    labels: {release: prometheus}
    alertLabels: {team: platform}
    disabled: [RingtuneSlowLink]
    maxProfileAgeDays: 14
  dashboards:
    enabled: true
    namespace: monitoring
    labels: {grafana_dashboard: "1"}
    annotations: {grafana_folder: ringtune}
