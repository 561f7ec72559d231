{{- $name := include "fieldkeeper.fullname" . }}
{{- $webhook := .Values.webhook }}
{{- $annotations := $webhook.annotations | default dict | deepCopy }}
{{- /* Otherwise AKS adds to each namespaceSelector, and Helm 4 then stops with a conflict. */}}
{{- $annotations = merge $annotations (dict "admissions.enforcer/disabled" "true") }}
{{- /* The command line finds the policy by these. */}}
{{- $_ := set $annotations "fieldkeeper.io/policy" (printf "%s/%s" .Release.Namespace (include "fieldkeeper.policyConfigMap" .)) }}
{{- $_ = set $annotations "fieldkeeper.io/last-good-policy" (printf "%s/%s-last-good" .Release.Namespace $name) }}
{{- /* doctor compares it with the server's. The label of that name can be overridden. */}}
{{- $_ = set $annotations "fieldkeeper.io/version" .Chart.AppVersion }}
{{- if eq .Values.tls.mode "certManager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace $name) }}
{{- end }}
{{- $excluded := prepend ($webhook.excludeNamespaces | default list) .Release.Namespace | uniq }}
{{- $notIgnored := dict "key" "fieldkeeper.io/ignore" "operator" "NotIn" "values" (list "true") }}
{{- $byName := dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" $excluded -}}
# The server fills in what is missing here: the rules, the CA bundle, the match condition "fieldkeeper" and the
# object selector of `any`. Rendering any of them, even empty, would start a fight with the deployer.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels: {{- include "fieldkeeper.labels" . | nindent 4 }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
  {{- range $entry := list "ignore" "named" "any" "outage" }}
  {{- if eq $entry "ignore" }}
  # It keeps the label fieldkeeper.io/ignore in place. It comes first, so that the others see that label.
  {{- else if eq $entry "outage" }}
  # It gets only unanswered writes to held fields: unforced applies, and reverts under `outage: refuse`.
  {{- end }}
  - name: {{ $entry }}.fieldkeeper.io
    clientConfig:
      service:
        name: {{ $name }}
        namespace: {{ $.Release.Namespace | quote }}
        port: {{ $.Values.service.port }}
        path: {{ get (dict "ignore" "/ignore" "outage" "/backstop") $entry | default "/mutate" }}
    admissionReviewVersions: [v1]
    failurePolicy: {{ get (dict "ignore" "Ignore" "outage" "Fail") $entry | default $webhook.failurePolicy }}
    timeoutSeconds: {{ $webhook.timeoutSeconds }}
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    {{- /* A second call would see the kept value, and take it for Git adopting that value. */}}
    reinvocationPolicy: Never
    {{- if eq $entry "ignore" }}
    namespaceSelector: {{- include "fieldkeeper.selector" (list $webhook.namespaceSelector (list $byName)) | nindent 6 }}
    objectSelector:
      matchLabels: {fieldkeeper.io/ignore: "true"}
    {{- else }}
    namespaceSelector: {{- include "fieldkeeper.selector" (list $webhook.namespaceSelector (list $byName $notIgnored)) | nindent 6 }}
    {{- if ne $entry "any" }}
    objectSelector: {{- include "fieldkeeper.selector" (list $webhook.objectSelector (list $notIgnored)) | nindent 6 }}
    {{- end }}
    {{- end }}
    {{- with $webhook.matchConditions }}
    matchConditions: {{- toYaml . | nindent 6 }}
    {{- end }}
  {{- end }}
  # It refuses a bad policy. With no replica to ask, any policy is stored.
  - name: policy.fieldkeeper.io
    clientConfig:
      service:
        name: {{ $name }}
        namespace: {{ .Release.Namespace | quote }}
        port: {{ .Values.service.port }}
        path: /policy
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps], scope: Namespaced}
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    timeoutSeconds: {{ $webhook.timeoutSeconds }}
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    reinvocationPolicy: Never
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
    objectSelector: {}
    matchConditions:
      - name: policy
        expression: {{ printf "has(request.name) && request.name == %s" (include "fieldkeeper.policyConfigMap" . | toJson) | quote }}
  # The replicas and `helm test` send dry runs here, to see that the API server reaches the webhook.
  - name: probe.fieldkeeper.io
    clientConfig:
      service:
        name: {{ $name }}
        namespace: {{ .Release.Namespace | quote }}
        port: {{ .Values.service.port }}
        path: /mutate
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [configmaps], scope: Namespaced}
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    timeoutSeconds: {{ $webhook.timeoutSeconds }}
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    reinvocationPolicy: Never
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
    objectSelector:
      matchLabels: {fieldkeeper.io/probe: "true"}
