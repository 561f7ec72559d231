# No conflict for an unforced apply; removal and adoption under every deployer.
policy:
  presets: []
  writers:
    tuner: {users: ["system:serviceaccount:tuning:*"], fieldManagers: [tuner]}
  rules:
    - {name: data, resources: [configmaps], keep: ["data.*"], of: tuner}
    - {name: parts, resources: [widgets.example.com, gadgets.example.com], keep: ["spec.parts[name]"], of: tuner}
    - {name: ports, resources: [services], keep: ["spec.ports[port,protocol].name"], of: tuner}
    - {name: env, resources: [deployments.apps], keep: ["spec.template.spec.containers[name].env[name]"], of: tuner}
controller: {user: "system:serviceaccount:tuning:tuner", agent: tuner}
git: {apiVersion: v1, kind: ConfigMap, metadata: {name: pool}, data: {min: "1", max: "5", idle: 1m}}
anchors:
  - &unforced [helm-ssa, kubectl-ssa, pulumi]
  - &left {name: left, weight: 1}
  - &right {name: right, weight: 2}
  - &heavy {name: right, weight: 9}
  - &spare {name: spare, weight: 3}
  - &gadget {apiVersion: example.com/v1, kind: Gadget, metadata: {name: scales}, spec: {parts: [*left, *right]}}
  - &elements
    - deploy
    - write: {spec: {parts: [*left, *heavy, *spare]}}
    - {deploy: ~, quiet: true, drift: false, expect: {/spec/parts: [*left, *heavy, *spare]}}
    - git: {spec: {parts: [&light {name: left, weight: 0}, *right]}}
      expect: {/spec/parts: [*light, *heavy, *spare]}
    - {git: {spec: {parts: [*light]}}, expect: {/spec/parts: [*light, *spare]}}
    - {deploy: ~, quiet: true}

scenarios:
  no-conflict:
    deployers: *unforced
    steps:
      - deploy
      - write: {data: {max: "8"}}
      - write: {data: {max: "9"}}
      - {deploy: ~, times: 2, quiet: true, drift: false, expect: {/data/max: "9"}, owners: {/data/max: [$deployer]}}
      - {git: {data: {max: "6"}}, expect: {/data/max: "6"}}

  no-conflict-after-the-controller-returns:
    deployers: [pulumi]
    controller: {user: "system:serviceaccount:tuning:tuner", agent: tuner, request: apply}
    steps:
      - deploy
      - write: {data: {max: "8"}}
      - write: {data: {max: "5"}}
      - {git: {data: {max: "6"}}, expect: {/data/max: "6"}}

  ownership-is-stored-in-the-servers-order:
    about: It compares managedFields as bytes, and sorts port 443 after port 80.
    git: {apiVersion: v1, kind: Service, metadata: {name: pool}, spec: {ports: [&tls {name: tls, port: 443}, {name: http, port: 80}]}}
    deployers: [pulumi]
    steps:
      - deploy
      - write: {spec: {ports: [*tls, {name: web, port: 80}]}}
      - {deploy: ~, quiet: true, expect: {/spec/ports/1/name: web}}

  conflict-when-git-takes-up-a-field:
    about: The controller added the field, so the deployer did not own it. The apply has to be forced once.
    deployers: [pulumi]
    fight: false
    steps:
      - deploy
      - write: {data: {burst: "2"}}
      - {git: {data: {burst: "3"}}, fails: "409: "}

  one-forced-apply-ends-the-conflict:
    about: The field is kept, and still has to become the deployer's, or every unforced apply would get a 409.
    policy:
      presets: []
      writers: {tuner: {users: ["system:serviceaccount:tuning:*"], fieldManagers: [tuner]}}
      rules: [{name: data, resources: [configmaps], keep: ["data.*"], of: tuner, until: released}]
    deployers: [kubectl-ssa]
    steps:
      - deploy
      - write: {data: {burst: "2"}}
      - {git: {data: {burst: "3"}}, by: kubectl-ssa-force, expect: {/data/burst: "2"}}
      - {deploy: ~, quiet: true, expect: {/data/burst: "2"}}

  deleted-and-set-again:
    about: The field is still the deployer's, so there is no conflict, until Git leaves it to the controller.
    deployers: [pulumi, flux]
    steps:
      - deploy
      - write: {data: {max: null, idle: null}}
      - write: {data: {max: "8", idle: 1m}}
      - {deploy: ~, quiet: true, expect: {/data/max: "8"}}
      - {git: {data: {max: null, idle: null}}, expect: {/data: {min: "1", max: "8"}}}

  removal-and-adoption:
    deployers:
      [flux, flux-tenant, helm-controller, helm-controller-drift, argocd, argocd-ssa, applicationset, kapp, kubectl,
       kubectl-ssa, kubectl-ssa-force, pulumi, helm3, helm, helm-ssa]
    steps:
      - deploy
      - write: {data: {min: "2", max: "8", idle: 9m}}
      - {git: {data: {idle: null, max: "8"}}, expect: {/data/min: "2", /data/max: "8"}}
      - {git: {data: {max: "5"}}, expect: {/data/min: "2", /data/max: "5"}}
      - only: &appliers
          [flux, flux-tenant, helm-controller, helm-controller-drift, argocd-ssa, kubectl-ssa, kubectl-ssa-force, pulumi, helm-ssa]
        expect: {/data/idle: 9m}
      - {unless: *appliers, expect: {/data/idle: $absent}}

  adoption-alone:
    about: Flux sees no difference but the hold's end, and that has to be enough to make it apply.
    deployers: [flux, kubectl, kapp, helm-ssa]
    steps:
      - deploy
      - write: {data: {max: "8"}}
      - {deploy: ~, expect: {/data/max: "8"}}
      - git: {data: {max: "8"}}
      - {git: {data: {max: "5"}}, expect: {/data/max: "5"}}

  list-with-map-keys: {git: *gadget, deployers: [flux, kubectl, kapp, helm-ssa, pulumi], steps: *elements}
  atomic-list: {git: *gadget, with: {kind: Widget}, deployers: [flux, argocd, kubectl-ssa], steps: *elements}

  element-of-a-built-in-list:
    git:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: pool}
      spec:
        selector: {matchLabels: {app: pool}}
        template:
          metadata: {labels: {app: pool}}
          spec: {containers: [&pool {name: pool, image: "pool:1", env: [&zone {name: ZONE, value: a}, {name: HEAP, value: 1g}]}]}
    deployers: [flux, kubectl, kapp, helm, kubectl-ssa]
    steps:
      - deploy
      - write: {spec: {template: {spec: {containers: [{<<: *pool, env: &tuned [*zone, {name: HEAP, value: 2g}]}]}}}}
      - {deploy: ~, quiet: true, expect: {/spec/template/spec/containers/0/env: *tuned}}
      - git: {spec: {template: {spec: {containers: [{<<: *pool, env: [*zone]}]}}}}
        expect: {/spec/template/spec/containers/0/env: [*zone]}
