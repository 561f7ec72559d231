{{- /* The kube-green preset hands spec.suspend back. A plain right to patch CronJobs could run any pod. */}}
{{- $wanted := false }}
{{- range $preset := (.Values.policy).presets }}
{{- if eq (kindIs "map" $preset | ternary $preset (dict "name" $preset)).name "kube-green" }}{{ $wanted = true }}{{ end }}
{{- end }}
{{- /* A rule of the user's own has the plain right. */}}
{{- range $rule := (.Values.policy).rules }}
{{- if and $rule.handBack (has "cronjobs.batch" (include "fieldkeeper.resources" (list $ $rule.resources) | fromJsonArray)) }}
{{- $wanted = false }}
{{- end }}
{{- end }}
{{- if and $wanted .Values.rbac.create .Values.rbac.handBack (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- $name := printf "%s-cronjobs" (include "fieldkeeper.fullname" .) }}
{{- $account := include "fieldkeeper.serviceAccount" . -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "fieldkeeper.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [batch], apiVersions: ["*"], resources: [cronjobs], operations: [UPDATE], scope: "*"}
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
  matchConditions:
    - name: fieldkeeper
      expression: >-
        has(request.userInfo.username) &&
        request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $account }}'
  validations:
    - expression: >-
        (has(request.dryRun) && request.dryRun) ||
        (object.spec.jobTemplate == oldObject.spec.jobTemplate && object.spec.schedule == oldObject.spec.schedule)
      message: fieldkeeper may not change what a CronJob runs, or when
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "fieldkeeper.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "fieldkeeper.labels" . | nindent 4 }}
rules:
  - {apiGroups: [batch], resources: [cronjobs], verbs: [get, list, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "fieldkeeper.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ $account }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
