git:
  apiVersion: iam.services.k8s.aws/v1alpha1
  kind: Role
  metadata: {name: mailer}
  spec:
    name: mailer
    tags: [&owner {key: owner, value: post}, &tier {key: tier, value: gold}]
controller: {user: "system:serviceaccount:ack-system:ack-iam-controller", agent: controller, request: patch}
deployers: [flux, kubectl, kapp, argocd, argocd-ssa, helm-ssa]
anchors:
  - &acks {key: billing, value: "7"}
  - &tagged {write: {spec: {path: /, tags: [*acks, *owner, *tier]}}}
  - &kept {deploy: ~, times: 2, quiet: true, drift: false, expect: {/spec/tags: [*acks, *owner, *tier]}}
  - &stays
    - deploy
    - *tagged
    - *kept
    - {git: {spec: {tags: [*owner]}}, expect: {/spec/tags: [*acks, *owner]}}
    - {deploy: ~, times: 2, quiet: true, drift: false, expect: {/spec/tags: [*acks, *owner]}}
    - {git: {spec: {tags: [&mail {key: owner, value: mail}]}}, expect: {/spec/tags: [*acks, *mail]}}

scenarios:
  its-own-tag-outlasts-changes-of-others:
    steps: *stays

  git-takes-its-tag-over:
    steps:
      - deploy
      - *tagged
      - *kept
      - {git: {spec: {tags: [&gits {key: billing, value: "8"}, *owner]}}, expect: {/spec/tags: [*gits, *owner]}}
      - {git: {spec: {tags: [*owner]}}, expect: {/spec/tags: [*owner]}}

  a-late-write-brings-back-a-tag-that-git-removed:
    fight: false
    deployers: [flux, kubectl, kapp]
    steps:
      - deploy
      - git: {spec: {tags: [*owner]}}
      - write: {spec: {tags: [*owner, *tier]}}
      - {deploy: ~, expect: {/spec/tags: [*owner]}}

  a-late-write-brings-back-an-old-value:
    fight: false
    deployers: [flux, kubectl, kapp]
    steps:
      - deploy
      - git: {spec: {tags: [*mail, *tier]}}
      - write: {spec: {tags: [*owner, *tier]}}
      - {deploy: ~, expect: {/spec/tags: [*mail, *tier]}}

  the-annotation-keeps-an-element-beside-the-preset:
    policy: &both {presets: [ack], selfService: {resources: ["*.services.k8s.aws"]}}
    with: {metadata: {annotations: {fieldkeeper.io/keep: "spec.grants[id]"}}, spec: {grants: [{id: a}, {id: b}]}}
    deployers: [flux, kubectl, kapp]
    steps:
      - deploy
      - {write: {spec: {grants: [{id: a}, {id: b}, {id: own}]}}, warning: false}
      - {git: {spec: {grants: [{id: a}]}}, expect: {/spec/grants: [{id: a}, {id: own}]}}

  the-annotation-says-what-it-leaves-to-the-preset:
    policy: *both
    with: {metadata: {annotations: {fieldkeeper.io/keep: spec.tags}}}
    deployers: [flux]
    steps:
      - deploy
      - {write: {spec: {tags: [*acks, *owner, *tier]}}, warning: spec.tags is left to the policy's rule ack/spec}
      - *kept
