# An HPA's own 0, which Kubernetes 1.37 allows by default, is kept. Any other 0 is kept only under KEDA.
apiVersion: fieldkeeper.io/v1
kind: Policy
description: The replica count under an HPA or KEDA.
presets: []
rules:
  # An HPA scales up only from a 0 of its own, so Git must be able to stop a workload and to start it again.
  - name: hpa
    resources: &workloads [deployments.apps, statefulsets.apps, rollouts.argoproj.io]
    keep: [spec.replicas]
    of: hpa
    against: gitops
    subresource: scale
    until: released
    unless: {incoming: [0], unseen: [0]}
    while:
      exists: horizontalpodautoscalers.autoscaling
      name: spec.scaleTargetRef.name
      kind: spec.scaleTargetRef.kind
      unless:
        status.conditions[type=ScalingActive].status: "False"
        status.conditions[type=AbleToScale,reason=FailedGetScale].status: "False"

  - name: keda
    resources: *workloads
    keep: [spec.replicas]
    of: keda
    against: gitops
    subresource: scale
    until: released
    unless: {incoming: [0]}
    while:
      exists: scaledobjects.keda.sh
      name: spec.scaleTargetRef.name
      kind: spec.scaleTargetRef.kind
      unless:
        metadata.annotations["autoscaling.keda.sh/paused-replicas"]: "*"
        metadata.annotations["autoscaling.keda.sh/paused"]: ["true", "True", "TRUE", "t", "T", "1"]
        status.conditions[type=Paused].status: "True"
        status.conditions[type=Ready].status: "False"
