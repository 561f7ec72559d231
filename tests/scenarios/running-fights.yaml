policy:
  presets: []
  selfService: {resources: [deployments.apps, services]}
git:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: cart}
  spec:
    replicas: 2
    selector: {matchLabels: {app: cart}}
    template:
      metadata: {labels: {app: cart}}
      spec: {containers: [{name: cart, image: "cart:1", resources: {requests: {cpu: 100m}, limits: {cpu: "1"}}}]}
controller: {user: "system:serviceaccount:shop:sleeper", agent: pykube, request: patch}
controllers:
  scaler: {user: "system:serviceaccount:shop:scaler", agent: scaler, request: scale}
  script: {user: "system:serviceaccount:shop:cache", agent: kubectl-patch, request: patch}
deployers: [flux, kubectl, helm, kapp, argocd, argocd-ssa]
anchors:
  - &count {fieldkeeper.io/keep: spec.replicas}
  - &annotated {metadata: {annotations: *count}}
  - &five {spec: {replicas: 5}}
  - &arrives {git: *annotated, expect: {/spec/replicas: 5}}
  - &kept {deploy: ~, times: 2, quiet: true, drift: false, expect: {/spec/replicas: 5}}
  - &lands {git: {spec: {replicas: 3}}, expect: {/spec/replicas: 3}}
  - &sleeps {write: {metadata: {annotations: {sleeper/count: "2"}}, spec: {replicas: 0}}}
  - &asleep {/spec/replicas: 0, /metadata/annotations/sleeper~1count: "2"}
  - &cpu /spec/template/spec/containers/0/resources/requests/cpu
  - &raised {spec: {template: {spec: {containers: [{name: cart, image: "cart:1", resources: {requests: {cpu: 900m}, limits: {cpu: "1"}}}]}}}}
  - &resources {annotations: {fieldkeeper.io/keep: "spec.template.spec.containers[name].resources"}}
  - &service
    apiVersion: v1
    kind: Service
    metadata:
      name: cache
      annotations:
        fieldkeeper.io/keep: spec.selector
        kapp.k14s.io/disable-default-label-scoping-rules: ""
    spec: {selector: {app: cache, pod: cache-0}, ports: [&redis {name: redis, port: 6379, protocol: TCP, targetPort: 6379}]}
  - &fails-over {spec: {selector: {pod: cache-2}}}

scenarios:
  the-annotation-keeps-what-is-there:
    steps: [deploy, write: *five, {<<: *arrives, warning: "Git's value is not in effect"}, *kept, *lands]

  also-a-count-from-scale:
    steps: [deploy, {write: *five, by: scaler}, *arrives, *kept, *lands]

  also-with-a-new-line:
    with: {metadata: *resources}
    steps: [deploy, write: *five, *arrives, *kept, *lands]

  also-a-part-of-a-field:
    steps:
      - deploy
      - write: *raised
      - {git: {metadata: *resources}, expect: {*cpu : 900m}}
      - {deploy: ~, times: 2, quiet: true, drift: false, expect: {*cpu : 900m}}

  but-not-with-a-change-beside-that-part:
    fight: false
    steps:
      - deploy
      - write: *raised
      - git:
          metadata: *resources
          spec: {template: {spec: {containers: [{name: cart, image: "cart:1", resources: {requests: {cpu: 100m}, limits: {cpu: "2"}}}]}}}
        expect: {/spec/template/spec/containers/0/resources/limits/cpu: "2"}

  nor-where-a-recorded-manifest-shows-a-change:
    fight: false
    deployers: [kubectl, kapp, argocd]
    steps: [deploy, write: *five, {git: {<<: *annotated, spec: {replicas: 3}}, expect: {/spec/replicas: 3}}]

  nor-a-persons-edit:
    fight: false
    steps: [deploy, patch: *five, {git: *annotated, expect: {/spec/replicas: 2}}]

  nor-a-persons-count:
    fight: false
    steps: [deploy, scale: 5, {git: *annotated, expect: {/spec/replicas: 2}}]

  the-note-that-wakes-a-workload-is-kept-with-its-count:
    with: *annotated
    steps: &wakes
      - deploy
      - *sleeps
      - {deploy: ~, times: 2, quiet: true, drift: false, expect: *asleep}
      - {git: {metadata: {labels: {team: shop}}}, expect: *asleep}
      - write: {metadata: {annotations: {sleeper/count: null}}, spec: {replicas: 2}}
      - {deploy: ~, expect: {/spec/replicas: 2, /metadata/annotations/sleeper~1count: $absent}}

  also-under-a-rule:
    policy:
      presets: []
      rules: [{name: count, resources: [deployments.apps], keep: [spec.replicas], of: controllers}]
    deployers: [kapp]
    steps: *wakes

  also-as-the-annotation-arrives:
    deployers: [kapp]
    steps: [deploy, *sleeps, {git: *annotated, expect: *asleep}, {git: {metadata: {labels: {team: shop}}}, expect: *asleep}]

  the-note-goes-with-the-hold:
    with: *annotated
    deployers: [kapp]
    steps:
      - deploy
      - *sleeps
      - {deploy: ~, expect: *asleep}
      - {git: {spec: {replicas: 3}}, expect: {/spec/replicas: 3, /metadata/annotations/sleeper~1count: $absent}}

  a-named-account-patches-with-kubectl:
    git: *service
    with: {metadata: {annotations: {fieldkeeper.io/keep-for: shop/cache}}}
    deployers: [flux, kubectl, helm, helm-ssa, kapp, argocd, argocd-ssa, pulumi]
    steps:
      - deploy
      - {write: *fails-over, by: script, warning: false}
      - {deploy: ~, expect: &second {/spec/selector/pod: cache-2}}
      - {deploy: ~, times: 2, quiet: true, drift: false, expect: *second}
      - {write: {spec: {selector: {pod: cache-1}}}, by: script}
      - git: {spec: {ports: [*redis, {name: metrics, port: 9121, protocol: TCP, targetPort: 9121}]}}
        expect: {/spec/selector/pod: cache-1, /spec/ports/1/port: 9121}
      - {git: {spec: {selector: {pod: cache-3}}}, expect: {/spec/selector/pod: cache-3}}

  an-unnamed-one-is-told-of-keep-for:
    fight: false
    git: *service
    deployers: [flux]
    steps:
      - deploy
      - {write: *fails-over, by: script, warning: "add fieldkeeper.io/keep-for: shop/cache"}
      - {deploy: ~, expect: {/spec/selector/pod: cache-0}}
      - {patch: *fails-over, warning: false}
