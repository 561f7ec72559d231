apiVersion: fieldkeeper.io/v1
kind: Policy
presets: [flagger]
writers:
  tuner:
    users: ["system:serviceaccount:tuning:tuner"]
    fieldManagers: [tuner]
rules:
  - name: cache-size
    resources: [configmaps]
    keep: [data.size]
    of: tuner
    against: gitops
