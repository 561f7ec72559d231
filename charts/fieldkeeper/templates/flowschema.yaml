{{- if include "fieldkeeper.tries" . }}
{{- $name := printf "%s-verify" (include "fieldkeeper.fullname" .) -}}
# A write keeps its seat while its trial runs. In one priority level, the trial would queue behind such writes.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  name: {{ $name }}
  labels: {{- include "fieldkeeper.labels" . | nindent 4 }}
spec:
  type: Limited
  limited:
    # The built-in levels have 245 shares, so this is 24 of the 600 seats that an API server has by default.
    nominalConcurrencyShares: 10
    lendablePercent: 0
    limitResponse:
      type: Queue
      queuing: {queues: 16, handSize: 4, queueLengthLimit: 50}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ $name }}
  labels: {{- include "fieldkeeper.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration: {name: {{ $name }}}
  # Before the built-in schemas for service accounts, of which the first has 900.
  matchingPrecedence: 850
  distinguisherMethod: {type: ByNamespace}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: {{ include "fieldkeeper.serviceAccount" . }}
            namespace: {{ .Release.Namespace | quote }}
      resourceRules:
        - {verbs: [update], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}
        # The schema of a custom resource that may not be tried.
        - {verbs: [list], apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], clusterScope: true}
{{- end }}
