# What a controller deleted stays deleted, at no cost.
policy:
  presets: []
  writers:
    tuner: {users: ["system:serviceaccount:tuning:*"], fieldManagers: [tuner]}
  rules:
    - {name: data, resources: [configmaps], keep: ["data.*"], of: tuner, against: gitops}
    - name: widgets
      resources: [widgets.example.com]
      keep: ["spec.limits.*", "spec.parts[name]"]
      of: tuner
      against: gitops
controller: {user: "system:serviceaccount:tuning:tuner", agent: tuner, request: update}
git: {apiVersion: v1, kind: ConfigMap, metadata: {name: cache}, data: {size: small, policy: lru}}
anchors:
  - &widget
    apiVersion: example.com/v1
    kind: Widget
    metadata: {name: mixer}
    spec: {replicas: 1, limits: {cpu: 1}, parts: [name: left, name: right]}

scenarios:
  last-key-takes-its-map-along:
    steps:
      - deploy
      - write: {data: null}
      - {deploy: ~, times: 2, quiet: true, drift: false, expect: {/data: $absent}}
      - {git: {data: {size: large}}, expect: {/data: {size: large}}}

  no-empty-parents-in-a-custom-resource:
    git: *widget
    deployers: [flux, kubectl, kapp]
    steps:
      - deploy
      - write: {spec: {limits: null, parts: null}}
      - {deploy: ~, times: 2, quiet: true, drift: false, expect: {/spec: {replicas: 1}}}

  order-stays-where-elements-came-and-went:
    git: *widget
    deployers: [flux, kubectl, kapp]
    steps:
      - deploy
      - write: {spec: {parts: &parts [name: top, name: left]}}
      - {deploy: ~, times: 2, quiet: true, drift: false, expect: {/spec/parts: *parts}}

  second-deployer-ends-no-hold:
    about: Pulumi never declared the key, so its apply is no sign that Flux has stopped.
    deployers: [flux]
    steps:
      - deploy
      - write: {data: {policy: null}}
      - {git: {data: {policy: null}}, by: pulumi}
      - {git: {data: {policy: lru}}, quiet: true, expect: {/data: {size: small}}}
      - git: {data: {policy: null}}
      - {git: {data: {policy: lru}}, expect: {/data/policy: lru}}

  a-rule-names-two-elements-of-one-list:
    git: *widget
    policy:
      presets: []
      rules: [{name: parts, resources: [widgets.example.com], keep: ["spec.parts[name=left]", "spec.parts[name=top]"], of: controllers}]
    deployers: [flux, kubectl, kapp]
    steps:
      - deploy
      - write: {spec: {parts: &swapped [name: right, name: top]}}
      - {deploy: ~, times: 3, expect: {/spec/parts: *swapped}}
