# Handing the DaemonSet's node selector back takes a confined right, and so Kubernetes 1.30. Without it the selector
# is not held.
apiVersion: fieldkeeper.io/v1
kind: Policy
description: Flagger's selector, ports and markers on a Service, the deployer's labels, and what stops its target.
presets: []
rules:
  # Whole, not key by key: Flagger rewrites a selector that has any other key, on every tick.
  - name: selector
    resources: [services]
    keep: [spec.selector]
    of: flagger
    against: gitops
    until: released
    handBack: true
    # When a Canary takes another Service, its target stays at 0, and Git's selector would find no pod.
    while:
      exists: canaries.flagger.app
      name: [spec.service.name, spec.targetRef.name]
      lingers: spec.targetRef.name

  # Flagger labels a Service with the first of these keys that the target's selector has.
  - name: label
    resources: [services]
    keep:
      - metadata.labels.app
      - metadata.labels.name
      - metadata.labels["app.kubernetes.io/name"]
    of: flagger
    against: gitops
    until: released
    handBack: true
    while: &canary
      exists: canaries.flagger.app
      name: [spec.service.name, spec.targetRef.name]

  - name: ports-and-markers
    resources: [services]
    keep:
      - spec.ports
      - metadata.annotations["kustomize.toolkit.fluxcd.io/reconcile"]
      - metadata.annotations["helm.toolkit.fluxcd.io/driftDetection"]
    of: flagger
    against: gitops
    handBack: true
    while: *canary

  # Flagger promotes the count that it finds on the target, so a rollout must start with Git's.
  - name: replicas
    resources: [deployments.apps]
    keep: [spec.replicas]
    of: flagger
    against: gitops
    holds: [0]
    handBack: scale
    while: &target
      exists: canaries.flagger.app
      name: spec.targetRef.name
      kind: spec.targetRef.kind

  # No node has this label, which is how Flagger stops a DaemonSet.
  - name: daemon-set
    resources: [daemonsets.apps]
    keep: ['spec.template.spec.nodeSelector["flagger.app/scale-to-zero"]']
    of: flagger
    against: gitops
    handBack: required
    while: *target

  - name: deployer-metadata
    resources: [services]
    keep: [metadata.labels.*, metadata.annotations.*]
    of: gitops
    against: flagger

  # Flagger adds its finalizer with a PUT of the whole Canary, which respells lists and so takes them over.
  - name: canary
    resources: [canaries.flagger.app]
    keep: ["spec.**"]
    of: gitops
    against: flagger
