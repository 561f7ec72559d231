policy:
  presets: []
  writers:
    operator: {users: ["system:serviceaccount:ops:operator"]}
  rules:
    - {name: routes, resources: [widgets.example.com], keep: ["spec.routes[name=pr-*]"], of: operator}
    - {name: setup, resources: [deployments.apps], keep: ["spec.template.spec.initContainers[name=vault]"], of: operator}
controller: {user: "system:serviceaccount:ops:operator", agent: operator, request: update}
deployers: [flux, kubectl, kapp]
git:
  apiVersion: example.com/v1
  kind: Widget
  metadata: {name: gate}
  spec: {routes: [{name: api}, {name: rest}]}

scenarios:
  a-route-stays-before-the-catch-all:
    steps:
      - deploy
      - write: {spec: {routes: [{name: pr-1}, {name: api}, {name: pr-2}, {name: pr-3}, {name: rest}, {name: pr-4}]}}
      - git: {spec: {routes: [{name: api}, {name: rest, timeout: 5s}]}}
        expect:
          /spec/routes: [{name: pr-1}, {name: api}, {name: pr-2}, {name: pr-3}, {name: rest, timeout: 5s}, {name: pr-4}]
      - git: {spec: {routes: [{name: docs}, {name: rest, timeout: 5s}, {name: gone}]}}
        expect:
          /spec/routes:
            [{name: docs}, {name: pr-1}, {name: pr-2}, {name: pr-3}, {name: rest, timeout: 5s}, {name: gone}, {name: pr-4}]
      - deploy
      - {deploy: ~, quiet: true}

  also-when-git-replaces-that:
    steps:
      - deploy
      - write: {spec: {routes: [{name: api}, {name: pr-1}, {name: rest}]}}
      - git: {spec: {routes: [{name: api}, {name: other}]}}
        expect: {/spec/routes: [{name: api}, {name: pr-1}, {name: other}]}

  an-init-container-stays-first:
    deployers: [kapp]
    git:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: cart}
      spec:
        selector: {matchLabels: {app: cart}}
        template:
          metadata: {labels: {app: cart}}
          spec: {initContainers: [{name: migrate, image: "m:1"}], containers: [{name: cart, image: "cart:1"}]}
    steps:
      - deploy
      - write: {spec: {template: {spec: {initContainers: [{name: vault, image: "v:1"}, {name: migrate, image: "m:1"}]}}}}
      - git: {spec: {template: {spec: {initContainers: [{name: migrate, image: "m:2"}]}}}}
        expect: {/spec/template/spec/initContainers/0/name: vault, /spec/template/spec/initContainers/1/image: "m:2"}
