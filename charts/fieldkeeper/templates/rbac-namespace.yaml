{{- if .Values.rbac.create }}
{{- $name := include "fieldkeeper.fullname" . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "fieldkeeper.metadata" (list . "") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ include "fieldkeeper.policyConfigMap" . | quote }}]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ $name }}-last-good]
    verbs: [get, list, watch, update]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $name }}-digests]
    verbs: [get, list, watch, update]
  {{- if eq .Values.tls.mode "selfManaged" }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $name }}-ca]
    verbs: [get, list, watch, update]
  # To make the CA's Secret again if it is deleted. RBAC cannot limit create by name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "fieldkeeper.metadata" (list . "") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "fieldkeeper.serviceAccount" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
