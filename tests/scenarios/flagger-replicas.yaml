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
    steps: [*parked, {git: {spec: {replicas: null}}, expect: {/spec/replicas: 1}}]

  count-that-git-never-declared:
    with: {spec: {replicas: null}}
    deployers: [kapp]
    steps: *parked

  canary-is-deleted:
    steps: [*parked, delete: Canary/docs, {deploy: ~, retry: true, expect: {/spec/replicas: 4}}]

  holds-stay-with-no-access:
    watches: false
    deployers: [flux]
    steps: [*parked, delete: Canary/docs, {deploy: ~, quiet: true, expect: *zero}]
