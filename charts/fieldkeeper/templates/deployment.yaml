{{- $name := include "fieldkeeper.fullname" . }}
{{- $tls := .Values.tls }}
{{- $tlsSecret := include "fieldkeeper.tlsSecret" . }}
{{- if and .Values.hostNetwork (eq (int .Values.port) 10250) }}
{{- fail "with hostNetwork, port 10250 is the kubelet's: set port to another, such as 10260" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "fieldkeeper.metadata" (list . "") | nindent 2 }}
  {{- with .Values.deploymentAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  replicas: {{ .Values.replicaCount }}
  revisionHistoryLimit: {{ .Values.revisionHistoryLimit }}
  {{- if eq .Values.strategy.type "Recreate" }}
  strategy: {type: Recreate}
  {{- else }}
  strategy: {{- toYaml .Values.strategy | nindent 4 }}
  {{- end }}
  selector:
    matchLabels: {{- include "fieldkeeper.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "fieldkeeper.labelsWith" (list . .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "fieldkeeper.serviceAccount" . }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 20 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      dnsPolicy: {{ .Values.dnsPolicy | default (ternary "ClusterFirstWithHostNet" "ClusterFirst" .Values.hostNetwork) }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "affinity" "tolerations" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- $own := dict "labelSelector" (dict "matchLabels" (include "fieldkeeper.selectorLabels" $ | fromYaml)) }}
        {{- range . }}
        {{- list (ternary . (merge (deepCopy .) $own) (hasKey . "labelSelector")) | toYaml | nindent 8 }}
        {{- end }}
      {{- end }}
      {{- with .Values.podSecurityContext }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: fieldkeeper
          image: {{ include "fieldkeeper.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - {{ printf "--host=%s" .Values.host | quote }}
            - --port={{ .Values.port }}
            {{- if .Values.metrics.enabled }}
            - --metrics-port={{ .Values.metrics.port }}
            {{- end }}
            - --log-level={{ .Values.logLevel }}
            - --namespace=$(POD_NAMESPACE)
            - --policy-configmap={{ include "fieldkeeper.policyConfigMap" . }}
            - --last-good-configmap={{ $name }}-last-good
            - --webhook-configuration={{ $name }}
            - --shutdown-delay={{ .Values.shutdownDelaySeconds }}
            {{- if $tlsSecret }}
            - --tls-cert=/etc/fieldkeeper/tls/tls.crt
            - --tls-key=/etc/fieldkeeper/tls/tls.key
            {{- if and (eq $tls.mode "existingSecret") $tls.existingSecret.caKey }}
            - --tls-ca=/etc/fieldkeeper/tls/{{ $tls.existingSecret.caKey }}
            {{- end }}
            {{- else }}
            - --ca-secret={{ $name }}-ca
            - --ca-lifetime={{ $tls.selfManaged.caLifetime }}
            - --leaf-lifetime={{ $tls.selfManaged.leafLifetime }}
            {{- end }}
            {{- if $tls.clientAuth.caConfigMap }}
            - --client-ca=/etc/fieldkeeper/client-ca/{{ $tls.clientAuth.caKey }}
            {{- range $tls.clientAuth.names }}
            - {{ printf "--client-name=%s" . | quote }}
            {{- end }}
            {{- else if $tls.clientAuth.names }}
            {{- fail "tls.clientAuth.names has no effect without tls.clientAuth.caConfigMap" }}
            {{- end }}
            {{- if not .Values.events.enabled }}
            - --no-events
            {{- end }}
            {{- if not (include "fieldkeeper.tries" .) }}
            - --no-verify-merges
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- /* Not a flag, which an older image would refuse. */}}
            - name: FIELDKEEPER_DIGEST_SECRET
              value: {{ $name }}-digests
            {{- /* Otherwise glibc gives each watch's thread a heap of its own, though only one runs at a time. */}}
            - name: MALLOC_ARENA_MAX
              value: "1"
            - name: POD_IP
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: status.podIP}
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: https, containerPort: {{ .Values.port }}, protocol: TCP}
            {{- if .Values.metrics.enabled }}
            - {name: metrics, containerPort: {{ .Values.metrics.port }}, protocol: TCP}
            {{- end }}
          {{- range $probe, $path := dict "startupProbe" "/healthz" "livenessProbe" "/healthz" "readinessProbe" "/readyz" }}
          {{ $probe }}:
            httpGet: {path: {{ $path }}, port: https, scheme: HTTPS}
            {{- with get $.Values $probe }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- with .Values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.securityContext }}
          securityContext: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- if or $tlsSecret $tls.clientAuth.caConfigMap .Values.extraVolumeMounts }}
          volumeMounts:
            {{- if $tlsSecret }}
            - {name: tls, mountPath: /etc/fieldkeeper/tls, readOnly: true}
            {{- end }}
            {{- if $tls.clientAuth.caConfigMap }}
            - {name: client-ca, mountPath: /etc/fieldkeeper/client-ca, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
      {{- if or $tlsSecret $tls.clientAuth.caConfigMap .Values.extraVolumes }}
      volumes:
        {{- with $tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with $tls.clientAuth.caConfigMap }}
        - name: client-ca
          configMap: {name: {{ quote . }}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
