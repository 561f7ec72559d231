{{- /* `helm template` looks nothing up. Its output goes to tools that would take a hook for a plain object. */}}
{{- if and (dig "cleanup" "enabled" true .Values.AsMap) .Values.rbac.create (lookup "v1" "Namespace" "" "default") }}
{{- $name := printf "%s-cleanup" (include "fieldkeeper.fullname" .) }}
{{- $next := include (print .Template.BasePath "/policy.yaml") . | fromYaml }}
{{- /* Each pod with its hooks. A rollback runs those of the revision that it goes to, and any rule may go then. */}}
{{- $pods := dict $name "post-delete" (printf "%s-rules" $name) "post-rollback" }}
{{- $selectors := include "fieldkeeper.selectorsOf" (include (print .Template.BasePath "/webhook.yaml") . | fromYaml) }}
{{- $registered := lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" (include "fieldkeeper.fullname" .) }}
{{- if and .Release.IsUpgrade $registered.webhooks }}
{{- if ne (include "fieldkeeper.selectorsOf" $registered) $selectors }}
{{- $_ := set $pods (printf "%s-rules" $name) "post-rollback,post-upgrade" }}
{{- end }}
{{- end }}
{{- if and .Release.IsUpgrade (not .Values.existingPolicyConfigMap) }}
{{- $stored := lookup "v1" "ConfigMap" .Release.Namespace (include "fieldkeeper.policyConfigMap" .) }}
{{- $was := dig "data" "policy.yaml" "" $stored | fromYaml }}
{{- $now := dig "data" "policy.yaml" "" $next | fromYaml }}
{{- /* Only what goes or changes can leave a hold without its rule. */}}
{{- $removes := and (eq (get $now "mode") "audit") (ne (get $was "mode") "audit") }}
{{- range $key, $default := dict "presets" (list "ack" "flagger" "kapp") "rules" list }}
{{- range kindIs "slice" (get $was $key) | ternary (get $was $key) $default }}
{{- $mode := (kindIs "map" . | ternary . dict).mode | default $was.mode | default "enforce" }}
{{- $stays := has . (kindIs "slice" (get $now $key) | ternary (get $now $key) $default) }}
{{- $removes = or $removes (and (eq $mode "enforce") (not $stays)) }}
{{- end }}
{{- end }}
{{- range list "selfService" "manualHolds" }}
{{- $removes = or $removes (and (get $was .) (not (deepEqual (get $was .) (get $now .)))) }}
{{- end }}
{{- if and $stored $removes }}
{{- $_ := set $pods (printf "%s-rules" $name) "post-rollback,post-upgrade" }}
{{- end }}
{{- end }}
{{- $annotations := dict "helm.sh/hook" (values $pods | sortAlpha | join ",") "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" -}}
# A deployer that applies unforced owns the controllers' values that are held. These hooks give them back after
# an uninstall, a rollback, and an upgrade that removes or changes a rule or a selector.
# Their account exists only while they run.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "fieldkeeper.metadata" (list . "-cleanup") | nindent 2 }}
  annotations: {{- toYaml $annotations | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "fieldkeeper.labels" . | nindent 4 }}
  annotations: {{- toYaml $annotations | nindent 4 }}
rules:
  # Any policy that was ever in force may have left holds.
  - {apiGroups: ["*"], resources: ["*"], verbs: [get, list, patch]}
  # Without it, not even the metadata of an aggregated role can be changed.
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [escalate]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "fieldkeeper.labels" . | nindent 4 }}
  annotations: {{- toYaml $annotations | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- if not .Values.existingPolicyConfigMap }}
---
# The release's own is gone by then.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "fieldkeeper.metadata" (list . "-cleanup") | nindent 2 }}
  annotations: {{- toYaml $annotations | nindent 4 }}
data: {{- toYaml $next.data | nindent 2 }}
{{- end }}
{{- range $pod, $hook := $pods }}
{{- with $ }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ $pod }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (dict "app.kubernetes.io/name" $name) (include "fieldkeeper.labelsWith" (list . .Values.podLabels) | fromYaml) | toYaml | nindent 4 }}
  annotations:
    {{- /* A sidecar would keep the pod from ending. */}}
    {{- merge (dict "helm.sh/hook" $hook "helm.sh/hook-weight" "1" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" "sidecar.istio.io/inject" "false" "linkerd.io/inject" "disabled") (.Values.podAnnotations | default dict) | toYaml | nindent 4 }}
spec:
  restartPolicy: Never
  serviceAccountName: {{ $name }}
  automountServiceAccountToken: true
  enableServiceLinks: false
  {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" }}
  {{- with get $.Values $key }}
  {{- dict $key . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- with .Values.podSecurityContext }}
  securityContext: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- if not .Values.existingPolicyConfigMap }}
  volumes:
    - {name: policy, configMap: {name: {{ $name }}}}
  {{- end }}
  containers:
    - name: cleanup
      image: {{ include "fieldkeeper.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      {{- if ne $hook "post-delete" }}
      {{- /* One object that cannot be changed must not fail every upgrade. */}}
      command: [sh, -c, 'fieldkeeper "$@" || true', sh]
      {{- end }}
      args:
        - release
        - --all
        - --service-account-dir=/var/run/secrets/kubernetes.io/serviceaccount
        {{- if ne $hook "post-delete" }}
        - --unused
        {{- else }}
        - {{ print "--selectors=" $selectors | quote }}
        {{- end }}
        {{- if not .Values.existingPolicyConfigMap }}
        - --policy=/etc/fieldkeeper/policy/policy.yaml
      volumeMounts:
        - {name: policy, mountPath: /etc/fieldkeeper/policy, readOnly: true}
        {{- end }}
      terminationMessagePolicy: FallbackToLogsOnError
      {{- with .Values.resources }}
      resources: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.securityContext }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
{{- end }}
{{- end }}
