policy: all-presets
controller: {user: "system:serviceaccount:argo-rollouts:argo-rollouts", agent: rollouts-controller}
deployers: [argocd-ssa]
anchors:
  - &all-stable [{destination: &stable {host: pay, subset: stable}, weight: 100}, {destination: &canary {host: pay, subset: canary}, weight: 0}]
  - &fifth [{destination: *stable, weight: 80}, {destination: *canary, weight: 20}]
  - &half [{destination: *stable, weight: 50}, {destination: *canary, weight: 50}]
  - &api [uri: {prefix: /api}]
  - &web [uri: {prefix: /web}]
  - &help {match: [uri: {prefix: /help}], route: [destination: {host: help}]}
  - &old {name: pay-stable, port: 80}
  - &new {name: pay-canary, port: 80}
  - &all-old [{<<: *old, weight: 100}, {<<: *new, weight: 0}]
  - &split [{<<: *old, weight: 75}, {<<: *new, weight: 25}]
  - &route {apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: pay}, spec: {rules: [backendRefs: *all-old]}}
  - &route-steps
    - deploy
    - write: {metadata: {labels: {rollouts.argoproj.io/gatewayapi-canary: in-progress}}, spec: {rules: [backendRefs: *split]}}
    - {deploy: ~, quiet: true, expect: {/spec/rules: [backendRefs: *split], /metadata/labels/rollouts.argoproj.io~1gatewayapi-canary: in-progress}}
    - git: {spec: {rules: [&extra {backendRefs: [{name: help, port: 80}]}, backendRefs: *all-old]}}
      expect: {/spec/rules: [*extra, backendRefs: *split]}
    - {git: {spec: {rules: [*extra]}}, expect: {/spec/rules: [*extra]}}
git:
  apiVersion: networking.istio.io/v1
  kind: VirtualService
  metadata: {name: pay}
  spec: {hosts: [pay], http: [{name: main, route: *all-stable}]}

scenarios:
  weights-through-a-canary:
    deployers: [argocd, flux, kapp, helm-ssa]
    steps:
      - deploy
      - write: {spec: {http: [{name: main, route: *fifth}]}}
      - {deploy: ~, quiet: true, expect: {/spec/http/0/route: *fifth}}
      - write: {spec: {http: [{name: main, route: *half}]}}
      - git: {spec: {http: [*help, {name: main, timeout: 2s, route: *all-stable}]}}
        expect: {/spec/http: [*help, {name: main, timeout: 2s, route: *half}]}
      - {deploy: ~, quiet: true, drift: false}
      - write: {spec: {http: [*help, {name: main, timeout: 2s, route: *all-stable}]}}
        expect: {/metadata/annotations/fieldkeeper.io~1held: $absent}
      - {deploy: ~, quiet: true}

  a-header-route-by-a-rule-of-ones-own:
    deployers: [argocd, flux, kapp]
    policy:
      presets: [argo-rollouts]
      rules:
        - {name: preview, resources: [virtualservices.networking.istio.io], keep: ["spec.http[name=preview]"], of: argo-rollouts}
    steps:
      - deploy
      - write: {spec: {http: [&preview {name: preview, match: *api, route: [destination: *canary]}, {name: main, route: *fifth}]}}
      - git: {spec: {http: [{name: main, timeout: 2s, route: *all-stable}]}}
        expect: {/spec/http: [*preview, {name: main, timeout: 2s, route: *fifth}]}
      - {deploy: ~, quiet: true}

  weights-move-together:
    about: Git changes one weight, or the destinations, and none of the stored weights is mixed in.
    deployers: [argocd, flux]
    steps:
      - deploy
      - write: {spec: {http: [{name: main, route: *fifth}]}}
      - {deploy: ~, expect: {/spec/http/0/route: *fifth}}
      - git:
          spec:
            http:
              - name: main
                route: &three
                  - {destination: *stable, weight: 90}
                  - {destination: *canary, weight: 0}
                  - &legacy {destination: {host: legacy}, weight: 10}
        expect: {/spec/http/0/route: *three}
      - write: {spec: {http: [{name: main, route: [{destination: *stable, weight: 60}, {destination: *canary, weight: 30}, *legacy]}]}}
      - git: {spec: {http: [{name: main, route: &two [{destination: *stable, weight: 90}, *legacy]}]}}
        expect: {/spec/http/0/route: *two}

  routes-with-no-name:
    with: {spec: {http: [{match: *api, route: *all-stable}, {match: *web, route: *all-stable}]}}
    deployers: [argocd, flux, kapp]
    steps:
      - deploy
      - write: {spec: {http: [{match: *api, route: *half}, {match: *web, route: *all-stable}]}}
      - write: {spec: {http: &shifted [{match: *api, route: *fifth}, {match: *web, route: *all-stable}]}}
      - {deploy: ~, times: 2, quiet: true, expect: {/spec/http: *shifted}}
      - git: {spec: {http: [*help, {match: *web, route: *all-stable}, {match: *api, timeout: 2s, route: *all-stable}]}}
        expect: {/spec/http: [*help, {match: *web, route: *all-stable}, {match: *api, timeout: 2s, route: *fifth}]}
      - {deploy: ~, quiet: true}
      - git: {spec: {http: &rest [*help, {match: *web, route: *all-stable}]}}
        expect: {/spec/http: *rest}

  weights-that-git-leaves-out:
    with: {spec: {http: [route: [{destination: *stable, weight: 100}, destination: *canary]]}}
    steps:
      - deploy
      - write: {spec: {http: [route: *fifth]}}
      - {deploy: ~, quiet: true, expect: {/spec/http: [route: *fifth]}}
      - write: {spec: {http: [route: *all-stable]}}
      - {deploy: ~, quiet: true, expect: {/spec/http: [route: *all-stable]}}

  tls-and-tcp-routes:
    with: {spec: {http: null, tls: [{match: &sni [sniHosts: [pay]], route: *all-stable}], tcp: [route: *all-stable]}}
    steps:
      - deploy
      - write: {spec: {tls: [{match: *sni, route: *fifth}], tcp: [route: *fifth]}}
      - {deploy: ~, quiet: true, expect: {/spec/tls/0/route: *fifth, /spec/tcp/0/route: *fifth}}
      - {git: {spec: {tcp: [route: *half]}}, expect: {/spec/tls/0/route: *fifth, /spec/tcp/0/route: *half}}

  header-route-comes-and-goes:
    about: The route that Rollouts adds is not kept, but the weights beside it are.
    steps:
      - deploy
      - write: {spec: {http: [{name: testers, route: [{destination: *canary, weight: 100}]}, {name: main, route: *fifth}]}}
      - {deploy: ~, expect: {/spec/http: [{name: main, route: *fifth}]}}

  service-selector:
    git: {apiVersion: v1, kind: Service, metadata: {name: pay}, spec: {selector: {app: pay, tier: api}, ports: [port: 80]}}
    controller: {user: "system:serviceaccount:argo-rollouts:argo-rollouts", agent: rollouts-controller, request: patch}
    deployers: [flux, kapp, kubectl-ssa]
    steps:
      - deploy
      - write:
          metadata: {annotations: {argo-rollouts.argoproj.io/managed-by-rollouts: pay}}
          spec: {selector: {rollouts-pod-template-hash: 5f7d}}
      - deploy:
        quiet: true
        expect: &hashed
          /spec/selector/rollouts-pod-template-hash: 5f7d
          /metadata/annotations/argo-rollouts.argoproj.io~1managed-by-rollouts: pay
      - git: {spec: {selector: {app: payments, tier: null}}}
        expect: {<<: *hashed, /spec/selector/app: payments, /spec/selector/tier: $absent}
      - write:
          metadata: {annotations: {argo-rollouts.argoproj.io/managed-by-rollouts: null}}
          spec: {selector: {rollouts-pod-template-hash: null}}
        expect: {/spec/selector/rollouts-pod-template-hash: $absent, /metadata/annotations/fieldkeeper.io~1held: $absent}
      - {git: {spec: {selector: {app: pay}}}, expect: {/spec/selector/app: pay}}

  destination-rule:
    git:
      apiVersion: networking.istio.io/v1
      kind: DestinationRule
      metadata: {name: pay}
      spec: {host: pay, subsets: [{name: stable, labels: {app: pay}}, name: canary]}
    deployers: [argocd, flux]
    steps:
      - deploy
      - write:
          spec:
            subsets: &subsets
              - {name: stable, labels: {app: pay, rollouts-pod-template-hash: 5f7d}}
              - {name: canary, labels: {rollouts-pod-template-hash: 9c2b}}
      - {deploy: ~, quiet: true, expect: {/spec/subsets: *subsets}}
      - git: {spec: {subsets: [{name: stable, labels: {app: payments}}]}}
        expect: {/spec/subsets: [{name: stable, labels: {app: payments, rollouts-pod-template-hash: 5f7d}}]}

  http-route: {git: *route, deployers: [argocd, kapp], steps: *route-steps}
  grpc-route: {git: *route, with: {kind: GRPCRoute}, steps: *route-steps}
  tcp-route: {git: *route, with: {kind: TCPRoute}, steps: *route-steps}
  tls-route: {git: *route, with: {kind: TLSRoute}, steps: *route-steps}

  traefik-service:
    git: {apiVersion: traefik.io/v1alpha1, kind: TraefikService, metadata: {name: pay}, spec: {weighted: {services: [*old, *new]}}}
    deployers: [argocd, flux]
    steps:
      - deploy
      - write: {spec: {weighted: {services: *split}}}
      - {deploy: ~, quiet: true, expect: {/spec/weighted/services: *split}}
      - {git: {spec: {weighted: {services: *all-old}}}, expect: {/spec/weighted/services: *all-old}}

  alb-actions:
    git:
      apiVersion: networking.k8s.io/v1
      kind: Ingress
      metadata: {name: pay, annotations: {alb.ingress.kubernetes.io/actions.pay: all stable}}
      spec: {defaultBackend: {service: {name: pay, port: {name: use-annotation}}}}
    deployers: [flux, kapp]
    steps:
      - deploy
      - write:
          metadata:
            annotations: {alb.ingress.kubernetes.io/actions.pay: one fifth, rollouts.argoproj.io/managed-alb-annotations: pay}
      - deploy:
        quiet: true
        expect:
          /metadata/annotations/alb.ingress.kubernetes.io~1actions.pay: one fifth
          /metadata/annotations/rollouts.argoproj.io~1managed-alb-annotations: pay
      - git: {metadata: {annotations: null}}
      - {only: [kapp], expect: {/metadata/annotations/alb.ingress.kubernetes.io~1actions.pay: $absent}}
      - {only: [flux], expect: {/metadata/annotations/alb.ingress.kubernetes.io~1actions.pay: one fifth}}
