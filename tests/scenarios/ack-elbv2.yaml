git:
  apiVersion: elbv2.services.k8s.aws/v1alpha1
  kind: Rule
  metadata: {name: media}
  spec:
    listenerRef: {from: {name: edge}}
    priority: 7
    actions: [&blue {type: forward, targetGroupRef: {from: {name: blue}}}]
    conditions: [&host {field: host-header, hostHeaderConfig: {values: [media.example.org]}}]
controller: {like: ack, service: elbv2}
# Client-side Helm reverts nothing in a custom resource.
fight: [flux, kubectl, kapp]
anchors:
  - &expanded
    type: forward
    targetGroupARN: arn:aws:targetgroup/blue
    forwardConfig:
      targetGroups: [{targetGroupARN: "arn:aws:targetgroup/blue", weight: 1}]
      targetGroupStickinessConfig: {enabled: false}
  - &green {type: forward, targetGroupRef: {from: {name: green}}}
  - &other-host {field: host-header, hostHeaderConfig: {values: [video.example.org]}}

scenarios:
  expansions-go-with-what-they-came-from:
    steps:
      - deploy
      - reconcile
      - deploy:
        times: 2
        quiet: true
        expect: {/spec/actions: [*expanded], /spec/conditions: [*host]}
      - {drift: false}
      - git: {spec: {actions: [*green], conditions: [*other-host]}}
        expect: {/spec/actions: [*green], /spec/conditions: [*other-host]}

  a-condition-has-one-form:
    about: AWS refuses every update of a rule that has both, as it has once ACK wrote it unseen.
    deployers: [flux, kubectl, kapp]
    fight: false
    steps:
      - deploy
      - reconcile
      - webhook
      - {git: {spec: {actions: [*green]}}, expect: {/spec/actions: [*green], /spec/conditions: [*host]}}

  edit-elsewhere-keeps-the-arn:
    deployers: [flux, kubectl, kapp]
    steps:
      - deploy
      - reconcile
      - git: {spec: {priority: 8, conditions: [*other-host]}}
        expect: {/spec/priority: 8, /spec/actions: [*expanded], /spec/conditions: [*other-host]}

  refs-in-a-nested-list:
    deployers: [flux, kubectl, kapp]
    with:
      spec:
        actions:
          - type: forward
            forwardConfig:
              targetGroups:
                - &most {targetGroupRef: {from: {name: blue}}, weight: 80}
                - {targetGroupRef: {from: {name: green}}, weight: 20}
    steps:
      - deploy
      - reconcile
      - deploy:
        quiet: true
        expect:
          /spec/actions/0/forwardConfig/targetGroups:
            - {targetGroupARN: "arn:aws:targetgroup/blue", weight: 80}
            - {targetGroupARN: "arn:aws:targetgroup/green", weight: 20}
      - git:
          spec:
            actions:
              - type: forward
                forwardConfig: {targetGroups: [*most, &red {targetGroupRef: {from: {name: red}}, weight: 20}]}
        expect: {/spec/actions/0/forwardConfig/targetGroups/1: *red}
      - {reconcile: ~, expect: {/spec/actions/0/forwardConfig/targetGroups/1/targetGroupARN: "arn:aws:targetgroup/red"}}

  ref-only-form:
    about: forwardConfig holds a literal ARN that would go stale, so the list stays as Git has it.
    policy: {presets: [ack-refs]}
    deployers: [flux, kubectl, kapp]
    steps:
      - deploy
      - {reconcile: ~, expect: {/spec/actions: [*blue]}}
      - {deploy: ~, quiet: true, drift: false}
      - {git: {spec: {actions: [*green]}}, expect: {/spec/actions: [*green]}}
