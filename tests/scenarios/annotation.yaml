policy:
  presets: []
  writers:
    resizer: {users: ["system:serviceaccount:shop:resizer"]}
  selfService: {resources: [deployments.apps, "*.example.com"]}
git:
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: cart
    annotations:
      fieldkeeper.io/keep: |
        spec.replicas
        spec.template.spec.containers[name].resources
  spec:
    replicas: 2
    selector: {matchLabels: {app: cart}}
    template:
      metadata: {labels: {app: cart}}
      spec: {containers: [{name: cart, image: "cart:1", resources: {requests: {cpu: 100m}}}]}
controller: {user: "system:serviceaccount:shop:resizer", agent: resizer, request: update}
controllers:
  other: {user: "system:serviceaccount:shop:other", agent: other, request: update}
  argo-ui: {user: "system:serviceaccount:argocd:argocd-server", agent: argocd-server, request: patch}
  browser: {user: "system:serviceaccount:tools:admin", agent: Mozilla, request: update}
  cloud: {user: "system:cloud-controller-manager", agent: cloud-controller-manager, request: patch}
  gke: {user: "system:controller:glbc", agent: glbc, request: patch}
  scaler: {user: "system:serviceaccount:shop:resizer", agent: resizer, request: scale}
  dashboard: {user: dana@example.com, agent: dashboard, request: scale}
  keda: {user: "system:serviceaccount:keda:keda-operator", agent: keda, request: scale}
anchors:
  - &five {spec: {replicas: 5}}
  - &kept {deploy: ~, times: 2, quiet: true, drift: false, expect: {/spec/replicas: 5}}
  - &reverted {deploy: ~, expect: {/spec/replicas: 2}}
  - &none {metadata: {annotations: {fieldkeeper.io/keep: null}}}
  - &for-one [deploy, {write: *five, by: other}, *reverted, write: *five, *kept]

scenarios:
  kept-until-git-changes:
    deployers: [flux, kubectl, helm, helm-ssa, kapp, argocd, argocd-ssa]
    steps:
      - deploy
      - write:
          spec:
            replicas: 5
            template: {spec: {containers: [{name: cart, image: "cart:1", resources: {requests: {cpu: 900m}}}]}}
      - *kept
      - git: {spec: {replicas: 3}}
        expect: {/spec/replicas: 3, /spec/template/spec/containers/0/resources/requests/cpu: 900m}

  a-person-never-counts:
    fight: false
    steps: [deploy, patch: *five, *reverted, scale: 6, *reverted]

  nor-through-a-console-with-a-service-account:
    fight: false
    steps: [deploy, {write: *five, by: argo-ui}, *reverted, {write: *five, by: browser}, *reverted]

  the-clusters-own-controllers-count:
    steps: [deploy, {write: {spec: {replicas: 4}}, by: cloud}, {deploy: ~, expect: {/spec/replicas: 4}}, {write: *five, by: gke}, *kept]

  a-count-written-through-scale:
    steps:
      - deploy
      - {write: *five, by: scaler}
      - *kept
      - {write: {spec: {replicas: 6}}, by: scaler}
      - {deploy: ~, expect: {/spec/replicas: 6}}
      - {git: {spec: {replicas: 3}}, expect: {/spec/replicas: 3}}

  a-person-scales-with-a-tool-of-any-name:
    fight: false
    steps: [deploy, {write: *five, by: dashboard}, *reverted]

  a-controller-scales-and-then-updates:
    steps:
      - deploy
      - {write: {spec: {replicas: 4}}, by: scaler}
      - write: *five
      - *kept
      - {git: {spec: {replicas: 4}}, expect: {/spec/replicas: 4}}

  an-autoscaler-is-paused:
    watches: true
    deployers: [flux, kubectl, helm]
    context:
      - {apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: cart}, spec: {scaleTargetRef: {name: cart}}}
    steps:
      - deploy
      - {write: *five, by: keda}
      - *kept
      - apply: {ScaledObject/cart: {metadata: {annotations: {autoscaling.keda.sh/paused: "true"}}}}
      - {<<: *reverted, retry: true}

  a-release-outlasts-a-controller-that-wipes-it:
    fight: false
    deployers: [flux, kubectl, helm]
    steps:
      - deploy
      - write: *five
      - annotate: {fieldkeeper.io/release: spec.replicas}
      - write: {metadata: {annotations: {fieldkeeper.io/release: null}}}
      - {deploy: ~, expect: {/spec/replicas: 2, /metadata/annotations/fieldkeeper.io~1release: $absent}}

  a-scaled-count-leaves-git:
    fight: [flux, kubectl]
    deployers: [flux, kubectl]
    steps:
      - deploy
      - {write: *five, by: scaler}
      - *kept
      - {git: {spec: {replicas: null}}, expect: {/spec/replicas: 5}}

  taken-out-of-git:
    steps:
      - deploy
      - write: *five
      - *kept
      - {git: *none, expect: {/spec/replicas: 2, /metadata/annotations/fieldkeeper.io~1held: $absent}}

  one-line-taken-out-of-git:
    steps:
      - deploy
      - write: *five
      - *kept
      - {git: {metadata: {annotations: {fieldkeeper.io/keep: spec.paused}}}, expect: {/spec/replicas: 2}}

  added-by-hand:
    fight: false
    with: *none
    steps:
      - deploy
      - annotate: {fieldkeeper.io/keep: spec.replicas}
      - write: *five
      - *reverted

  added-by-the-controller:
    fight: false
    with: *none
    steps:
      - deploy
      - write: {metadata: {annotations: {fieldkeeper.io/keep: spec.replicas}}, spec: {replicas: 5}}
      - write: {spec: {replicas: 6}}
      - *reverted

  widened-by-hand:
    fight: false
    with: {metadata: {annotations: {fieldkeeper.io/keep: spec.paused}}}
    steps:
      - deploy
      - patch: {metadata: {annotations: {fieldkeeper.io/keep: spec.replicas}}}
      - write: *five
      - *reverted

  wiped-by-the-controller:
    steps:
      - deploy
      - write: {metadata: {annotations: {fieldkeeper.io/keep: null}}, spec: {replicas: 5}}
        expect: {/metadata/annotations/fieldkeeper.io~1keep: $present}
      - *kept

  for-an-account:
    with: {metadata: {annotations: {fieldkeeper.io/keep-for: shop/resizer}}}
    steps: *for-one
  for-a-writer-of-the-policy:
    with: {metadata: {annotations: {fieldkeeper.io/keep-for: resizer}}}
    deployers: [flux]
    steps: *for-one

  for-an-account-with-no-paths:
    fight: false
    with: {metadata: {annotations: {fieldkeeper.io/keep: null, fieldkeeper.io/keep-for: shop/resizer}}}
    deployers: [kubectl]
    steps: [{deploy: ~, warning: keep-for needs fieldkeeper.io/keep}, write: *five, *reverted]

  a-bad-path-spares-the-others:
    with: {metadata: {annotations: {fieldkeeper.io/keep: "status.replicas\nspec.replicas"}}}
    deployers: [kubectl]
    steps:
      - {deploy: ~, warning: [fieldkeeper.io/keep, status.replicas]}
      - write: *five
      - *kept

  it-does-not-weaken-a-rule:
    policy:
      presets: []
      selfService: {resources: [deployments.apps]}
      rules: [{name: count, resources: [deployments.apps], keep: [spec.replicas], of: gitops, against: controllers}]
    deployers: [flux, kubectl]
    steps:
      - deploy
      - {write: *five, expect: {/spec/replicas: 2}}
      - {git: {spec: {replicas: 3}}, expect: {/spec/replicas: 3}}

  nor-keep-what-a-rule-lets-go:
    policy:
      presets: []
      selfService: {resources: [deployments.apps]}
      rules:
        - {name: count, resources: [deployments.apps], keep: [spec.replicas], of: controllers, while: {has: metadata.labels.tuned}}
    with: {metadata: {labels: {tuned: "yes"}}}
    deployers: [flux, kubectl]
    steps: [deploy, write: *five, *kept, {git: {metadata: {labels: null}}, expect: {/spec/replicas: 2}}]

  outside-self-service:
    fight: false
    policy: 
      presets: []
      selfService: {resources: [deployments.apps], match: {namespaces: ["team-*"]}}
    deployers: [kubectl]
    steps: [{deploy: ~, warning: selfService does not cover}, write: *five, *reverted]

  in-audit-mode:
    fight: false
    policy: {mode: audit, presets: [], selfService: {resources: [deployments.apps]}}
    deployers: [kubectl]
    steps:
      - deploy
      - {write: *five, expect: {/metadata/annotations/fieldkeeper.io~1held: $absent}}
      - {deploy: ~, warning: would keep spec.replicas, expect: {/spec/replicas: 2}}

  a-rule-of-controllers:
    with: {metadata: {annotations: {fieldkeeper.io/keep: null}, labels: {tier: web}}}
    policy:
      presets: []
      rules:
        - name: counts
          resources: [deployments.apps]
          keep: [spec.replicas]
          of: controllers
          match: {labels: {tier: web}}
    steps:
      - deploy
      - {write: *five, by: other}
      - *kept
      - {git: {spec: {replicas: 3}}, expect: {/spec/replicas: 3}}
      - {write: *five, by: scaler}
      - *kept
      - scale: 9
      - {deploy: ~, expect: {/spec/replicas: 3}}
