apiVersion: fieldkeeper.io/v1
kind: Policy
description: What a Crossplane provider resolves, reorders and fills in under forProvider.
presets: []
writers:
  crossplane:
    role: controller
    # A provider's account is named after its revision.
    users:
      - system:serviceaccount:crossplane-system:*provider-*
      - system:serviceaccount:upbound-system:*provider-*
    fieldManagers: [managed.crossplane.io/api-simple-reference-resolver]
rules:
  - name: fields
    description: The provider has resolved references or filled in defaults.
    resources: &managed ["*.crossplane.io", "*.upbound.io"]
    keep: ["spec.forProvider.**", "spec.forProvider.**[*]"]
    of: crossplane
    against: [flux, argocd, helm, kubectl, pulumi]

  # A provider resolves a reference only while its value is missing. kapp's change of one must drop that value.
  - name: whole
    description: The provider has resolved references or filled in defaults.
    resources: *managed
    keep: [spec.forProvider.*]
    together: spec.forProvider
    of: crossplane
    against: kapp
