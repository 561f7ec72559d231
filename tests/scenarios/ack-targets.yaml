# A Ref's hold lasts only while its target has the stored ARN.
policy: all-presets
watches: true
git:
  apiVersion: ecs.services.k8s.aws/v1alpha1
  kind: Service
  metadata: {name: orders}
  spec:
    name: orders
    loadBalancers: [&blue {containerName: api, containerPort: 9000, targetGroupRef: {from: {name: blue}}}]
context:
  - &group
    apiVersion: elbv2.services.k8s.aws/v1alpha1
    kind: TargetGroup
    metadata: {name: blue}
    spec: {name: blue}
    status: {ackResourceMetadata: &first {arn: "arn:aws:blue/1", ownerAccountID: "1", region: north}}
  - <<: *group
    metadata: {name: green}
    spec: {name: green}
    status: {ackResourceMetadata: {<<: *first, arn: "arn:aws:green/1"}}
controller: {like: ack, service: ecs}
deployers: [flux, kubectl]
anchors:
  - &green {containerName: api, containerPort: 9000, targetGroupRef: {from: {name: green}}}
  - &blue-1 {containerName: api, containerPort: 9000, targetGroupARN: "arn:aws:blue/1"}
  - &blue-2 {<<: *blue-1, targetGroupARN: "arn:aws:blue/2"}
  - &resolved [deploy, reconcile, {deploy: ~, quiet: true, expect: &kept {/spec/loadBalancers: [*blue-1]}}]
  - &recreate {TargetGroup/blue: {status: {ackResourceMetadata: {arn: "arn:aws:blue/2"}}}}

scenarios:
  target-is-recreated:
    deployers: [flux, kubectl, pulumi]
    steps:
      - *resolved
      - delete: TargetGroup/blue
      - {deploy: ~, quiet: true, expect: *kept}
      - apply: *recreate
      - {deploy: ~, retry: true, expect: {/spec/loadBalancers: [*blue]}}
      - reconcile
      - {deploy: ~, quiet: true, expect: {/spec/loadBalancers: [*blue-2]}}

  write-comes-late:
    about: ACK stores the old Ref's ARN over the new Ref.
    steps:
      - *resolved
      - git: {spec: {loadBalancers: [*green]}}
      - write: {spec: {loadBalancers: [*blue-1]}}
      - {deploy: ~, retry: true, expect: {/spec/loadBalancers: [*green]}}
      - reconcile
      - {deploy: ~, quiet: true, expect: {/spec/loadBalancers/0/targetGroupARN: "arn:aws:green/1"}}

  write-comes-late-after-refs-were-swapped:
    about: Each stored ARN is some target's, but not that of its own Ref's.
    with: {spec: {loadBalancers: [*blue, &admin {<<: *green, containerName: admin, containerPort: 9001}]}}
    deployers: [flux]
    steps:
      - deploy
      - write:
          spec: {loadBalancers: [{<<: *blue-1, targetGroupARN: "arn:aws:green/1"}, {<<: *blue-1, containerName: admin, containerPort: 9001}]}
      - {deploy: ~, retry: true, expect: {/spec/loadBalancers: [*blue, *admin]}}
      - reconcile
      - {deploy: ~, quiet: true, expect: {/spec/loadBalancers/0: *blue-1}}

  target-stays-away:
    deployers: [flux]
    steps: [*resolved, delete: TargetGroup/blue, {deploy: ~, retry: true, expect: {/spec/loadBalancers: [*blue]}}]

  a-removed-field-comes-back-late:
    with: {spec: {loadBalancers: [{<<: *blue, loadBalancerName: old}]}}
    deployers: [flux, kubectl, kapp]
    steps:
      - deploy
      - reconcile
      - git: {spec: {loadBalancers: [*blue]}}
      - write: {spec: {loadBalancers: [{<<: *blue-1, loadBalancerName: old}]}}
      - {deploy: ~, expect: {/spec/loadBalancers: [*blue]}}
      - reconcile
      - {deploy: ~, quiet: true, expect: *kept}

  a-removed-field-is-a-default:
    with: {spec: {loadBalancers: [{<<: *blue, loadBalancerName: usual}]}}
    deployers: [flux]
    steps:
      - deploy
      - git: {spec: {loadBalancers: [*blue]}}
      - &default {write: {spec: {loadBalancers: [&usual {<<: *blue-1, loadBalancerName: usual}]}}}
      - deploy
      - *default
      - {deploy: ~, quiet: true, expect: {/spec/loadBalancers: [*usual]}}

  holds-stay-with-no-access:
    watches: false
    deployers: [flux]
    steps: [*resolved, apply: *recreate, {deploy: ~, quiet: true, expect: *kept}]
