apiVersion: fieldkeeper.io/v1
kind: Policy
description: The size of a Cluster API node group under the Cluster Autoscaler.
presets: []
writers:
  cluster-autoscaler:
    role: controller
    users:
      - system:serviceaccount:kube-system:*cluster-autoscaler
      - system:serviceaccount:cluster-autoscaler:*cluster-autoscaler
      - system:serviceaccount:cluster-autoscaler-system:*cluster-autoscaler
    fieldManagers: [cluster-autoscaler]
rules:
  - name: replicas
    description: The Cluster Autoscaler sizes this node group.
    resources:
      - machinedeployments.cluster.x-k8s.io
      - machinesets.cluster.x-k8s.io
      - machinepools.cluster.x-k8s.io
    keep: [spec.replicas]
    of: cluster-autoscaler
    subresource: scale
    until: released
    while:
      has: metadata.annotations["cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"]
