policy: all-presets
watches: true
git:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: feed}
  spec:
    replicas: 3
    selector: {matchLabels: {app: feed}}
    template: {metadata: {labels: {app: feed}}, spec: {containers: [{name: feed, image: "feed:1"}]}}
context:
  - &hpa
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: feed}
    spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: feed}, maxReplicas: 12}
controller: {user: "system:serviceaccount:kube-system:horizontal-pod-autoscaler", agent: kube-controller-manager, request: scale}
controllers:
  keda: {user: "system:serviceaccount:keda:keda-operator", agent: keda, request: scale}
deployers: [flux, kubectl]
anchors:
  - &scaled-object
    {apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: feed}, spec: {scaleTargetRef: {name: feed}}}
  - &scaled [deploy, write: {spec: {replicas: 7}}]
  - &seven {/spec/replicas: 7}
  - &kept [*scaled, {deploy: ~, quiet: true, expect: *seven}]
  - &leaves-git
    - *kept
    - git: {spec: {replicas: 4, minReadySeconds: 5}}
      expect: {<<: *seven, /spec/minReadySeconds: 5}
      warning: [spec.replicas, not in effect]
    - {git: {spec: {replicas: null}}, expect: *seven}
    - {deploy: ~, quiet: true, drift: false, expect: *seven}
    - write: {spec: {replicas: 8}}
    - {deploy: ~, quiet: true, expect: {/spec/replicas: 8}}
  - &keda-zero
    - deploy
    - {write: {spec: {replicas: 0}}, by: keda}
    - {deploy: ~, quiet: true, expect: {/spec/replicas: 0}}
    - {write: {spec: {replicas: 1}}, by: keda}
    - write: {spec: {replicas: 7}}
    - {deploy: ~, quiet: true, expect: *seven}
    - {git: {spec: {replicas: 0}}, expect: {/spec/replicas: 0}}
  - &hpa-zero
    - *kept
    - {git: {spec: {replicas: 0}}, expect: {/spec/replicas: 0}}
    - {git: {spec: {replicas: 2}}, expect: {/spec/replicas: 2}}
  - &person
    - *kept
    - {scale: 11, expect: {/spec/replicas: 11}}
    - {deploy: ~, expect: {/spec/replicas: 3}}

scenarios:
  count-leaves-git:
    deployers: [flux, kubectl, kapp, helm, helm-ssa, kubectl-ssa, pulumi]
    steps: *leaves-git
  count-leaves-git-with-no-access: {watches: false, deployers: [flux, kubectl, kapp], steps: *leaves-git}

  count-leaves-git-before-any-scaling:
    steps:
      - deploy
      - {git: {spec: {replicas: null}}, expect: {/spec/replicas: 3}}
      - {deploy: ~, quiet: true, expect: {/spec/replicas: 3}}

  count-leaves-git-for-good:
    about: The deployer no longer owns the count, so an apply while the webhook is down does not prune it.
    fight: false
    deployers: [flux, kubectl-ssa]
    steps:
      - *scaled
      - {git: {spec: {replicas: null}}, expect: *seven}
      - webhook: false
      - {deploy: ~, expect: *seven}

  zero-in-git-lands: {deployers: [kubectl-ssa, kubectl], steps: *hpa-zero}
  zero-in-git-lands-with-no-access: {watches: false, deployers: [flux], steps: *hpa-zero}
  zero-is-kept-under-keda: {context: [*scaled-object, *hpa], deployers: [kubectl-ssa, kubectl], steps: *keda-zero}
  zero-is-kept-under-keda-with-no-access: {watches: false, deployers: [flux], steps: *keda-zero}
  scaling-by-a-person-is-corrected: {steps: *person}
  scaling-by-a-person-is-corrected-with-no-access: {watches: false, deployers: [flux], steps: *person}

  scaling-by-a-person-after-zero:
    about: The API server takes scaling to 0 for a removal, and would record no later write to the Scale.
    context: [*scaled-object]
    steps:
      - deploy
      - {write: {spec: {replicas: 0}}, by: keda}
      - {deploy: ~, expect: {/spec/replicas: 0}}
      - scale: 11
      - {deploy: ~, expect: {/spec/replicas: 3}}

  a-persons-count-that-the-deployer-takes-over:
    deployers: [flux, pulumi]
    needs_cluster: The model makes no takeover.
    steps:
      - deploy
      - edit: {spec: {replicas: 11}}
      - {deploy: ~, expect: {/spec/replicas: 3}}
      - write: {spec: {replicas: 7}}
      - {deploy: ~, quiet: true, expect: *seven}

  hpa-is-deleted:
    deployers: [flux, kubectl, helm-ssa]
    steps:
      - *kept
      - delete: HorizontalPodAutoscaler/feed
      - {deploy: ~, retry: true, expect: {/spec/replicas: 3}}

  scaled-object-is-deleted:
    context: [*scaled-object]
    deployers: [flux]
    steps:
      - deploy
      - {write: {spec: {replicas: 0}}, by: keda}
      - {deploy: ~, expect: {/spec/replicas: 0}}
      - delete: ScaledObject/feed
      - {deploy: ~, retry: true, expect: {/spec/replicas: 3}}

  count-stays-with-no-access:
    watches: false
    deployers: [flux]
    steps:
      - *scaled
      - delete: HorizontalPodAutoscaler/feed
      - {deploy: ~, quiet: true, expect: *seven}

  hpa-for-another-kind:
    with: {kind: StatefulSet}
    deployers: [flux]
    fight: false
    steps: [deploy, {git: {spec: {replicas: 5}}, expect: {/spec/replicas: 5}}]

  stateful-set:
    with: {kind: StatefulSet}
    context: [{<<: *hpa, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: feed}, maxReplicas: 12}}]
    deployers: [pulumi]
    steps: *leaves-git

  rollout:
    with: {apiVersion: argoproj.io/v1alpha1, kind: Rollout}
    context:
      - {<<: *hpa, spec: {scaleTargetRef: {apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: feed}, maxReplicas: 12}}
    deployers: [pulumi, argocd]
    steps: *leaves-git
