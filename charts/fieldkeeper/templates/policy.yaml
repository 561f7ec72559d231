{{- if not .Values.existingPolicyConfigMap }}
{{- $policy := .Values.policy | default dict | deepCopy }}
{{- $names := .Files.Get "names.yaml" | fromYaml }}
{{- $writers := concat $names.writers (keys ($policy.writers | default dict)) (list "gitops" "others" "anyone") }}
{{- range $preset := $policy.presets }}
{{- $writers = concat $writers (get $names.presetWriters (kindIs "map" $preset | ternary $preset (dict "name" $preset)).name | default list) }}
{{- end }}
{{- range $rule := $policy.rules }}
{{- range $text := concat (include "fieldkeeper.list" $rule.of | fromJsonArray) (include "fieldkeeper.list" $rule.against | fromJsonArray) }}
{{- range splitList "," (toString $text) | compact }}
{{- if not (has (trim .) (append $writers "")) }}
{{- fail (printf "rule %v of the policy names the unknown writer %q; use one of: %s" $rule.name (trim .) (join ", " $writers)) }}
{{- end }}
{{- end }}
{{- end }}
{{- /* Helm reads YAML 1.1, in which a rule's unquoted key `on` is `true`. */}}
{{- if hasKey $rule "true" }}
{{- $_ := set $rule "on" (get $rule "true") }}
{{- $_ := unset $rule "true" }}
{{- end }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "fieldkeeper.metadata" (list . "-policy") | nindent 2 }}
  annotations:
    {{- /* A replica that is older does not refuse what it cannot read. */}}
    fieldkeeper.io/version: {{ .Chart.AppVersion | quote }}
data:
  policy.yaml: |
    apiVersion: fieldkeeper.io/v1
    kind: Policy
    {{- with omit $policy "apiVersion" "kind" }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
