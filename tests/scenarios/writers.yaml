# The requests of controllers and people.
policy:
  presets: []
  writers:
    tuner: {users: ["system:serviceaccount:tuning:*"], fieldManagers: [tuner]}
  rules:
    - {name: size, resources: [configmaps], keep: [data.size], of: tuner}
git: {apiVersion: v1, kind: ConfigMap, metadata: {name: cache}, data: {size: small, policy: lru}}
controller: {user: &user "system:serviceaccount:tuning:tuner", agent: tuner, request: apply}
deployers: [flux]
fight: false

scenarios:
  an-unforced-controller-meets-a-conflict:
    controllers:
      unforced: {user: *user, agent: tuner, request: apply, force: false}
    steps:
      - deploy
      - {write: {data: {policy: fifo}}, by: unforced, fails: "409: ", quiet: true, expect: {/data/policy: lru}}
      - {write: {data: {shards: "4"}}, by: unforced, quiet: false, owners: {/data/shards: [tuner]}}
      - {write: {data: {policy: fifo}}, expect: {/data/policy: fifo}}

  a-replace-by-a-person-is-corrected:
    steps:
      - deploy
      - write: {data: {size: large}}
      - replace: {data: {size: tiny, policy: null}}
        expect: {/data: {size: tiny}}
        owners: {/data/size: [kubectl-replace]}
      - {deploy: ~, expect: {/data: {size: small, policy: lru}}}
