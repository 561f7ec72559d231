# A map that is kept as one unit, although the API server merges and owns it key by key.
policy:
  presets: []
  writers:
    tuner: {users: ["system:serviceaccount:tuning:*"], fieldManagers: [tuner]}
  rules:
    - {name: quota, resources: [resourcequotas], keep: [spec.hard], of: tuner, against: gitops}
controller: {user: "system:serviceaccount:tuning:tuner", agent: tuner, request: update}
git: {apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {pods: "10"}}}

scenarios:
  git-declares-a-key-of-the-controller:
    about: The object that arrives is the same as for a merged revert; only the manifest differs.
    deployers: [flux, helm-ssa, kubectl, kapp]
    fight: [flux, kubectl, kapp]
    steps:
      - deploy
      - write: {spec: {hard: {pods: "20", secrets: "5"}}}
      - {deploy: ~, quiet: true, drift: false, expect: {/spec/hard: {pods: "20", secrets: "5"}}}
      - {git: {spec: {hard: {secrets: "5"}}}, expect: {/spec/hard: {pods: "10", secrets: "5"}}}

  edit-that-the-controller-built-on-is-corrected:
    fight: false
    steps:
      - deploy
      - edit: {spec: {hard: {pods: "99"}}}
      - write: {spec: {hard: {secrets: "5"}}}
      - {deploy: ~, expect: {/spec/hard/pods: "10"}}
