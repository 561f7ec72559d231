{{- $monitor := .Values.metrics.serviceMonitor }}
{{- if and .Values.metrics.enabled $monitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "fieldkeeper.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "fieldkeeper.labelsWith" (list . $monitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "fieldkeeper.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: metrics
      # fieldkeeper_holds has a label `namespace` of its own.
      honorLabels: true
      interval: {{ $monitor.interval }}
      {{- with $monitor.relabelings }}
      relabelings: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $monitor.metricRelabelings }}
      metricRelabelings: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
