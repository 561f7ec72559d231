apiVersion: fieldkeeper.io/v1
kind: Policy
description: The cloud's defaults that Config Connector copies into a spec.
presets: []
writers:
  config-connector:
    role: controller
    # In namespaced mode, each namespace has an account of its own.
    users: ["system:serviceaccount:cnrm-system:cnrm-controller-manager*"]
    fieldManagers: [cnrm-controller-manager]
rules:
  - name: spec
    description: Config Connector has filled in the cloud's defaults.
    resources: ["*.cnrm.cloud.google.com"]
    keep: ["spec.**", "spec.**[*]"]
    of: config-connector
    holds: additions
