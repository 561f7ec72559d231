deployers: [kapp]
git:
  apiVersion: v1
  kind: Service
  metadata: {name: ledger}
  spec: {selector: {app: ledger}, ports: [{name: http, port: 80}]}
controller: {user: "system:serviceaccount:operators:service-operator", request: update}
anchors:
  - &wipe {metadata: {labels: null, annotations: null}}
  - &markers
    /metadata/labels/kapp.k14s.io~1app: $present
    /metadata/labels/kapp.k14s.io~1association: $present
    /metadata/annotations/kapp.k14s.io~1identity: v1;$namespace//Service/ledger;v1
    /metadata/annotations/kapp.k14s.io~1original: $present
    /metadata/annotations/kapp.k14s.io~1original-diff-md5: $present

scenarios:
  markers-survive-a-controller:
    steps:
      - deploy
      - {write: *wipe, times: 2, quiet: true, expect: *markers, owners: {/metadata/labels/kapp.k14s.io~1app: [kapp]}}
      - {deploy: ~, times: 2, quiet: true}

  markers-survive-a-patch-of-a-custom-resource:
    git: {apiVersion: example.com/v1, kind: Widget, metadata: {name: ledger}, spec: {replicas: 1}}
    controller: {user: "system:serviceaccount:operators:widget-operator", request: patch}
    steps:
      - deploy
      - write: {<<: *wipe, spec: {replicas: 2}}
        expect:
          /spec/replicas: 2
          /metadata/labels/kapp.k14s.io~1app: $present
          /metadata/annotations/kapp.k14s.io~1identity: v1;$namespace/example.com/Widget/ledger;example.com/v1

  own-two-updates-pass:
    about: The first PUT drops the history annotations, and here no second one puts them back.
    fight: false
    steps:
      - deploy
      - {git: {metadata: {labels: {team: books}}}, warning: false, expect: *markers}
      - git: {metadata: {annotations: {kapp.k14s.io/disable-original: ""}}}
        expect: {/metadata/annotations/kapp.k14s.io~1original: $absent}

  orphaning-passes:
    fight: false
    steps:
      - deploy
      - orphan:
        expect: {/metadata/labels/kapp.k14s.io~1app: $absent, /metadata/labels/kapp.k14s.io~1orphaned: ""}

  removal-by-a-person-passes:
    fight: false
    steps:
      - deploy
      - {label: {kapp.k14s.io/app: null}, expect: {/metadata/labels/kapp.k14s.io~1app: $absent}}
      - annotate: {kapp.k14s.io/identity: null}
        expect: {/metadata/annotations/kapp.k14s.io~1identity: $absent}
