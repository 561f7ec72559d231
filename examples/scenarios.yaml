git:
  apiVersion: v1
  kind: ConfigMap
  metadata: {name: cache}
  data: {size: small}
controller: {user: "system:serviceaccount:tuning:tuner", agent: tuner}
scenarios:
  a-revert-is-undone:
    steps:
      - deploy
      - write: {data: {size: large}}
      - {deploy: ~, quiet: true, expect: {/data/size: large}}
  a-change-lands:
    steps:
      - deploy
      - write: {data: {size: large}}
      - {git: {data: {size: medium}}, expect: {/data/size: medium}}
