# The demo's administrator is in system:masters. On your cluster, name your on-call group.
policy:
  manualHolds: {groups: ["system:masters"], resources: [deployments.apps], longest: 8h}
