{{- $dashboard := .Values.metrics.dashboard }}
{{- if and .Values.metrics.enabled $dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "fieldkeeper.fullname" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "fieldkeeper.labelsWith" (list . $dashboard.labels) | nindent 4 }}
  {{- with $dashboard.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  fieldkeeper.json: {{ .Files.Get "dashboards/fieldkeeper.yaml" | fromYaml | toJson | quote }}
{{- end }}
