apiVersion: fieldkeeper.io/v1
kind: Policy
description: kapp's labels and annotations, without which it neither finds nor deletes its objects.
presets: []
rules:
  - name: ownership
    resources: ["*"]
    match:
      labels: {kapp.k14s.io/app: "*"}
    keep:
      - metadata.labels["kapp.k14s.io/*"]
      - metadata.annotations["kapp.k14s.io/*"]
    of: kapp
    against: controllers
