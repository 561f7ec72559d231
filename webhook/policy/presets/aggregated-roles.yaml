apiVersion: fieldkeeper.io/v1
kind: Policy
description: The rules of an aggregated ClusterRole.
presets: []
rules:
  # Only while it is aggregated: on any other role this would undo a revocation.
  - name: rules
    resources: [clusterroles.rbac.authorization.k8s.io]
    keep: [rules]
    of: role-aggregator
    against: gitops
    until: released
    while: {has: aggregationRule}
