policy: all-presets
git:
  apiVersion: argoproj.io/v1alpha1
  kind: Application
  metadata:
    name: tickets
    annotations: {argocd-image-updater.argoproj.io/image-list: example.org/tickets}
  spec:
    project: events
    destination: {name: staging, namespace: events}
    source: &source {repoURL: "https://example.org/events.git", path: tickets, targetRevision: trunk}
controller: {user: "system:serviceaccount:argocd:argocd-image-updater-controller", agent: manager}
deployers: [argocd, flux, applicationset]
anchors:
  - &region {name: region, value: north}
  - &tag1 {name: image.tag, value: "1.0"}
  - &tag2 {name: image.tag, value: "2.0", forceString: true}
  - &tag3 {name: image.tag, value: "3.0", forceString: true}
  - &helm {spec: {source: {helm: {parameters: [*region, *tag1]}}}}
  - &update {spec: {source: {helm: {parameters: [*region, *tag2]}}}}
  - &updated {/spec/source/helm/parameters: [*region, *tag2]}
  - &as-in-git {/spec/source/helm/parameters: [*region, *tag1]}
  - &chart {repoURL: "https://example.org/charts", chart: queue, targetRevision: 4.0.0}
  - &values {repoURL: "https://example.org/events.git", ref: values}
  - &updater
    apiVersion: argocd-image-updater.argoproj.io/v1alpha1
    kind: ImageUpdater
    metadata: {name: events}
    spec: {namespace: $namespace, applicationRefs: [namePattern: billing, namePattern: "tick*"]}
  - &by-updater {<<: *helm, metadata: {annotations: null}}

scenarios:
  helm-parameters:
    with: *helm
    deployers: [argocd, argocd-ssa, flux, applicationset]
    steps:
      - deploy
      - write: {spec: {source: {helm: {parameters: [*region, *tag3]}}}}
      - write: *update
      - {deploy: ~, times: 2, quiet: true, drift: false, expect: *updated}
      - git: {spec: {source: {helm: {parameters: [&south {name: region, value: south}, *tag1]}}}}
        expect: {/spec/source/helm/parameters: [*south, *tag2]}
      - git: {spec: {source: {helm: {parameters: &pinned [*south, {name: image.tag, value: "1.1"}]}}}}
        expect: {/spec/source/helm/parameters: *pinned}
      - write: {spec: {source: {helm: {parameters: [*south, *tag3]}}}}
      - {git: {spec: {source: {helm: {parameters: [*south]}}}}, expect: {/spec/source/helm/parameters: [*south]}}

  kustomize-images:
    with: {spec: {source: {kustomize: {images: ["redis:7", "app=example.org/tickets:1.0"]}}}}
    steps:
      - deploy
      - write: {spec: {source: {kustomize: {images: &images ["redis:7", "app=example.org/tickets:2.0", "example.org/mail@sha256:ab"]}}}}
      - {deploy: ~, times: 2, quiet: true, drift: false, expect: {/spec/source/kustomize/images: *images}}
      - git: {spec: {source: {kustomize: {images: ["app=example.org/tickets:1.0"]}}}}
        expect: {/spec/source/kustomize/images: ["app=example.org/tickets:2.0", "example.org/mail@sha256:ab"]}
      - git: {spec: {source: {kustomize: {images: ["app=example.org/tickets:1.1"]}}}}
        expect: {/spec/source/kustomize/images: ["app=example.org/tickets:1.1", "example.org/mail@sha256:ab"]}

  block-that-the-updater-made:
    about: A deployer that merges leaves it alone; the ApplicationSet controller replaces the whole spec.
    fight: [applicationset]
    steps:
      - deploy
      - write: {spec: {source: {helm: {parameters: [*tag2]}}}}
      - {deploy: ~, times: 2, quiet: true, expect: {/spec/source/helm/parameters: [*tag2]}}
      - git: {spec: {source: {targetRevision: next}}}
        expect: {/spec/source/targetRevision: next, /spec/source/helm/parameters: [*tag2]}
      - git: {spec: {source: {helm: {parameters: [*region]}}}}
        expect: *updated

  git-removes-its-last-parameter:
    about: A list that Git removed is not made again, so the updater has to write once more.
    fight: [applicationset]
    with: {spec: {source: {helm: {releaseName: tickets, parameters: [*region]}}}}
    steps:
      - deploy
      - write: *update
      - {git: {spec: {source: {helm: {parameters: null}}}}, expect: {/spec/source/helm/parameters: $absent}}
      - write: {spec: {source: {helm: {parameters: [*tag2]}}}}
      - {deploy: ~, times: 2, quiet: true, expect: {/spec/source/helm/parameters: [*tag2]}}

  several-sources:
    with: {spec: {source: null, sources: [*source, {<<: *chart, helm: {parameters: [*region]}}]}}
    steps:
      - deploy
      - write:
          spec:
            sources: &sources
              - &overridden {<<: *source, kustomize: {images: ["example.org/tickets:2.0"]}}
              - {<<: *chart, helm: {parameters: [*region, *tag2]}}
      - {deploy: ~, times: 2, quiet: true, drift: false, expect: {/spec/sources: *sources}}
      - git: {spec: {sources: [*values, {<<: *chart, targetRevision: 5.0.0, helm: {parameters: [*region]}}, *source]}}
        expect:
          /spec/sources: [*values, {<<: *chart, targetRevision: 5.0.0, helm: {parameters: [*region, *tag2]}}, *overridden]
      - {git: {spec: {sources: [*values, *source]}}, expect: {/spec/sources: [*values, *overridden]}}

  annotations-are-removed:
    with: *helm
    steps:
      - deploy
      - write: *update
      - {deploy: ~, expect: *updated}
      - {git: {metadata: {annotations: null}}, expect: *as-in-git}

  image-updater-is-deleted:
    with: *by-updater
    watches: true
    context: [*updater]
    steps:
      - deploy
      - write: *update
      - {deploy: ~, quiet: true, expect: *updated}
      - delete: ImageUpdater/events
      - {deploy: ~, retry: true, expect: {<<: *as-in-git, /metadata/annotations/fieldkeeper.io~1held: $absent}}

  plugin-variables-under-a-go-glob:
    with: {spec: {source: {plugin: {env: [*region, &image1 {name: IMAGE, value: "1.0"}]}}}, metadata: {annotations: null}}
    watches: true
    deployers: [argocd]
    context: [{<<: *updater, spec: {namespace: $namespace, applicationRefs: [namePattern: "[s-u]icket?"]}}]
    steps:
      - deploy
      - write: {spec: {source: {plugin: {env: &newer [*region, {name: IMAGE, value: "2.0"}]}}}}
      - {deploy: ~, quiet: true, expect: {/spec/source/plugin/env: *newer}}
      - apply: {ImageUpdater/events: {spec: {applicationRefs: [namePattern: "[a-s]icket?"]}}}
      - {deploy: ~, retry: true, expect: {/spec/source/plugin/env: [*region, *image1]}}

  holds-stay-with-no-access:
    with: *by-updater
    context: [*updater]
    deployers: [flux]
    steps:
      - deploy
      - write: *update
      - delete: ImageUpdater/events
      - {deploy: ~, quiet: true, expect: *updated}
