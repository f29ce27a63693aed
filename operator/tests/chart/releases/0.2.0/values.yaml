# The values that this release added. Later charts must accept the file as it is.
namespaces: [research, training]
authors:
  clusters: {research: [h100-east], training: ["*"]}
  trusted: false
readToken: {disabled: true}
retention: {jobsDays: 30}
openShift: false
webhook:
  enabled: true
  watch: false
  namespaceSelector: {matchLabels: {team: ml}}
  extraKinds:
    - group: kubeflow.org
      kind: TFJob
      resource: tfjobs
      templates: object.?spec.?tfReplicaSpecs.orValue({}).map(role, object.spec.tfReplicaSpecs[role].?template.orValue({}))
  port: 9443
  resources: {limits: {memory: 256Mi}}
sweeps:
  rdma: true
  templates:
    h200:
      use: [eks-efa]
      rdma: true
      gpusByClaim: false
      commandPrefix: [env]
      labels: {team: platform}
      annotations: {owner: platform}
      agent: {resources: {limits: {vpc.amazonaws.com/efa: 16}}}
      pod: {runtimeClassName: nvidia}
      objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: site}}]
fabricChecks:
  taint: {enabled: true, maxPercent: 5}
