policy: all-presets
deployers: [flux, kubectl, kapp]
git:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: cart}
  spec:
    replicas: 2
    selector: {matchLabels: {app: cart}}
    template: {metadata: {labels: {app: cart}}, spec: {containers: [&cart {name: cart, image: "cart:1"}]}}
anchors:
  - &at-peace {deploy: ~, times: 2, quiet: true, drift: false}
  - &new-image {spec: {template: {spec: {containers: [{name: cart, image: "cart:2"}]}}}}

scenarios:
  kube-green-sleeps-until-its-sleepinfo-goes:
    watches: true
    context: [{apiVersion: kube-green.com/v1alpha1, kind: SleepInfo, metadata: {name: nights}, spec: {}}]
    controller: {user: "system:serviceaccount:kube-green:kube-green-controller-manager", agent: kube-green, request: apply}
    steps:
      - deploy
      - write: {spec: {replicas: 0}}
      - {<<: *at-peace, expect: {/spec/replicas: 0}}
      - {delete: SleepInfo/nights, eventually: {/spec/replicas: 2}}

  reloaders-variable-outlasts-a-new-image:
    fight: [kapp]
    controller: {user: "system:serviceaccount:reloader:reloader-reloader", agent: Reloader, request: update}
    steps:
      - deploy
      - write: {spec: {template: {spec: {containers: [{<<: *cart, env: [{name: STAKATER_A_SECRET, value: 5d41}]}]}}}}
      - git: *new-image
        expect: {/spec/template/spec/containers/0/image: "cart:2", /spec/template/spec/containers/0/env/0/value: 5d41}

  a-restart-does-not-roll-twice:
    deployers: [flux, kapp]
    steps:
      - deploy
      - patch: {spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: "2026-01-05T10:00:00Z"}}}}}
      - {deploy: ~, times: 2, expect: {/spec/template/metadata/annotations/kubectl.kubernetes.io~1restartedAt: $present}}

  a-replica-is-kept-while-it-has-a-source:
    git:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: ca, annotations: {replicator.v1.mittwald.de/replicate-from: certs/ca}}
      data: {ca.crt: placeholder}
    controller: {user: "system:serviceaccount:kube-system:replicator-kubernetes-replicator", agent: replicator, request: update}
    steps:
      - deploy
      - write: {data: {ca.crt: real}}
      - {<<: *at-peace, expect: {/data/ca.crt: real}}
      - git: {metadata: {annotations: {replicator.v1.mittwald.de/replicate-from: null}}}
        expect: {/data/ca.crt: placeholder}

  a-node-group-is-sized-while-it-has-bounds:
    git:
      apiVersion: cluster.x-k8s.io/v1beta1
      kind: MachineDeployment
      metadata: {name: pool, annotations: {cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "9"}}
      spec: {clusterName: a, replicas: 2}
    deployers: [flux, kubectl, helm-ssa]
    controller: {user: "system:serviceaccount:kube-system:cluster-autoscaler", agent: cluster-autoscaler, request: scale}
    steps:
      - deploy
      - write: {spec: {replicas: 7}}
      - {<<: *at-peace, expect: {/spec/replicas: 7}}
      - git: {metadata: {annotations: {cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: null}}}
        expect: {/spec/replicas: 2}

  config-connectors-defaults-stay-until-git-changes-the-element:
    git:
      apiVersion: storage.cnrm.cloud.google.com/v1beta1
      kind: StorageBucket
      metadata: {name: logs}
      spec: {location: eu, rules: [{name: old, age: 7}]}
    controller: {user: "system:serviceaccount:cnrm-system:cnrm-controller-manager", agent: cnrm-controller-manager, request: update}
    steps:
      - deploy
      - write: {spec: {rules: [{name: old, age: 7, state: ANY}]}}
      - {<<: *at-peace, expect: {/spec/rules/0/state: ANY}}
      - {git: {spec: {rules: [{name: old, age: 30}]}}, expect: {/spec/rules/0/age: 30}}

  a-providers-order-stays-until-git-changes-the-list:
    git:
      apiVersion: ec2.aws.crossplane.io/v1beta1
      kind: Instance
      metadata: {name: build}
      spec: {forProvider: {size: s, groups: [b, a]}}
    controller: {user: "system:serviceaccount:crossplane-system:provider-aws-1a2b", agent: provider, request: update}
    steps:
      - deploy
      - write: {spec: {forProvider: {groups: [a, b]}}}
      - {<<: *at-peace, expect: {/spec/forProvider/groups: [a, b]}}
      - {git: {spec: {forProvider: {groups: [c]}}}, expect: {/spec/forProvider/groups: [c]}}
