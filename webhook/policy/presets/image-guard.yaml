# `action: keep` would hide a wrong commit from a server-side diff, so prefer warn or deny. `fieldkeeper.io/allow:
# image-guard` allows any repository.
# A denial is a 403, on which neither Flux nor kapp recreates the object. Flux's `force` does that on a 409 or 422.
apiVersion: fieldkeeper.io/v1
kind: Policy
description: Warns when a deployer changes an image's repository and not just its tag or digest.
presets: []
rules:
  - name: workload
    resources:
      - deployments.apps
      - statefulsets.apps
      - daemonsets.apps
      - replicasets.apps
      - replicationcontrollers
      - jobs.batch
      - rollouts.argoproj.io
    keep:
      - spec.template.spec.containers[name].image
      - spec.template.spec.initContainers[name].image
    against: gitops
    compare: repository
    action: warn

  - name: cron-job
    resources: [cronjobs.batch]
    keep:
      - spec.jobTemplate.spec.template.spec.containers[name].image
      - spec.jobTemplate.spec.template.spec.initContainers[name].image
    against: gitops
    compare: repository
    action: warn

  - name: pod
    resources: [pods]
    keep:
      - spec.containers[name].image
      - spec.initContainers[name].image
    against: gitops
    compare: repository
    action: warn
