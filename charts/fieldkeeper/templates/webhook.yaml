{{- $name := include "fieldkeeper.fullname" . }}
{{- $webhook := .Values.webhook }}
{{- $annotations := $webhook.annotations | default dict | deepCopy }}
{{- /* The command line finds the policy by these. */}}
{{- $_ := set $annotations "fieldkeeper.io/policy" (printf "%s/%s" .Release.Namespace (include "fieldkeeper.policyConfigMap" .)) }}
{{- $_ = set $annotations "fieldkeeper.io/last-good-policy" (printf "%s/%s-last-good" .Release.Namespace $name) }}
{{- if eq .Values.tls.mode "certManager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace $name) }}
{{- end }}
{{- $excluded := prepend ($webhook.excludeNamespaces | default list) .Release.Namespace | uniq }}
{{- $byName := dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" $excluded -}}
# The server fills in what is missing here: the rules, the CA bundle, the match condition "fieldkeeper" and the
# second entry's object selector. Rendering any of them, even empty, would start a fight with the deployer.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels: {{- include "fieldkeeper.labels" . | nindent 4 }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
  {{- range $entry := list "named" "any" }}
  - name: {{ $entry }}.fieldkeeper.io
    clientConfig:
      service:
        name: {{ $name }}
        namespace: {{ $.Release.Namespace | quote }}
        port: {{ $.Values.service.port }}
        path: /mutate
    admissionReviewVersions: [v1]
    failurePolicy: {{ $webhook.failurePolicy }}
    timeoutSeconds: {{ $webhook.timeoutSeconds }}
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    {{- /* A second call would see the kept value, and take it for Git adopting that value. */}}
    reinvocationPolicy: Never
    namespaceSelector: {{- include "fieldkeeper.selector" (list $webhook.namespaceSelector (list $byName)) | nindent 6 }}
    {{- if eq $entry "named" }}
    objectSelector: {{- include "fieldkeeper.selector" (list $webhook.objectSelector list) | nindent 6 }}
    {{- end }}
    {{- with $webhook.matchConditions }}
    matchConditions: {{- toYaml . | nindent 6 }}
    {{- end }}
  {{- end }}
