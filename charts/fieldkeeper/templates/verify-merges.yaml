{{- if include "fieldkeeper.tries" . }}
{{- $name := include "fieldkeeper.fullname" . }}
{{- $account := include "fieldkeeper.serviceAccount" . }}
{{- $resources := include "fieldkeeper.namedResources" . | fromJsonArray }}
{{- $manual := include "fieldkeeper.resources" (list . ((.Values.policy).manualHolds).resources) | fromJsonArray }}
{{- /* The policy would let these through anyway, and costs each update of what it matches some CPU. */}}
{{- $confined := $resources }}
{{- range include "fieldkeeper.handedBack" . | fromJsonArray }}{{ $confined = without $confined . }}{{ end }}
{{- $first := include "fieldkeeper.confining" (list . (printf "%s-verify" $name)) }}
{{- $second := include "fieldkeeper.confined" (list . (printf "%s-verify" $name)) }}
{{- /* A post-renderer, as in Flux's helm-controller, can sort the list by kind. The right then comes a moment early. */}}
{{- /* An aggregated API server enforces the policy only if it runs admission policies. */}}
{{- if $resources -}}
# A list, since Helm keeps its order. By kind, it would grant the right before the policy that confines it.
apiVersion: v1
kind: List
metadata: {name: {{ $name }}-verify}
items:
  {{- if $confined }}
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {{- $first | nindent 6 }}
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
      {{- if $manual }}
      # At the end of a manual hold the account sends the object back as it is, and the webhook marks the end.
      variables:
        - name: sameButForHolds
          expression: >-
            [[dyn(object), dyn(oldObject)], [dyn(oldObject), dyn(object)]].all(p,
            p[0].all(k, k == 'metadata' || k in p[1] && p[0][k] == p[1][k]) &&
            p[0].metadata.all(k, k in ['annotations', 'generation', 'managedFields'] ||
            k in p[1].metadata && p[0].metadata[k] == p[1].metadata[k]) &&
            (!has(p[0].metadata.annotations) || p[0].metadata.annotations.all(k, k == 'fieldkeeper.io/held' ||
            has(p[1].metadata.annotations) && k in p[1].metadata.annotations &&
            p[0].metadata.annotations[k] == p[1].metadata.annotations[k])))
      {{- end }}
      validations:
        # Admission cannot tell a PUT from a PATCH. Where the account may patch, for the hand-back, an update
        # gives it nothing more.
        - expression: >-
            (request.resource.group == '' && request.resource.resource == 'configmaps' &&
            request.namespace == '{{ .Release.Namespace }}' && request.name == '{{ $name }}-last-good') ||
            {{- with $manual }}
            (request.resource.resource + (request.resource.group == '' ? '' : '.' + request.resource.group) in {{ toJson . }} &&
            variables.sameButForHolds) ||
            {{- end }}
            authorizer.requestResource.check('patch').allowed()
          message: fieldkeeper may update this resource only as a dry run
          reason: Forbidden
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata: {{- $first | nindent 6 }}
    spec:
      policyName: {{ $name }}-verify
      validationActions: [Deny]
  {{- end }}
  {{- if .Values.rbac.create }}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {{- $second | nindent 6 }}
    rules:
      {{- range $resources }}
      - {{ include "fieldkeeper.resourceRule" . | indent 4 | trim }}
        verbs: [update]
      {{- end }}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {{- $second | nindent 6 }}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-verify}
    subjects:
      - kind: ServiceAccount
        name: {{ $account }}
        namespace: {{ .Release.Namespace | quote }}
  {{- end }}
{{- end }}
{{- end }}
