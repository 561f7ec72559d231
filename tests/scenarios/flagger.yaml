git:
  apiVersion: v1
  kind: Service
  metadata: {name: wiki, labels: {team: search}}
  spec:
    selector: {app: wiki, tier: front}
    ports: [&http {name: http, port: 80, protocol: TCP, targetPort: 3000}]
context:
  - apiVersion: flagger.app/v1beta1
    kind: Canary
    metadata: {name: wiki}
    spec:
      targetRef: {apiVersion: apps/v1, kind: Deployment, name: wiki}
      service: {port: 80, targetPort: 3000}
      analysis: {interval: 30s, threshold: 3, iterations: 2}
# Flux skips a Service that has Flagger's markers, so most scenarios go without them.
controller: {like: flagger, markers: false}
anchors:
  - &primary {/spec/selector: {app: wiki-primary}}
  - &selector-is-kept
    - deploy
    - reconcile
    - {deploy: ~, times: 2, quiet: true, expect: *primary}

scenarios:
  created-by-flagger:
    about: Flagger owns the Service and wipes the deployer's labels; the deployer resets the selector.
    steps:
      - reconcile
      - deploy:
        expect: &both
          /spec/selector: {app: wiki-primary}
          /metadata/labels/app: wiki
          /metadata/labels/team: search
      - {reconcile: ~, quiet: true, expect: *both, owners: {/metadata/labels/team: [$deployer]}}
      - only: [kapp]
        expect:
          /metadata/labels/kapp.k14s.io~1app: $present
          /metadata/annotations/kapp.k14s.io~1identity: v1;$namespace//Service/wiki;v1
      - {deploy: ~, times: 2, quiet: true, expect: *both}
      - {drift: false}
      - git: {metadata: {labels: {team: null, cost-centre: c7}}}
        expect: {<<: *both, /metadata/labels/team: $absent, /metadata/labels/cost-centre: c7}

  created-by-the-deployer:
    about: The selector is kept whole, so a key that Flagger deleted stays deleted, while other edits land.
    steps:
      - *selector-is-kept
      - {drift: false}
      - git:
          metadata: {labels: {team: docs}}
          spec: {ports: [{<<: *http, targetPort: 3001}]}
        expect: {<<: *primary, /spec/ports/0/targetPort: 3001, /metadata/labels/team: docs}

  app-label-on-a-service-of-the-deployer:
    deployers: [kapp]
    steps:
      - deploy
      - write: {metadata: {labels: {app: wiki}}}
      - {deploy: ~, quiet: true, expect: {/metadata/labels/app: wiki}}

  new-selector-in-git-waits:
    about: The selector is held until released, and the deployer is told that its value is not in effect.
    steps:
      - deploy
      - reconcile
      - {git: {spec: {selector: {tier: edge}}}, expect: *primary, warning: [spec.selector, flagger]}

  ports-are-kept-until-changed:
    with: {spec: {ports: [*http, &metrics {name: metrics, port: 9100, protocol: TCP, targetPort: 9100}]}}
    steps:
      - deploy
      - reconcile
      - {deploy: ~, quiet: true, expect: {/spec/ports: [*http]}}
      - git: {spec: {ports: &moved [*http, {<<: *metrics, port: 9200}]}}
        expect: {/spec/ports: *moved}

  flux-markers-are-kept:
    deployers: [kapp]
    controller: {like: flagger}
    steps:
      - deploy
      - reconcile
      - deploy:
        quiet: true
        expect:
          /metadata/annotations/kustomize.toolkit.fluxcd.io~1reconcile: disabled
          /metadata/annotations/helm.toolkit.fluxcd.io~1driftDetection: disabled

  flux-obeys-the-markers:
    deployers: [flux]
    controller: {like: flagger}
    fight: false
    steps:
      - deploy
      - reconcile
      - {git: {metadata: {labels: {team: docs}}}, quiet: true, expect: *primary}

  service-that-flagger-never-wrote:
    fight: false
    steps:
      - deploy
      - git: {spec: {selector: {app: wiki-next}}}
        expect: {/spec/selector/app: wiki-next, /metadata/annotations/fieldkeeper.io~1held: $absent}

  flagger-removes-its-own-metadata:
    about: The deployer's label and annotation survive an update in which Flagger drops some of its own.
    with: {metadata: {annotations: {example.com/runbook: wiki.md}}}
    steps:
      - apply:
          Canary/wiki: {spec: {service: {apex: {labels: {mesh: blue}, annotations: {example.com/mesh: blue}}}}}
      - reconcile
      - deploy
      - {reconcile: ~, expect: {/metadata/labels/mesh: blue, /metadata/annotations/example.com~1mesh: blue}}
      - apply: {Canary/wiki: {spec: {service: {apex: null}}}}
      - reconcile:
        expect:
          /metadata/labels/mesh: $absent
          /metadata/annotations/example.com~1mesh: $absent
          /metadata/labels/team: search
          /metadata/annotations/example.com~1runbook: wiki.md

  clean-up-passes:
    about: With revertOnDeletion, Flagger points the Service back at the target's own pods.
    with: {spec: {selector: {tier: null}}}
    fight: false
    steps:
      - apply: {Canary/wiki: {spec: {revertOnDeletion: true}}}
      - deploy
      - {reconcile: ~, expect: *primary}
      - delete: Canary/wiki
      - {reconcile: ~, expect: {/spec/selector: {app: wiki}}}
      - {git: {spec: {selector: {app: wiki-next}}}, unless: [kapp], expect: {/spec/selector: {app: wiki-next}}}

  older-than-the-webhook:
    about: managedFields show that Flagger wrote the selector, so it is kept at once.
    steps:
      - deploy
      - reconcile
      - webhook
      - {deploy: ~, times: 2, expect: *primary}

  edit-by-a-person-is-corrected:
    about: A person can change a held selector, and that ends the hold.
    fight: false
    steps:
      - deploy
      - reconcile
      - {edit: {spec: {selector: {app: debug}}}, expect: {/spec/selector: {app: debug}}}
      - {deploy: ~, expect: {/spec/selector/app: wiki}}

  in-istio-system:
    deployers: [helm-controller]
    controller: {like: flagger, user: "system:serviceaccount:istio-system:flagger"}
    steps: *selector-is-kept
  in-appmesh-system:
    deployers: [helm-controller]
    controller: {like: flagger, user: "system:serviceaccount:appmesh-system:flagger"}
    steps: *selector-is-kept
  in-projectcontour:
    deployers: [helm-controller]
    controller: {like: flagger, user: "system:serviceaccount:projectcontour:flagger"}
    steps: *selector-is-kept
  in-kong-mesh-system:
    deployers: [helm-controller]
    controller: {like: flagger, user: "system:serviceaccount:kong-mesh-system:flagger"}
    steps: *selector-is-kept

  another-user-with-the-same-field-manager:
    deployers: [flux]
    controller: {like: flagger, markers: false, user: "system:serviceaccount:lab:builder"}
    fight: false
    steps:
      - deploy
      - {reconcile: ~, expect: *primary}
      - {deploy: ~, expect: {/spec/selector/app: wiki}}

  user-overrides-the-writer:
    deployers: [flux]
    policy:
      presets: [flagger]
      writers: {flagger: {users: ["system:serviceaccount:delivery:canaries"]}}
    controller: {like: flagger, markers: false, user: "system:serviceaccount:delivery:canaries"}
    steps: *selector-is-kept
