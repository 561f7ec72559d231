{{- if include "fieldkeeper.tries" . }}
{{- $name := include "fieldkeeper.fullname" . }}
{{- $account := include "fieldkeeper.serviceAccount" . }}
{{- $named := .Values.rbac.verifyResources | default list }}
{{- $policy := .Values.policy | default dict }}
{{- $ofPreset := .Files.Get "preset-resources.yaml" | fromYaml }}
{{- range $preset := hasKey $policy "presets" | ternary $policy.presets (list "ack" "flagger" "kapp") }}
{{- if kindIs "map" $preset }}{{ $preset = $preset.name }}{{ end }}
{{- $named = concat $named (get $ofPreset (toString $preset) | default list) }}
{{- end }}
{{- range $rule := append ($policy.rules | default list) ($policy.selfService | default dict) }}
{{- $named = concat $named (include "fieldkeeper.resources" (list $ $rule.resources) | fromJsonArray) }}
{{- end }}
{{- /* No pattern, and nothing that the server does not try. */}}
{{- $resources := list }}
{{- range $named | uniq | sortAlpha }}
{{- if and (regexMatch `^[a-z][a-z0-9-]*(\.[a-z0-9-]+)*$` .) (not (regexMatch `^secrets$|\.(rbac\.authorization|admissionregistration)\.k8s\.io$` .)) }}
{{- $resources = append $resources . }}
{{- end }}
{{- end }}
{{- range .Values.rbac.ackGroups | default list | uniq }}
{{- $resources = append $resources (printf "*.%s.services.k8s.aws" .) }}
{{- end }}
{{- /* The policy would let these through anyway, and costs each update of what it matches some CPU. */}}
{{- $confined := $resources }}
{{- range include "fieldkeeper.handedBack" . | fromJsonArray }}{{ $confined = without $confined . }}{{ end }}
{{- $metadata := dict "name" (printf "%s-verify" $name) "labels" (include "fieldkeeper.labels" . | fromYaml) }}
{{- $before := dict "kapp.k14s.io/change-group" "fieldkeeper.io/confinement" }}
{{- $after := dict "kapp.k14s.io/change-rule" "upsert after upserting fieldkeeper.io/confinement" "argocd.argoproj.io/sync-wave" "1" }}
{{- $first := merge (dict "annotations" $before) $metadata }}
{{- $second := merge (dict "annotations" $after) $metadata }}
{{- if $resources -}}
# A list, since Helm keeps its order. By kind, it would grant the right before the policy that confines it.
# The annotations say the same to Argo CD and kapp.
apiVersion: v1
kind: List
metadata: {name: {{ $name }}-verify}
items:
  {{- if $confined }}
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {{- toYaml $first | nindent 6 }}
    spec:
      failurePolicy: Fail
      matchConstraints:
        resourceRules:
          {{- range $confined }}
          {{- $parts := splitList "." . }}
          - apiGroups: [{{ rest $parts | join "." | quote }}]
            apiVersions: ["*"]
            {{- /* RBAC's * takes in the subresources, and admission's does not. */}}
            resources: [{{ first $parts | replace "*" "*/*" | quote }}]
            operations: [UPDATE]
            scope: "*"
          {{- end }}
        matchPolicy: Equivalent
        namespaceSelector: {}
        objectSelector: {}
      matchConditions:
        - name: fieldkeeper
          expression: >-
            !request.dryRun && has(request.userInfo.username) &&
            request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $account }}'
      validations:
        # Admission cannot tell a PUT from a PATCH. Where the account may patch, for the hand-back, an update
        # gives it nothing more.
        - expression: >-
            (request.resource.group == '' && request.resource.resource == 'configmaps' &&
            request.namespace == '{{ .Release.Namespace }}' && request.name == '{{ $name }}-last-good') ||
            authorizer.requestResource.check('patch').allowed()
          message: fieldkeeper may update this resource only as a dry run
          reason: Forbidden
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata: {{- toYaml $first | nindent 6 }}
    spec:
      policyName: {{ $name }}-verify
      validationActions: [Deny]
  {{- end }}
  {{- if .Values.rbac.create }}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {{- toYaml $second | nindent 6 }}
    rules:
      {{- range $resources }}
      - {{ include "fieldkeeper.resourceRule" . | indent 4 | trim }}
        verbs: [update]
      {{- end }}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {{- toYaml $second | nindent 6 }}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-verify}
    subjects:
      - kind: ServiceAccount
        name: {{ $account }}
        namespace: {{ .Release.Namespace | quote }}
  {{- end }}
{{- end }}
{{- end }}
