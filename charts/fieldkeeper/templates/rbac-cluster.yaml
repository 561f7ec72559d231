{{- if .Values.rbac.create }}
{{- $name := include "fieldkeeper.fullname" . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "fieldkeeper.labels" . | nindent 4 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [get, list, watch, update]
  {{- if .Values.events.enabled }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- end }}
  # What the presets' conditions look at, so that a preset can be turned on with no upgrade.
  {{- $watched := list "canaries.flagger.app" "horizontalpodautoscalers.autoscaling" "scaledobjects.keda.sh" "imageupdaters.argocd-image-updater.argoproj.io" }}
  {{- $handedBack := list "services" }}
  {{- range $rule := .Values.policy.rules }}
  {{- range $condition := include "fieldkeeper.list" (get $rule "while") | fromJsonArray }}
  {{- $watched = append $watched $condition.exists }}
  {{- end }}
  {{- if $rule.handBack }}
  {{- $handedBack = concat $handedBack (include "fieldkeeper.list" $rule.resources | fromJsonArray) }}
  {{- end }}
  {{- end }}
  {{- range $watched | compact | uniq }}
  - {{ include "fieldkeeper.resourceRule" . }}
    verbs: [list, watch]
  {{- end }}
  {{- with .Values.rbac.ackGroups }}
  - apiGroups: [{{ range $index, $service := . }}{{ if $index }}, {{ end }}{{ $service }}.services.k8s.aws{{ end }}]
    resources: ["*"]
    verbs: [list, watch]
  {{- end }}
  {{- if .Values.rbac.handBack }}
  {{- range $handedBack | uniq }}
  - {{ include "fieldkeeper.resourceRule" . }}
    verbs: [get, list, patch]
  {{- end }}
  {{- end }}
  {{- with .Values.rbac.extraRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "fieldkeeper.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "fieldkeeper.serviceAccount" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
