{{- if (.Values.webhook).enabled }}
{{- $cluster := include "ringtune.labelOf" (list "object" "cluster") }}
{{- $enabled := include "ringtune.labelOf" (list "object" "enabled") }}
{{- $templateCluster := include "ringtune.labelOf" (list "t" "cluster") }}
{{- $oldCluster := printf "(oldObject == null ? '' : %s)" (include "ringtune.labelOf" (list "oldObject" "cluster")) }}
{{- $oldEnabled := printf "(oldObject == null ? '' : %s)" (include "ringtune.labelOf" (list "oldObject" "enabled")) }}
{{- $kind := "(request.kind.group + '/' + request.kind.kind)" }}

{{- $templates := "[]" }}
{{- $parents := list }}
{{- $passers := list }}
{{- $anyRules := list }}
{{- $createRules := list }}
{{- range include "ringtune.jobKinds" . | fromYamlArray }}
{{- $name := printf "%s/%s" .group .kind }}
{{- $templates = printf "%s == '%s' ? dyn(%s) : %s" $kind $name .templates $templates }}
{{- $rule := dict "apiGroups" (list .group) "apiVersions" (list "*") "resources" (list .resource) "scope" "Namespaced" }}
{{- $anyRules = append $anyRules (merge (dict "operations" (list "CREATE" "UPDATE")) $rule) }}
{{- if .passesOn }}
{{- $passers = append $passers $name }}
{{- else }}
{{- $parents = append $parents $name }}
{{- $createRules = append $createRules (merge (dict "operations" (list "CREATE")) $rule) }}
{{- end }}
{{- end }}

{{- /* A part of a job, such as an MPIJob's launcher, has what its templates were given, and never decides for itself. */}}
{{- $controllers := "object.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))" }}
{{- $isPart := printf "(o.apiVersion.split('/')[0] + '/' + o.kind) in %s" (toJson $parents) }}
{{- $isWorkers := "o.kind == 'Pod' && 'leaderworkerset.sigs.k8s.io/group-index' in object.metadata.?labels.orValue({})" }}
{{- $isWhole := printf "!%s.exists(o, %s || %s)" $controllers $isPart $isWorkers }}

{{- /* An update that leaves the labels alone, such as suspending a job, does not need the webhook. */}}
{{- $isChanged := printf "%s != %s || (%s).exists(t, %s != %s)" $cluster $oldCluster $templates $templateCluster $cluster }}
{{- /* Applying the author's manifest again can replace a list of templates, and with it the mark of their admission. */}}
{{- $isUnmarked := printf "%s != '' && request.kind.kind != 'CronJob' && (%s).exists(t, %s == '')" $cluster $templates (include "ringtune.labelOf" (list "t" "release")) }}
{{- $optsOut := printf "%s != %s && (%s != '' || %s in %s)" $enabled $oldEnabled $cluster $kind (toJson $passers) }}
{{- $keepsOut := printf "%s == 'CronJob' && %s != '' && (%s).exists(t, %s != %s)" "request.kind.kind" $enabled $templates (include "ringtune.labelOf" (list "t" "enabled")) $enabled }}

{{- $isLabelled := dict "key" "ringtune.dev/cluster" "operator" "Exists" }}
{{- $isUnclaimed := list (dict "key" "ringtune.dev/cluster" "operator" "DoesNotExist") (dict "key" "ringtune.dev/enabled" "operator" "NotIn" "values" (list "false")) }}
{{- $pods := list (dict "operations" (list "CREATE") "apiGroups" (list "") "apiVersions" (list "v1") "resources" (list "pods") "scope" "Namespaced") }}
{{- $asksForGpu := include "ringtune.asksForGpu" . }}
apiVersion: v1
kind: Service
metadata: {{- include "ringtune.metadata" (list . "webhook") | nindent 2 }}
spec:
  selector: {{ include "ringtune.selector" (list . "operator") | fromYaml | toJson }}
  ports: [{name: https, port: 443, targetPort: webhook}]
---
# The API server itself evaluates these selectors and conditions, so no other job or pod ever waits for the webhook.
# The operator adds the caBundle, and the secret path by which it knows the API server.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "ringtune.globalName" . | quote }}
  labels: {{- include "ringtune.labels" (list . "webhook") | nindent 4 }}
webhooks:
  {{- $conditions := dict "is-whole" $isWhole "needs-labels" (printf "%s || %s || %s || %s" $isChanged $isUnmarked $optsOut $keepsOut) }}
  {{- include "ringtune.hook" (list . "labelled-jobs" $anyRules list list $conditions) | nindent 2 }}

  {{- $conditions = dict "is-whole" $isWhole "asks-for-gpus" (printf "(%s).exists(t, %s)" $templates $asksForGpu) }}
  {{- include "ringtune.hook" (list . "jobs-of-labelled-namespaces" $createRules $isUnclaimed (list $isLabelled) $conditions) | nindent 2 }}

  {{- $isOurs := printf "%s.size() == 0 || %s in ['', '%s']" $controllers (include "ringtune.labelOf" (list "object" "release")) .Release.Namespace }}
  {{- include "ringtune.hook" (list . "labelled-pods" $pods (list $isLabelled) list (dict "is-of-this-release" $isOurs)) | nindent 2 }}

  {{- $conditions = dict "is-bare" (printf "%s.size() == 0" $controllers) "asks-for-gpus" (printf "[object].exists(t, %s)" $asksForGpu) }}
  {{- include "ringtune.hook" (list . "bare-pods-of-labelled-namespaces" $pods $isUnclaimed (list $isLabelled) $conditions) | nindent 2 }}
{{- end }}
