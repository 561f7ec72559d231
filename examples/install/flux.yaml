# Drift detection needs no ignore rules: the chart renders none of the fields that the server writes.
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: fieldkeeper, namespace: flux-system}
spec:
  interval: 1h
  url: oci://registry.example.com/charts/fieldkeeper
  ref: {tag: 0.2.0}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: fieldkeeper, namespace: flux-system}
spec:
  interval: 10m
  chartRef: {kind: OCIRepository, name: fieldkeeper}
  releaseName: fieldkeeper
  targetNamespace: fieldkeeper
  install: {createNamespace: true}
  driftDetection: {mode: enabled}
  values:
    image: {repository: registry.example.com/fieldkeeper}
