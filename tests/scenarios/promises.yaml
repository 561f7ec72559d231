# The promises, and the built-in writers, under a user's own rules.
policy:
  presets: []
  writers:
    tuner: {users: ["system:serviceaccount:tuning:*"]}
  rules: &rules
    - {name: tuned-data, resources: [configmaps], keep: ["data.*"], of: tuner, against: gitops}
    - {name: team-labels, resources: [configmaps], keep: ["metadata.labels.*"], of: gitops, against: tuner}
    - name: tuned-widgets
      resources: [widgets.example.com]
      keep: [spec.replicas, spec.mode, "spec.parts[name].weight"]
      of: tuner
      against: gitops
git:
  apiVersion: v1
  kind: ConfigMap
  metadata: {name: cache, labels: {team: storage}}
  data: {size: small, policy: lru}
controller: {user: "system:serviceaccount:tuning:tuner", agent: tuner, request: update}
anchors:
  - &tuned [deploy, write: {data: {size: large}}]
  - &widget
    apiVersion: example.com/v1
    kind: Widget
    metadata: {name: mixer}
    spec: {replicas: 2, mode: 1, parts: [&left {name: left, weight: 100}, &right {name: right, weight: 0}]}
  - &reverting-widgets [flux, kubectl, kapp]

scenarios:
  revert-is-undone-for-every-deployer:
    deployers:
      [flux, flux-tenant, helm-controller, helm-controller-drift, argocd, argocd-ssa, kapp, kubectl,
       kubectl-ssa-force, helm3, helm]
    steps:
      - *tuned
      - {deploy: ~, times: 2, quiet: true, expect: {/data/size: large}}
      - {drift: false}
      - {git: {data: {size: medium}}, expect: {/data/size: medium, /metadata/annotations/fieldkeeper.io~1held: $absent}}

  labels-of-every-deployer-survive:
    deployers:
      [flux, flux-tenant, helm-controller, argocd, argocd-ssa, kapp, kubectl, kubectl-ssa, pulumi, helm3, helm,
       helm-ssa]
    steps:
      - deploy
      - write: {metadata: {labels: null}}
        quiet: true
        expect: {/metadata/labels/team: storage}
        owners: {/metadata/labels/team: [$deployer]}
      - {git: {metadata: {labels: {team: null, tier: hot}}}, expect: {/metadata/labels/team: $absent}}

  warning-says-what-was-kept:
    steps:
      - *tuned
      - {deploy: ~, warning: [data.size, tuner, tuned-data], expect: {/data/size: large}}

  later-writes-of-the-controller-are-kept:
    steps:
      - *tuned
      - write: {data: {size: huge}}
      - {deploy: ~, quiet: true, expect: {/data/size: huge}}

  deleted-field-stays-deleted:
    steps:
      - deploy
      - write: {data: {policy: null}}
      - {deploy: ~, times: 2, quiet: true, expect: {/data: {size: small}}}
      - {git: {data: {policy: fifo}}, expect: {/data/policy: fifo}}

  edit-beside-a-kept-field-lands:
    steps:
      - *tuned
      - {git: {data: {policy: fifo}}, expect: {/data: {size: large, policy: fifo}}}
      - {deploy: ~, quiet: true}

  removal-of-a-kept-field-lands:
    fight: false
    steps:
      - *tuned
      - deploy
      - git: {data: {size: null}}
      - {unless: [flux], expect: {/data: {policy: lru}}}
      - {only: [flux], expect: {/data: {policy: lru, size: large}}, owners: {/data/size: [tuner]}}

  controller-returns-to-the-declared-value:
    fight: false
    deployers: [flux]
    steps:
      - *tuned
      - expect: {/metadata/annotations/fieldkeeper.io~1held: $present}
      - {write: {data: {size: small}}, expect: {/metadata/annotations/fieldkeeper.io~1held: $absent}}

  controller-that-applies:
    deployers: [flux, kubectl]
    controller: {user: "system:serviceaccount:tuning:tuner", agent: tuner, request: apply}
    steps:
      - *tuned
      - {deploy: ~, quiet: true, expect: {/data/size: large}}

  changes-inside-a-list-land:
    git: *widget
    deployers: *reverting-widgets
    steps:
      - deploy
      - write: {spec: {parts: [&left-60 {name: left, weight: 60}, &right-40 {name: right, weight: 40}]}}
      - {deploy: ~, quiet: true, drift: false, expect: {/metadata/generation: 2}}
      - git: {spec: {parts: [&top {name: top, weight: 5}, *right, {<<: *left, colour: red}]}}
        expect: {/spec/parts: [*top, *right-40, {<<: *left-60, colour: red}]}
      - {git: {spec: {parts: [*right]}}, expect: {/spec/parts: [*right-40]}}

  zero-is-a-value-and-true-is-not-one:
    git: *widget
    deployers: *reverting-widgets
    steps:
      - deploy
      - write: {spec: {replicas: 0, mode: fast}}
      - {deploy: ~, quiet: true, expect: {/spec/replicas: 0, /spec/mode: fast}}
      - {git: {spec: {mode: true}}, expect: {/spec/replicas: 0, /spec/mode: true}}

  edits-by-a-person-are-corrected:
    fight: false
    steps:
      - *tuned
      - {edit: {data: {size: tiny}}, expect: {/data/size: tiny}}
      - {patch: {data: {policy: none}}, expect: {/data/policy: none}}
      - {label: {team: null}, expect: {/metadata/labels/team: $absent}}
      - {deploy: ~, expect: {/data: {size: small, policy: lru}, /metadata/labels/team: storage}}

  label-of-a-person-gains-no-protection:
    fight: false
    deployers: [flux]
    steps:
      - deploy
      - label: {debug: "yes"}
      - {write: {metadata: {labels: {debug: null}}}, expect: {/metadata/labels/debug: $absent}}
      - label: {debug: "yes"}
      - {deploy: ~, expect: {/metadata/labels/debug: $absent}}

  scaling-by-a-person-is-corrected:
    git: *widget
    deployers: *reverting-widgets
    fight: false
    steps:
      - deploy
      - write: {spec: {replicas: 4}}
      - {scale: 9, expect: {/spec/replicas: 9}}
      - {deploy: ~, expect: {/spec/replicas: 2}}

  ignored-object:
    deployers: [flux]
    fight: false
    with: {metadata: {labels: {fieldkeeper.io/ignore: "true"}}}
    steps:
      - *tuned
      - {deploy: ~, expect: {/data/size: small, /metadata/annotations/fieldkeeper.io~1held: $absent}}

  audit-mode-reports-and-changes-nothing:
    deployers: [kapp]
    fight: false
    policy:
      mode: audit
      presets: []
      writers:
        tuner: {users: ["system:serviceaccount:tuning:*"], fieldManagers: [tuner]}
      rules: *rules
    steps:
      - deploy
      - write: {data: {shards: "4"}}
        expect: {/metadata/annotations/fieldkeeper.io~1held: $absent}
      - {deploy: ~, warning: [data.shards, tuned-data], expect: {/data/shards: $absent}}
