policy: all-presets
watches: true
git:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: wiki}
  spec:
    replicas: 4
    selector: {matchLabels: {app: wiki}}
    template: {metadata: {labels: {app: wiki}}, spec: {containers: [{name: wiki, image: "wiki:1"}]}}
context:
  - apiVersion: flagger.app/v1beta1
    kind: Canary
    metadata: {name: docs}
    spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: wiki}, service: {port: 80}}
controller: {user: "system:serviceaccount:flagger-system:flagger", agent: flagger, request: patch}
deployers: [flux, kubectl]
anchors:
  - &parked [deploy, write: {spec: {replicas: 0}}, {deploy: ~, quiet: true, expect: &zero {/spec/replicas: 0}}]

scenarios:
  parked-until-git-changes-the-count:
    deployers: [flux, argocd, kapp, helm-ssa]
    steps:
      - *parked
      - git: {spec: {template: {spec: {containers: [{name: wiki, image: "wiki:2"}]}}}}
        expect: {<<: *zero, /spec/template/spec/containers/0/image: "wiki:2"}
      - {git: {spec: {replicas: 5}}, expect: {/spec/replicas: 5}}

  count-leaves-git:
    about: An apply leaves the count to Flagger. A patch removes it, as it does with no webhook.
    steps:
      - *parked
      - git: {spec: {replicas: null}}
      - {only: [kubectl], expect: {/spec/replicas: 1}}
      - {only: [flux], expect: *zero, owners: {/spec/replicas: [flagger]}}
      - {deploy: ~, quiet: true}

  a-rollout-starts-with-gits-count:
    about: Flagger scales up to the primary's count, and promotes whatever count the target then has.
    deployers: [flux, kubectl, kapp, helm, helm-ssa]
    steps:
      - *parked
      - {git: {spec: {replicas: 5}}, expect: {/spec/replicas: 5}}
      - {write: {spec: {replicas: 0}}, expect: *zero}
      - {git: {spec: {template: {spec: {containers: [{name: wiki, image: "wiki:3"}]}}}}, expect: *zero}
      - {write: {spec: {replicas: 4}}, expect: {/spec/replicas: 5}}
      - {deploy: ~, expect: {/spec/replicas: 5}}
      - write: {spec: {replicas: 0}}
      - {deploy: ~, quiet: true, expect: *zero}

  a-count-that-git-leaves-out-is-flaggers:
    with: {spec: {replicas: null}}
    deployers: [flux, kubectl, helm]
    fight: false
    steps:
      - deploy
      - write: {spec: {replicas: 0}}
      - {write: {spec: {replicas: 3}}, expect: {/spec/replicas: 3}}

  a-count-of-one:
    with: {spec: {replicas: 1}}
    deployers: [flux, kubectl, kapp, helm]
    steps:
      - deploy
      - write: {spec: {replicas: 0}}
      - {deploy: ~, unless: [helm], quiet: true}
      - {deploy: ~, expect: *zero}
      - {deploy: ~, quiet: true}
      - {write: {spec: {replicas: 3}}, expect: {/spec/replicas: 1}}

  count-that-git-never-declared:
    with: {spec: {replicas: null}}
    deployers: [kapp]
    steps: *parked

  canary-is-deleted:
    steps: [*parked, delete: Canary/docs, {deploy: ~, retry: true, expect: {/spec/replicas: 4}}]

  holds-stay-with-no-access:
    watches: false
    context: []
    deployers: [flux]
    steps: *parked
