git:
  apiVersion: rds.services.k8s.aws/v1alpha1
  kind: DBInstance
  metadata: {name: billing}
  spec: {engine: postgres, allocatedStorage: 20}
controller: {like: ack, service: rds}

scenarios:
  filled-value-that-git-clears:
    about: Git takes over the version that the controller filled in, and later removes it on purpose.
    fight: false
    steps:
      - deploy
      - {reconcile: ~, expect: {/spec/engineVersion: "16.3"}}
      - {git: {spec: {engineVersion: "16.4"}}, expect: {/spec/engineVersion: "16.4"}}
      - reconcile
      - {git: {spec: {engineVersion: null}}, expect: {/spec/engineVersion: $absent}}

  filled-value-that-git-empties:
    fight: false
    steps:
      - deploy
      - reconcile
      - {git: {spec: {engineVersion: ""}}, expect: {/spec/engineVersion: ""}}

  any-group-by-convention:
    about: No list of kinds or fields names this Ref.
    deployers: [flux]
    with: {spec: {exports: [{bucket: audit, vaultKeyRef: {from: {name: audit}}}]}}
    steps:
      - deploy
      - write: {spec: {exports: &resolved [{bucket: audit, vaultKeyID: key-0123}]}}
      - {deploy: ~, quiet: true, expect: {/spec/exports: *resolved}}
