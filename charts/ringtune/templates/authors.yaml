{{- /*
The operator makes pods and publishes with rights of its own. These policies keep it from lending them to the author of a
Sweep, a SweepSchedule or a FabricCheck. The API server evaluates them itself.
*/}}
{{- /* Takes (list ROOT NAME NAMESPACE_SELECTOR VALIDATION). */}}
{{- define "ringtune.authorPolicy" }}
{{- $ := first . }}
{{- $name := printf "%s.%s" (include "ringtune.globalName" $) (index . 1) }}
{{- $metadata := dict "name" $name "labels" (include "ringtune.labels" (list $ "policy") | fromYaml) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{ toJson $metadata }}
spec:
  failurePolicy: Fail
  # The API server stores this as one value, so a default that it filled in would look like drift to a GitOps tool.
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {{ index . 2 | toJson }}
    objectSelector: {}
    resourceRules:
      - apiGroups: [ringtune.dev]
        apiVersions: ["*"]
        resources: [sweeps, sweepschedules, fabricchecks]
        operations: [CREATE, UPDATE]
        scope: Namespaced
  matchConditions:
    # Its Sweeps come from schedules, whose authors were checked.
    - name: is-not-the-operator
      expression: request.userInfo.username != 'system:serviceaccount:{{ $.Release.Namespace }}:{{ include "ringtune.serviceAccount" $ }}'
    # Whoever may edit one may still label, suspend and resume it.
    - name: changes-what-runs
      expression: >-
        oldObject == null || [object.spec, oldObject.spec].exists(spec, spec.exists(key, key != 'suspend' &&
        !(key in object.spec && key in oldObject.spec && object.spec[key] == oldObject.spec[key])))
  variables:
    - name: spec
      expression: "request.kind.kind == 'SweepSchedule' ? dyn(object).spec.template : dyn(object).spec"
  validations: [{{ merge (dict "reason" "Forbidden") (last .) | toJson }}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{ toJson $metadata }}
spec: {policyName: {{ quote $name }}, validationActions: [Deny]}
{{- end }}

{{- $authors := default dict .Values.authors }}
{{- $namespaces := include "ringtune.namespaces" . | fromJsonArray }}
{{- if not $authors.trusted }}

{{- /* It holds in every namespace, since what waits in another one would run once that is listed. */}}
{{- $keys := "['image', 'imagePullSecrets', 'commandPrefix', 'annotations'].filter(key, key in variables.spec && variables.spec[key].size() > 0)" }}
{{- $reads := "variables.spec.?env.orValue([]).exists(one, one.?valueFrom.?secretKeyRef.hasValue() || one.?valueFrom.?configMapKeyRef.hasValue())" }}
{{- $used := printf "(%s + (%s ? ['env from a Secret or a ConfigMap'] : []))" $keys $reads }}
{{- $mayCreate := "authorizer.group('%s').resource('%s').namespace(request.namespace).check('create').allowed()" }}
{{- include "ringtune.authorPolicy" (list . "pods" dict (dict
  "expression" (printf "%s.size() == 0 || %s || %s" $used (printf $mayCreate "" "pods") (printf $mayCreate "batch" "jobs"))
  "messageExpression" (printf "'only someone who may create pods or Jobs in ' + request.namespace + ' may set ' + %s.join(', ')" $used))) }}

{{- $given := default dict $authors.clusters }}
{{- range keys $given }}
{{- if not (has . $namespaces) }}{{ fail (printf "authors.clusters: %s is not one of namespaces" .) }}{{ end }}
{{- end }}
{{- /* A namespace that is the only one has nobody to harm. */}}
{{- if or $given (gt (len $namespaces) 1) }}
{{- $isListed := dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" $namespaces }}
{{- $names := dict }}
{{- range $namespaces }}{{ $_ := set $names . (prepend (default list (get $given .)) . | uniq) }}{{ end }}
{{- $allowed := printf "%s[request.namespace]" (toJson $names) }}
{{- $mayCreateAnywhere := "authorizer.group('ringtune.dev').resource(request.resource.resource).check('create').allowed()" }}
{{- include "ringtune.authorPolicy" (list . "clusters" (dict "matchExpressions" (list $isListed)) (dict
  "expression" (printf "%s.exists(name, name == '*' || name == variables.spec.cluster) || %s" $allowed $mayCreateAnywhere)
  "messageExpression" (printf "'namespace ' + request.namespace + ' may not use the cluster name ' + variables.spec.cluster + '; it has ' + %s.join(', ') + '. An admin can add names to authors.clusters in the chart'" $allowed))) }}
{{- end }}
{{- end }}
