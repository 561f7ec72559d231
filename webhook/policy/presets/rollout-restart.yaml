# Flux and Pulumi take the annotation over and prune it. They still come to own it, so in an outage they prune it as
# with no webhook.
apiVersion: fieldkeeper.io/v1
kind: Policy
description: The mark of a kubectl rollout restart, so that the pods do not roll a second time.
presets: []
rules:
  # The value is a time, and configures nothing. So it is safe to keep a person's.
  - name: restarted-at
    description: Someone restarted the pods with it, and removing it would roll them again.
    resources: [deployments.apps, daemonsets.apps, statefulsets.apps]
    keep: ['spec.template.metadata.annotations["kubectl.kubernetes.io/restartedAt"]']
    of: anyone
