# Unknown keys are refused. Avoid installers' options that replace objects (Helm 3's --force, Helm 4's
# --force-replace, Argo CD's Replace=true): they wipe the webhook's rules, the CA and the saved policy.

image:
  # No image is published: build one, push it, and name it here.
  repository: fieldkeeper
  # Default: the chart's appVersion.
  tag: ""
  # sha256:...; wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
# For a private registry.
imagePullSecrets: []

# The policy document, without apiVersion and kind. A change takes effect without a restart.
# Under `helm upgrade --reuse-values`, a key that you take out stays in force.
policy:
  # audit reports and changes nothing.
  mode: enforce
  presets: [ack, flagger, kapp]
  writers: {}
  rules: []
  # Where teams may use the annotation fieldkeeper.io/keep:
  # selfService: {resources: [deployments.apps, "*.example.com"], match: {namespaces: ["team-*"]}}
  # Who may run `fieldkeeper hold`, to keep a hand edit for a while:
  # manualHolds: {groups: [oncall], resources: [deployments.apps], longest: 8h}
# A ConfigMap of your own in the release's namespace, with the key policy.yaml. `policy` then sets only RBAC,
# so list your presets there as well, and see rbac.extraRules and rbac.verifyResources.
existingPolicyConfigMap: ""

webhook:
  # Ignore lets writes through unmerged while no replica answers, except an unforced apply to a held field.
  # Fail refuses them all, but for writes to objects that are being deleted.
  failurePolicy: Ignore
  # A review's dry runs get two thirds of this.
  timeoutSeconds: 3
  # Try each merge as a dry run, and let go of a kept field that would get the write refused. It takes the right
  # to update what the policy names, which an admission policy confines to dry runs. Off before Kubernetes 1.30.
  # It also adds a FlowSchema, so that the dry runs do not queue behind the writes that wait for them.
  verifyMerges: true
  # Left out besides the release's own namespace, which always is.
  excludeNamespaces: [kube-system, kube-node-lease]
  # These narrow what is sent further; the label fieldkeeper.io/ignore always applies.
  namespaceSelector: {}
  objectSelector: {}
  matchConditions: []
  # The chart adds admissions.enforcer/disabled: "true", for AKS.
  annotations: {}

tls:
  # selfManaged, certManager or existingSecret. Change to certManager only under failurePolicy Ignore:
  # cainjector and the old replicas both write caBundle until the rollout ends, which can leave a gap.
  mode: selfManaged
  selfManaged:
    # Units: s, m, h, d. Each is renewed at two thirds.
    caLifetime: 365d
    leafLifetime: 7d
  certManager:
    # An issuer that fills in ca.crt. Default: a CA that the chart asks cert-manager to make.
    issuerRef: {}
    duration: 2160h
  existingSecret:
    # Has tls.crt and tls.key, for the name SERVICE.NAMESPACE.svc.
    name: ""
    # The key with the CA's certificates. Empty if something else fills in caBundle.
    # A CA stays in caBundle until it expires. To distrust one sooner, wait until every replica serves
    # the new certificate, and then remove it from caBundle by hand.
    caKey: ca.crt
  # Answer reviews only for a client with a certificate. The API server must be set up to send one,
  # through --admission-control-config-file. Managed control planes usually cannot: use networkPolicy there.
  clientAuth:
    # A ConfigMap with the CA that signed it; empty turns the check off.
    caConfigMap: ""
    caKey: ca.crt
    # Accepted common names; empty accepts any.
    names: []

# debug, info, warning or error.
logLevel: info
events:
  # false also drops the right to create Events.
  enabled: true
# How long a terminating replica keeps serving while connections move away.
shutdownDelaySeconds: 10

# The address to listen on. `kubectl port-forward` needs 0.0.0.0.
host: $(POD_IP)
# Private GKE control planes reach only 443 and 10250. On EKS Fargate and with hostNetwork the kubelet
# has 10250: choose another, such as 9443.
port: 10250
# For EKS with a custom CNI. A rollout then needs a spare node.
hostNetwork: false
# Default: ClusterFirst, or ClusterFirstWithHostNet with hostNetwork.
dnsPolicy: ""
service:
  port: 443
  annotations: {}

metrics:
  # false also drops the right to list objects in order to count their holds.
  enabled: true
  # Plain HTTP.
  port: 9464
  # If you scrape in another way, set honor_labels: fieldkeeper_holds has a label `namespace` of its own.
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
    relabelings: []
    metricRelabelings: []
  # Alerts, such as FieldkeeperDown, FieldkeeperUnreachable and FieldkeeperUnknownController.
  # They expect the ServiceMonitor's `job` label.
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"
    annotations: {}

networkPolicy:
  enabled: false
  # Peers for each port; empty admits any. The API server is usually no pod, so it takes an ipBlock.
  webhookFrom: []
  metricsFrom: []
  # fieldkeeper calls only the API server, by address.
  egress:
    - ports:
        - {port: 443, protocol: TCP}
        - {port: 6443, protocol: TCP}

serviceAccount:
  create: true
  name: ""
  annotations: {}
rbac:
  # With false, copy the rights from `helm template`. There are then no clean-up hooks. Remove the right to
  # update before you turn verifyMerges off or drop a rule: the admission policy that confines it goes then.
  create: true
  # The right to patch Services, deployments/scale, and what other rules hand back.
  # Without it nothing is handed back, and Flagger's count is not held.
  # flagger also gets to patch DaemonSets, and kube-green CronJobs. The admission policies
  # fieldkeeper-daemonsets and fieldkeeper-cronjobs keep that from changing what they run.
  handBack: true
  # The ACK services whose objects may be read, to see that a Ref's target has changed, and whose merges may
  # be tried. RBAC has no *.group.
  ackGroups: [acm, ec2, ecs, efs, eks, elbv2, iam, kms, lambda, rds, s3, sns, sqs]
  # Added to the ClusterRole: list and watch for the conditions of a policy in existingPolicyConfigMap,
  # and get, list and patch for its handBack rules.
  extraRules: []
  # More resources for webhook.verifyMerges, as plural.group: those that a rule names with *,
  # and those of a policy in existingPolicyConfigMap.
  verifyResources: []
  # RBAC subjects, such as {kind: Group, name: shop-admins}, that may read the policy. `fieldkeeper explain`
  # needs that. With any, the admin role also gains `list` on what conditions look at.
  readers: []

cleanup:
  # Hooks that give controllers their values back after `helm uninstall`, `helm rollback`, and an upgrade that
  # removes or changes a rule. While they run, their own account may read and patch every object.
  # They do not exist under Argo CD, kapp or anything else that uses `helm template`.
  enabled: true

replicaCount: 2
revisionHistoryLimit: 5
strategy:
  type: RollingUpdate
  rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1
  # Wins over maxUnavailable.
  minAvailable: ""
# No CPU limit: throttling would delay every write that passes through.
resources:
  requests: {cpu: 100m, memory: 192Mi}
  limits: {memory: 512Mi}

# A constraint with no labelSelector gets this release's.
topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway}
  - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}
affinity: {}
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
priorityClassName: ""

# The user is the image's, 65532, unless the platform assigns one.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

startupProbe: {periodSeconds: 2, timeoutSeconds: 3, failureThreshold: 60}
livenessProbe: {periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 3}
readinessProbe: {periodSeconds: 3, timeoutSeconds: 3, failureThreshold: 3}

nameOverride: ""
fullnameOverride: ""
commonLabels: {}
deploymentAnnotations: {}
podLabels: {}
podAnnotations: {}
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
