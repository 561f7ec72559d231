{{- if .Values.rbac.create }}
{{- $name := include "fieldkeeper.fullname" . }}
{{- $readers := .Values.rbac.readers -}}
# What the commands need besides a namespace's own objects. None of it shows another team's.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-reader
  labels: {{- include "fieldkeeper.labels" . | nindent 4 }}
rules:
  # To find the policy, and to tell a resource that is gone.
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [list]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "fieldkeeper.metadata" (list . "-reader") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ include "fieldkeeper.policyConfigMap" . | quote }}, {{ $name }}-last-good]
    verbs: [get]
{{- if $readers }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-reader
  labels: {{- include "fieldkeeper.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-reader}
subjects: {{- toYaml $readers | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "fieldkeeper.metadata" (list . "-reader") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-reader}
subjects: {{- toYaml $readers | nindent 2 }}
---
# Through the admin role, this counts only in an admin's own namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-conditions
  labels: {{- include "fieldkeeper.labelsWith" (list . (dict "rbac.authorization.k8s.io/aggregate-to-admin" "true")) | nindent 4 }}
rules:
  {{- range without (include "fieldkeeper.conditionResources" . | fromJsonArray) "secrets" }}
  - {{ include "fieldkeeper.resourceRule" . }}
    verbs: [list]
  {{- end }}
{{- end }}
{{- end }}
