{{- if not .Values.existingPolicyConfigMap }}
{{- $policy := .Values.policy | default dict | deepCopy }}
{{- /* Helm reads YAML 1.1, in which a rule's unquoted key `on` is `true`. */}}
{{- range $rule := $policy.rules }}
{{- if hasKey $rule "true" }}
{{- $_ := set $rule "on" (get $rule "true") }}
{{- $_ := unset $rule "true" }}
{{- end }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "fieldkeeper.metadata" (list . "-policy") | nindent 2 }}
data:
  policy.yaml: |
    apiVersion: fieldkeeper.io/v1
    kind: Policy
    {{- with omit $policy "apiVersion" "kind" }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
