{{- if eq .Values.tls.mode "certManager" }}
{{- $name := include "fieldkeeper.fullname" . }}
{{- $settings := .Values.tls.certManager }}
{{- if not $settings.issuerRef -}}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "fieldkeeper.metadata" (list . "-self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "fieldkeeper.metadata" (list . "-issuer") | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $name }}-issuer
  secretName: {{ $name }}-issuer
  duration: 43800h
  # With the same key, a renewed CA still vouches for the leaves that the old one signed.
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {group: cert-manager.io, kind: Issuer, name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "fieldkeeper.metadata" (list . "") | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-issuer}
---
{{ end -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "fieldkeeper.metadata" (list . "") | nindent 2 }}
spec:
  secretName: {{ include "fieldkeeper.tlsSecret" . }}
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  duration: {{ $settings.duration }}
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef: {{- $settings.issuerRef | default (dict "group" "cert-manager.io" "kind" "Issuer" "name" $name) | toYaml | nindent 4 }}
{{- end }}
