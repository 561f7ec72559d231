# The replicator does not refill an object that a deploy has emptied.
apiVersion: fieldkeeper.io/v1
kind: Policy
description: The data that kubernetes-replicator copies into a Secret or a ConfigMap.
presets: []
writers:
  replicator:
    role: controller
    users:
      - system:serviceaccount:kube-system:*kubernetes-replicator
      - system:serviceaccount:kubernetes-replicator:*kubernetes-replicator
      - system:serviceaccount:default:*kubernetes-replicator  # its own Helm command
    fieldManagers: [replicator]
rules:
  - &copy
    name: copy
    description: The replicator has copied it from its source.
    resources: [secrets, configmaps]
    keep: [data.*, binaryData.*, 'metadata.annotations["replicator.v1.mittwald.de/replicated-*"]']
    of: replicator
    while:
      has: metadata.annotations["replicator.v1.mittwald.de/replicate-from"]

  # With no webhook, kapp's new placeholder would wipe the version mark too, and be refilled.
  - <<: *copy
    name: copy-under-kapp
    keep: [data.*, binaryData.*]
    against: kapp
    until: released
