apiVersion: fieldkeeper.io/v1
kind: Policy
description: The caBundle that cainjector puts into CRDs and APIServices.
presets: []
rules:
  - name: crd
    resources: [customresourcedefinitions.apiextensions.k8s.io]
    keep: [spec.conversion.webhook.clientConfig.caBundle]
    of: cainjector
    against: gitops
    until: released
    while: &injected
      - has: metadata.annotations["cert-manager.io/inject-ca-from*"]
      - has: metadata.annotations["cert-manager.io/inject-apiserver-ca"]

  - name: api-service
    resources: [apiservices.apiregistration.k8s.io]
    keep: [spec.caBundle]
    of: cainjector
    against: gitops
    until: released
    while: *injected
