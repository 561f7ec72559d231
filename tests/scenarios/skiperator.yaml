# Git declares only what it adds to the operator's Service.
policy: all-presets
git:
  apiVersion: v1
  kind: Service
  metadata: {name: maps, labels: {team: geo}, annotations: {example.com/scrape: "true"}}
  spec: {ports: [&debug {name: debug, port: 5005, protocol: TCP, targetPort: 5005}]}
controller: {like: skiperator}
deployers: [flux, kubectl-ssa]
anchors:
  - &http {name: http, port: 8080, protocol: TCP, targetPort: 8080}
  - &by-patch {like: skiperator, request: patch}
  - &added {/metadata/labels/team: geo, /metadata/annotations/example.com~1scrape: "true", /spec/ports: [*http, *debug]}
  - &additions
    - reconcile
    - deploy
    - {reconcile: ~, times: 2, quiet: true, expect: *added, owners: {/metadata/labels/team: [$deployer]}}
    - {deploy: ~, quiet: true, drift: false}
    - git: {metadata: {labels: {team: survey}}}
    - {reconcile: ~, quiet: true, expect: {/metadata/labels/team: survey}}
    - git: {metadata: {labels: null, annotations: null}, spec: null}
    - reconcile:
      quiet: true
      expect: {/metadata/labels/team: $absent, /metadata/annotations/example.com~1scrape: $absent, /spec/ports: [*http]}
  - &own-changes
    - write: {spec: {ports: [*http, &admin {name: admin, port: 9090, protocol: TCP, targetPort: 9090}]}}
    - deploy
    - write: {spec: {ports: [&moved {<<: *http, port: 8081}, *admin]}}
      expect: {/spec/ports: [*moved, *admin, *debug]}
    - {write: {spec: {ports: [*moved]}}, expect: {/spec/ports: [*moved, *debug]}}
    - {reconcile: ~, quiet: true}
  - &node-ports
    - reconcile
    - edit: {spec: {type: NodePort, externalTrafficPolicy: Local, ports: [{<<: *http, nodePort: 30017}]}}
    - reconcile:
      times: 2
      quiet: true
      expect: {/spec/type: NodePort, /spec/externalTrafficPolicy: Local, /spec/ports/0/nodePort: 30017}
    - write: {spec: {ports: [{<<: *http, targetPort: 8000}]}}
      expect: {/spec/ports: [{<<: *http, targetPort: 8000, nodePort: 30017}]}
    - edit: {spec: {type: ClusterIP, externalTrafficPolicy: null, ports: [*http]}}
    - {reconcile: ~, expect: {/spec/type: ClusterIP, /spec/ports/0/nodePort: $absent}}
  - &external-name
    - reconcile
    - edit: {spec: {type: ExternalName, externalName: maps.example.com}}
    - reconcile:
      times: 2
      quiet: true
      expect: {/spec/type: ExternalName, /spec/externalName: maps.example.com}
    - edit: {spec: {type: ClusterIP, externalName: null}}
    - {reconcile: ~, expect: {/spec/type: ClusterIP, /spec/externalName: $absent}}

scenarios:
  additions-survive-a-put: {steps: *additions}
  additions-survive-a-patch: {controller: *by-patch, steps: *additions}
  own-ports-change-by-put: {deployers: [flux], steps: *own-changes}
  own-ports-change-by-patch: {deployers: [flux], controller: *by-patch, steps: *own-changes}
  node-port-survives-a-put: {deployers: [flux], steps: *node-ports}
  node-port-survives-a-patch: {deployers: [flux], controller: *by-patch, steps: *node-ports}
  external-name-survives-a-put: {deployers: [flux], steps: *external-name}
  external-name-survives-a-patch: {deployers: [flux], controller: *by-patch, steps: *external-name}

  external-addresses-keep-their-traffic-policy:
    with: {spec: {externalIPs: [192.0.2.1], externalTrafficPolicy: Local}}
    deployers: [flux]
    steps:
      - reconcile
      - deploy
      - reconcile:
        times: 2
        quiet: true
        expect: {/spec/externalIPs: [192.0.2.1], /spec/externalTrafficPolicy: Local}

  own-labels-change-and-go:
    deployers: [flux]
    steps:
      - write: {metadata: {labels: {version: v1, track: beta}}}
      - deploy
      - write: {metadata: {labels: {version: v2, track: null}, annotations: null}}
        expect:
          <<: *added
          /metadata/labels/version: v2
          /metadata/labels/track: $absent
          /metadata/annotations/argocd.argoproj.io~1sync-options: $absent
      - label: {app.kubernetes.io/name: atlas}
      - {reconcile: ~, expect: {/metadata/labels/app.kubernetes.io~1name: maps}}

  whoever-added-can-remove:
    deployers: [flux]
    steps:
      - reconcile
      - label: {on-call: kim}
      - {reconcile: ~, quiet: true, expect: {/metadata/labels/on-call: kim}}
      - label: {on-call: null}
      - {reconcile: ~, quiet: true, expect: {/metadata/labels/on-call: $absent}}

  load-balancer-keeps-its-limits:
    with: {spec: {type: LoadBalancer, externalTrafficPolicy: Local, loadBalancerSourceRanges: [192.0.2.0/24]}}
    deployers: [flux]
    steps:
      - reconcile
      - deploy
      - reconcile:
        times: 2
        quiet: true
        expect: {/spec/type: LoadBalancer, /spec/loadBalancerSourceRanges: [192.0.2.0/24]}
      - git: {spec: {type: null, externalTrafficPolicy: null, loadBalancerSourceRanges: null}}
      - {reconcile: ~, expect: {<<: *added, /spec/type: ClusterIP}}

  operator-takes-the-name-of-an-added-port:
    about: Two ports with one name would make the operator's write invalid, so the added one goes.
    deployers: [flux]
    fight: false
    steps:
      - reconcile
      - deploy
      - {write: {spec: {ports: &own [*http, {<<: *debug, port: 6006}]}}, expect: {/spec/ports: *own}}
