# A keyed list that is kept as one field, although the API server merges and owns it element by element.
policy:
  presets: []
  rules: [{name: env, resources: [deployments.apps], keep: ["spec.template.spec.containers[name].env"], of: controllers}]
git:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: cart}
  spec:
    selector: {matchLabels: {app: cart}}
    template:
      metadata: {labels: {app: cart}}
      spec: {containers: [{name: cart, image: "cart:1", env: [&level {name: LEVEL, value: info}, {name: SIZE, value: "1"}]}]}
controller: {user: "system:serviceaccount:shop:tuner", agent: tuner, request: update}

scenarios:
  git-stops-declaring-the-value-in-an-element:
    deployers: [flux, helm-ssa]
    steps:
      - deploy
      - write: {spec: {template: {spec: {containers: [{name: cart, image: "cart:1", env: [*level, &tuned {name: SIZE, value: "8"}]}]}}}}
      - {deploy: ~, quiet: true, expect: &kept {/spec/template/spec/containers/0/env: [*level, *tuned]}}
      - git: {spec: {template: {spec: {containers: [{name: cart, image: "cart:1", env: [*level, {name: SIZE}]}]}}}}
        expect: *kept
        owners: {/spec/template/spec/containers/0/env/1/value: [tuner]}

  git-removes-the-element:
    deployers: [flux, helm-ssa, kubectl, kapp]
    steps:
      - deploy
      - write: {spec: {template: {spec: {containers: [{name: cart, image: "cart:1", env: [*level, *tuned]}]}}}}
      - {deploy: ~, expect: *kept}
      - git: {spec: {template: {spec: {containers: [{name: cart, image: "cart:1", env: [*level]}]}}}}
        expect: {/spec/template/spec/containers/0/env: [*level]}
