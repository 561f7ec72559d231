{{- $name := include "fieldkeeper.fullname" . -}}
# For `helm test`. It lacks the replicas' labels, so that the Service sends it nothing.
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}-test
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (dict "app.kubernetes.io/name" (printf "%s-test" $name)) (include "fieldkeeper.labelsWith" (list . .Values.podLabels) | fromYaml) | toYaml | nindent 4 }}
  annotations:
    {{- merge (dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation" "kapp.k14s.io/noop" "") (.Values.podAnnotations | default dict) | toYaml | nindent 4 }}
spec:
  restartPolicy: Never
  serviceAccountName: {{ include "fieldkeeper.serviceAccount" . }}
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
  containers:
    - name: test
      image: {{ include "fieldkeeper.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      {{- /* This pod has the replicas' image. That of 0.1.0 cannot compare versions, so the shell does. */}}
      command:
        - sh
        - -c
        - |
          case `fieldkeeper --version` in "fieldkeeper 0.1.0"*)
            echo "the server is version 0.1.0, which is older than its chart, $0; unset image.tag and image.digest or name the chart's image"
            exit 1
          esac
          exec fieldkeeper "$@"
        - {{ quote .Chart.AppVersion }}
      args:
        - serve
        - --check
        - {{ printf "--chart-version=%s" .Chart.AppVersion | quote }}
        - --namespace={{ .Release.Namespace }}
        - --policy-configmap={{ include "fieldkeeper.policyConfigMap" . }}
        - --last-good-configmap={{ $name }}-last-good
      terminationMessagePolicy: FallbackToLogsOnError
      {{- with .Values.resources }}
      resources: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.securityContext }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
