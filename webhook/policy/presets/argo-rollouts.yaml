apiVersion: fieldkeeper.io/v1
kind: Policy
description: The pod hash and the traffic weights that Argo Rollouts writes.
presets: []
rules:
  # Key by key: Rollouts tolerates Git's other selector keys.
  - name: service
    resources: [services]
    keep:
      - spec.selector.rollouts-pod-template-hash
      - metadata.annotations["argo-rollouts.argoproj.io/managed-by-rollouts"]
    of: argo-rollouts
    against: gitops

  - name: destination-rule
    resources: [destinationrules.networking.istio.io]
    keep:
      - spec.subsets[name].labels.rollouts-pod-template-hash
      - metadata.annotations["argo-rollouts.argoproj.io/managed-by-rollouts"]
    of: argo-rollouts
    against: gitops

  # One route's weights are one unit, so that their total stays valid.
  - name: istio-http
    resources: [virtualservices.networking.istio.io]
    keep: ["spec.http[name].route[destination.host,destination.subset,destination.port.number].weight"]
    together: spec.http[name]
    of: argo-rollouts
    against: gitops

  - name: istio-tls
    resources: [virtualservices.networking.istio.io]
    keep: ["spec.tls[*].route[destination.host,destination.subset,destination.port.number].weight"]
    together: spec.tls[*]
    of: argo-rollouts
    against: gitops

  - name: istio-tcp
    resources: [virtualservices.networking.istio.io]
    keep: ["spec.tcp[*].route[destination.host,destination.subset,destination.port.number].weight"]
    together: spec.tcp[*]
    of: argo-rollouts
    against: gitops

  - name: gateway
    resources: &routes
      - httproutes.gateway.networking.k8s.io
      - grpcroutes.gateway.networking.k8s.io
      - tcproutes.gateway.networking.k8s.io
      - tlsroutes.gateway.networking.k8s.io
    keep: ["spec.rules[name].backendRefs[name,namespace,port].weight"]
    together: spec.rules[name]
    of: argo-rollouts
    against: gitops

  - name: gateway-label
    resources: *routes
    keep: ['metadata.labels["rollouts.argoproj.io/gatewayapi-canary"]']
    of: argo-rollouts
    against: gitops

  - name: traefik
    resources: [traefikservices.traefik.io, traefikservices.traefik.containo.us]
    keep: ["spec.weighted.services[name,namespace,port].weight"]
    together: spec.weighted
    of: argo-rollouts
    against: gitops

  - name: alb
    resources: [ingresses.networking.k8s.io]
    keep:
      - metadata.annotations["*/actions.*"]
      - metadata.annotations["rollouts.argoproj.io/managed-alb-*"]
    of: argo-rollouts
    against: gitops
