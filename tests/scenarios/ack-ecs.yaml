git:
  apiVersion: ecs.services.k8s.aws/v1alpha1
  kind: Service
  metadata: {name: orders}
  spec:
    name: orders
    desiredCount: 2
    taskDefinitionRef: {from: {name: orders}}
    loadBalancers:
      - &by-ref {containerName: api, containerPort: 9000, targetGroupRef: {from: {name: blue}}}
controller: {like: ack, service: ecs}
# Client-side Helm reverts nothing in a custom resource.
fight: [flux, kubectl, kapp]
anchors:
  - &by-arn {containerName: api, containerPort: 9000, targetGroupARN: "arn:aws:targetgroup/blue"}
  - &green-ref {containerName: api, containerPort: 9000, targetGroupRef: {from: {name: green}}}
  - &green-arn {containerName: api, containerPort: 9000, targetGroupARN: "arn:aws:targetgroup/green"}
  - &admin-ref {containerName: admin, containerPort: 9001, targetGroupRef: {from: {name: admin}}}
  - &admin-arn {containerName: admin, containerPort: 9001, targetGroupARN: "arn:aws:targetgroup/admin"}
  - &met [deploy, reconcile]
  - &task-definition
    apiVersion: ecs.services.k8s.aws/v1alpha1
    kind: TaskDefinition
    metadata: {name: orders}
    spec:
      family: orders
      containerDefinitions: [&container {name: api, image: "orders:1", portMappings: [{containerPort: 9000}]}]

scenarios:
  ref-in-a-list:
    about: The ARN stays for as long as Git sends the same Ref. A top-level Ref is never lost.
    steps:
      - *met
      - deploy:
        times: 2
        quiet: true
        expect: {/spec/loadBalancers: [*by-arn], /spec/taskDefinitionRef/from/name: orders}
      - {drift: false}
      - git: {spec: {desiredCount: 5, loadBalancers: [*green-ref]}}
        expect: {/spec/desiredCount: 5, /spec/loadBalancers: [*green-ref]}
      - reconcile
      - {deploy: ~, quiet: true, expect: {/spec/loadBalancers: [*green-arn]}}

  elements-come-and-go:
    deployers: [flux, kubectl, kapp]
    steps:
      - *met
      - git: {spec: {loadBalancers: [*admin-ref, *by-ref]}}
        expect: {/spec/loadBalancers: [*admin-ref, *by-arn]}
      - reconcile
      - {deploy: ~, quiet: true, expect: {/spec/loadBalancers: [*admin-arn, *by-arn]}}
      - {git: {spec: {loadBalancers: [*admin-ref]}}, expect: {/spec/loadBalancers: [*admin-arn]}}
      - {git: {spec: {loadBalancers: null}}, expect: {/spec/loadBalancers: $absent}}

  late-write-into-a-resolved-list:
    about: An element that Git removed comes back when no Ref is left in the stored list.
    deployers: [flux, kapp]
    with: {spec: {loadBalancers: [*admin-ref, *by-ref]}}
    steps:
      - *met
      - {git: {spec: {loadBalancers: [*by-ref]}}, expect: {/spec/loadBalancers: [*by-arn]}}
      - write: {spec: {loadBalancers: [*admin-arn, *by-arn]}}
      - {deploy: ~, expect: {/spec/loadBalancers: [*by-arn]}}

  reordered-by-aws:
    deployers: [flux, kubectl, kapp]
    with: {spec: {loadBalancers: [*admin-ref, *by-ref]}}
    controller: {like: ack, service: ecs, reorder: true}
    steps:
      - *met
      - {deploy: ~, times: 2, quiet: true, expect: {/spec/loadBalancers: [*by-arn, *admin-arn]}}

  switch-between-ref-and-literal:
    fight: false
    steps:
      - *met
      - {git: {spec: {loadBalancers: [*green-arn]}}, expect: {/spec/loadBalancers: [*green-arn]}}
      - reconcile
      - {git: {spec: {loadBalancers: [*by-ref]}}, expect: {/spec/loadBalancers: [*by-ref]}}

  git-adopts-the-arn-and-goes-back:
    fight: false
    deployers: [flux, kubectl, kapp]
    steps:
      - *met
      - {git: {spec: {loadBalancers: [*by-arn], desiredCount: 3}}, expect: {/spec/loadBalancers: [*by-arn]}}
      - {git: {spec: {loadBalancers: [*by-ref]}}, expect: {/spec/loadBalancers: [*by-ref]}}

  refs-in-a-nested-struct:
    deployers: [flux, kubectl, kapp]
    with:
      spec:
        loadBalancers: null
        networkConfiguration:
          awsVPCConfiguration: {subnetRefs: [from: {name: east}], securityGroupRefs: [from: {name: web}]}
    steps:
      - *met
      - deploy:
        quiet: true
        expect:
          /spec/networkConfiguration/awsVPCConfiguration: {subnets: [subnet-east], securityGroups: [securitygroup-web]}
      - git: {spec: {networkConfiguration: {awsVPCConfiguration: {subnetRefs: [from: {name: west}]}}}}
        expect:
          /spec/networkConfiguration/awsVPCConfiguration: {subnetRefs: [from: {name: west}], securityGroups: [securitygroup-web]}

  a-resolved-ref-leaves-git:
    about: The Ref is gone from the stored object already, so a patch that removes it shows nothing.
    deployers: [flux, kubectl, kapp]
    fight: [flux, kubectl]
    with:
      spec:
        networkConfiguration:
          awsVPCConfiguration: {subnetRefs: [from: {name: east}], securityGroupRefs: [from: {name: web}]}
    steps:
      - *met
      - deploy
      - git: {spec: {networkConfiguration: {awsVPCConfiguration: {securityGroupRefs: null}}}}
      - reconcile
      - expect: {/spec/networkConfiguration/awsVPCConfiguration: {subnets: [subnet-east]}}

  task-definition-defaults:
    about: Without AWS's defaults in the stored list, each reconcile would register a revision.
    git: *task-definition
    steps:
      - *met
      - deploy:
        times: 2
        quiet: true
        expect:
          /spec/containerDefinitions/0/essential: true
          /spec/containerDefinitions/0/cpu: 0
          /spec/containerDefinitions/0/portMappings: [{containerPort: 9000, hostPort: 9000, protocol: tcp}]
      - git: {spec: {containerDefinitions: [{<<: *container, image: "orders:2", essential: false}]}}
        expect: {/spec/containerDefinitions/0/image: "orders:2", /spec/containerDefinitions/0/essential: false}

  scalar-that-git-declares-is-not-held:
    deployers: [flux, kubectl, kapp]
    fight: false
    steps:
      - deploy
      - write: {spec: {desiredCount: 7, loadBalancers: [{<<: *by-arn, containerPort: 9999}]}}
      - {deploy: ~, expect: {/spec/desiredCount: 2, /spec/loadBalancers/0/containerPort: 9000}}

  older-than-the-webhook:
    about: Nothing says which Ref the ARN stands for, so one more revert goes through.
    deployers: [flux, kubectl, kapp]
    steps:
      - *met
      - webhook
      - {deploy: ~, expect: {/spec/loadBalancers: [*by-ref]}}
      - reconcile
      - {deploy: ~, quiet: true, expect: {/spec/loadBalancers: [*by-arn]}}

  ref-only-form:
    policy: {presets: [ack-refs]}
    fight: true
    steps:
      - deploy
      - {reconcile: ~, expect: {/spec/loadBalancers: [*by-ref], /metadata/generation: 1}}
      - {deploy: ~, quiet: true, drift: false}
      - {resync: ~, quiet: true}
      - {git: {spec: {loadBalancers: [*green-arn]}}, expect: {/spec/loadBalancers: [*green-arn]}}
      - {reconcile: ~, expect: {/spec/loadBalancers: [*green-arn]}}

  ref-only-form-keeps-task-definition-defaults:
    policy: {presets: [ack-refs]}
    git: *task-definition
    deployers: [flux]
    fight: true
    steps:
      - *met
      - {deploy: ~, quiet: true, expect: {/spec/containerDefinitions/0/essential: true}}
