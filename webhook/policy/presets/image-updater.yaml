apiVersion: fieldkeeper.io/v1
kind: Policy
description: The Helm parameters, Kustomize images and plugin variables that Argo CD Image Updater writes on an Application.
presets: []
rules:
  - name: images
    resources: [applications.argoproj.io]
    keep:
      - spec.source.helm.parameters[name]
      - spec.source.kustomize.images[@image]
      - spec.source.plugin.env[name]
      - spec.sources[repoURL,path,chart,ref,name,helm.releaseName].plugin.env[name]
      - spec.sources[repoURL,path,chart,ref,name,helm.releaseName].helm.parameters[name]
      - spec.sources[repoURL,path,chart,ref,name,helm.releaseName].kustomize.images[@image]
    of: image-updater
    against: gitops
    # 0.x is configured by annotations, 1.x by an ImageUpdater.
    while:
      - has: metadata.annotations["argocd-image-updater.argoproj.io/*"]
      - exists: imageupdaters.argocd-image-updater.argoproj.io
        name: spec.applicationRefs[*].namePattern
        as: pattern
        namespace: spec.namespace
