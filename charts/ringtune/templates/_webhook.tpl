{{/*
The kinds that hold the templates of all of their pods. `templates` lists those, in CEL. It must not fail on any object,
or the API server would refuse jobs that have nothing to do with ringtune.
*/}}
{{- define "ringtune.jobKinds" -}}
{{- $one := "[object.?spec.?template.orValue({})]" -}}
{{- $roles := "object.?spec.?ROLES.orValue({}).map(role, object.spec.ROLES[role].?template.orValue({}))" -}}
- {group: batch, kind: Job, resource: jobs, templates: {{ quote $one }}}
- {group: apps, kind: StatefulSet, resource: statefulsets, templates: {{ quote $one }}}
- {group: apps, kind: Deployment, resource: deployments, templates: {{ quote $one }}}
- {group: apps, kind: ReplicaSet, resource: replicasets, templates: {{ quote $one }}}
- {group: kubeflow.org, kind: PyTorchJob, resource: pytorchjobs, templates: {{ replace "ROLES" "pytorchReplicaSpecs" $roles | quote }}}
- {group: kubeflow.org, kind: MPIJob, resource: mpijobs, templates: {{ replace "ROLES" "mpiReplicaSpecs" $roles | quote }}}
- group: jobset.x-k8s.io
  kind: JobSet
  resource: jobsets
  templates: object.?spec.?replicatedJobs.orValue([]).map(job, job.?template.?spec.?template.orValue({}))
- group: batch.volcano.sh
  kind: Job
  resource: jobs
  templates: object.?spec.?tasks.orValue([]).map(task, task.?template.orValue({}))
- group: ray.io
  kind: RayCluster
  resource: rayclusters
  templates: >-
    ([object.?spec.?headGroupSpec.orValue({})] + object.?spec.?workerGroupSpecs.orValue([])).map(group, group.?template.orValue({}))
- group: leaderworkerset.x-k8s.io
  kind: LeaderWorkerSet
  resource: leaderworkersets
  templates: >-
    ['leaderTemplate', 'workerTemplate'].map(key, object.?spec.?leaderWorkerTemplate[?key].orValue({})).filter(t, has(t.spec))
{{- /* These two only pass the label on, to the Jobs and the JobSet that they make. */}}
- {group: batch, kind: CronJob, resource: cronjobs, passesOn: true, templates: "[object.?spec.?jobTemplate.orValue({})]"}
- {group: trainer.kubeflow.org, kind: TrainJob, resource: trainjobs, passesOn: true, templates: "[]"}
{{- range .Values.webhook.extraKinds }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* The operator's settings for the webhook. */}}
{{- define "ringtune.webhookSettings" -}}
{{- $name := printf "%s-webhook" (include "ringtune.fullname" .) -}}
configuration: {{ include "ringtune.globalName" . | quote }}
name: {{ $name }}
url: https://{{ $name }}.{{ .Release.Namespace }}.svc
release: {{ .Release.Namespace | quote }}
kinds:
  {{- range include "ringtune.jobKinds" . | fromYamlArray }}
  - {{ pick . "group" "kind" "resource" | toJson }}
  {{- end }}
gpuResource: {{ .Values.sweeps.gpuResource | quote }}
watch: {{ .Values.webhook.watch }}
image: {{ include "ringtune.image" (list . .Values.image) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
imagePullSecrets: {{ default list .Values.imagePullSecrets | toJson }}
resources: {{ default dict .Values.webhook.resources | toJson }}
{{- end }}

{{/* CEL for a label's value, or ''. Takes (list OBJECT NAME). */}}
{{- define "ringtune.labelOf" -}}
{{ first . }}.?metadata.?labels[?'ringtune.dev/{{ last . }}'].orValue('')
{{- end }}

{{/* CEL for whether the pod or template `t` asks for a GPU. */}}
{{- define "ringtune.asksForGpu" -}}
t.?spec.?containers.orValue([]).exists(c, c.?resources.?claims.orValue([]).size() > 0 || c.?resources.?limits.orValue({}).exists(name, name == {{ squote .Values.sweeps.gpuResource }} || name.startsWith('nvidia.com/gpu') || name.startsWith('nvidia.com/mig-')))
{{- end }}

{{/* One webhook. Takes (list ROOT NAME RULES OBJECT_RULES NAMESPACE_RULES CONDITIONS). */}}
{{- define "ringtune.hook" -}}
{{- $ := first . -}}
{{- $given := default dict $.Values.webhook.namespaceSelector -}}
{{- $notSystem := dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" (list "kube-system") -}}
{{- $notOwn := dict "key" "app.kubernetes.io/managed-by" "operator" "NotIn" "values" (list "ringtune-operator") -}}
- name: {{ index . 1 }}.ringtune.dev
  admissionReviewVersions: [v1]
  # A pod that started untuned beside tuned ones would hang its job.
  failurePolicy: Fail
  sideEffects: NoneOnDryRun
  timeoutSeconds: 10
  clientConfig:
    service: {name: {{ include "ringtune.fullname" $ }}-webhook, namespace: {{ quote $.Release.Namespace }}}
  rules: {{ index . 2 | toJson }}
  objectSelector:
    matchExpressions: {{ append (index . 3) $notOwn | toJson }}
  namespaceSelector:
    {{- with $given.matchLabels }}
    matchLabels: {{ toJson . }}
    {{- end }}
    matchExpressions: {{ concat (list $notSystem) (index . 4) (default list $given.matchExpressions) | toJson }}
  matchConditions:
    {{- range $name, $expression := last . }}
    - {name: {{ $name }}, expression: {{ toJson $expression }}}
    {{- end }}
{{- end }}
