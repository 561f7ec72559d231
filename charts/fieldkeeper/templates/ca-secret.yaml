{{- if eq .Values.tls.mode "selfManaged" -}}
# The server keeps its CA here. With no data rendered, no deployer resets it.
apiVersion: v1
kind: Secret
metadata:
  {{- include "fieldkeeper.metadata" (list . "-ca") | nindent 2 }}
type: Opaque
{{- end }}
