{{- if .Values.webhook.verifyMerges }}
{{- if semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- fail "webhook.verifyMerges needs Kubernetes 1.30 or later, for the ValidatingAdmissionPolicy that confines it" }}
{{- end }}
{{- $name := include "fieldkeeper.fullname" . }}
{{- $account := include "fieldkeeper.serviceAccount" . }}
{{- $named := .Values.rbac.verifyResources | default list }}
{{- if not .Values.existingPolicyConfigMap }}
{{- $policy := .Values.policy | default dict }}
{{- $ofPreset := .Files.Get "preset-resources.yaml" | fromYaml }}
{{- range $preset := hasKey $policy "presets" | ternary $policy.presets (list "ack" "flagger" "kapp") }}
{{- if kindIs "map" $preset }}{{ $preset = $preset.name }}{{ end }}
{{- $named = concat $named (get $ofPreset (toString $preset) | default list) }}
{{- end }}
{{- range $rule := append ($policy.rules | default list) ($policy.selfService | default dict) }}
{{- $named = concat $named (include "fieldkeeper.resources" (list $ $rule.resources) | fromJsonArray) }}
{{- end }}
{{- end }}
{{- /* No pattern, and nothing that the server does not try. */}}
{{- $resources := list }}
{{- range $named | uniq | sortAlpha }}
{{- if and (regexMatch `^[a-z][a-z0-9.-]*$` .) (not (regexMatch `^secrets$|\.(rbac\.authorization|admissionregistration)\.k8s\.io$` .)) }}
{{- $resources = append $resources . }}
{{- end }}
{{- end }}
{{- if $resources -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-verify
  labels: {{- include "fieldkeeper.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      {{- range $resources }}
      {{- $parts := splitList "." . }}
      - apiGroups: [{{ rest $parts | join "." | quote }}]
        apiVersions: ["*"]
        resources: [{{ first $parts | quote }}]
        operations: [UPDATE]
        scope: "*"
      {{- end }}
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
  matchConditions:
    - name: fieldkeeper
      expression: >-
        has(request.userInfo.username) &&
        request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $account }}'
  validations:
    # Admission cannot tell a PUT from a PATCH. Where the account may patch, for the hand-back, an update
    # gives it nothing more.
    - expression: >-
        (has(request.dryRun) && request.dryRun) ||
        (request.resource.group == '' && request.resource.resource == 'configmaps' &&
        request.namespace == '{{ .Release.Namespace }}' && request.name == '{{ $name }}-last-good') ||
        authorizer.requestResource.check('patch').allowed()
      message: fieldkeeper may update this resource only as a dry run
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-verify
  labels: {{- include "fieldkeeper.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}-verify
  validationActions: [Deny]
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-verify
  labels: {{- include "fieldkeeper.labels" . | nindent 4 }}
rules:
  {{- range $resources }}
  - {{ include "fieldkeeper.resourceRule" . }}
    verbs: [update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-verify
  labels: {{- include "fieldkeeper.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-verify}
subjects:
  - kind: ServiceAccount
    name: {{ $account }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
{{- end }}
{{- end }}
