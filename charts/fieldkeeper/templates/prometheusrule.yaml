{{- if and .Values.metrics.enabled .Values.metrics.prometheusRule.enabled }}
{{- $name := include "fieldkeeper.fullname" . }}
{{- $own := printf "job=%q,namespace=%q" $name .Release.Namespace -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "fieldkeeper.labelsWith" (list . .Values.metrics.prometheusRule.labels) | nindent 4 }}
spec:
  groups:
    - name: fieldkeeper
      rules:
        - alert: FieldkeeperDown
          expr: absent(up{ {{- $own -}} } == 1)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No fieldkeeper replica is up, so no field is being kept.
        - alert: FieldkeeperUnreachable
          expr: min(fieldkeeper_reachable{ {{- $own -}} }) == 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: The API server does not reach fieldkeeper, so no field is being kept. Check firewalls and network policies.
        - alert: FieldkeeperUnknownController
          expr: sum by (writer) (increase(fieldkeeper_unknown_user_writes_total{ {{- $own -}} }[1h])) > 0
          labels: {severity: warning}
          annotations:
            summary: A user that the policy does not know writes with a controller's field manager. fieldkeeper doctor prints the fix.
        - alert: FieldkeeperHasNoPolicy
          expr: fieldkeeper_policy_state{ {{- $own }},state="none"} == 1
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: fieldkeeper has no valid policy and lets every write through.
        - alert: FieldkeeperPolicyRejected
          expr: fieldkeeper_policy_state{ {{- $own }},state="stale"} == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: The last good policy is in force. The Events of the policy's ConfigMap say why.
        - alert: FieldkeeperRegistrationStale
          expr: fieldkeeper_registration_current{ {{- $own -}} } == 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: The webhook configuration does not match the policy or the CA.
        - alert: FieldkeeperCertificateExpiring
          expr: fieldkeeper_certificate_expiry_timestamp_seconds{ {{- $own -}} } - time() < 86400
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: A certificate of fieldkeeper expires within a day.
        - alert: FieldkeeperWatchDown
          expr: fieldkeeper_watch_up{ {{- $own }},resource=~".+/.+"} == 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: fieldkeeper cannot watch its own configuration. Check its RBAC and its route to the API server.
        - alert: FieldkeeperErrors
          expr: sum by (kind) (rate(fieldkeeper_errors_total{ {{- $own -}} }[5m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: fieldkeeper keeps meeting errors. Its log names them.
        - alert: FieldkeeperSlow
          expr: histogram_quantile(0.99, sum by (le) (rate(fieldkeeper_review_duration_seconds_bucket{ {{- $own -}} }[5m]))) > 0.25
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: More than one review in a hundred takes over 250 ms.
{{- end }}
