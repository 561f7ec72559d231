# Each Rollout chooses the names of its header and mirror routes, so no preset can keep them.
apiVersion: fieldkeeper.io/v1
kind: Policy
description: The pod hash, the traffic weights and the count of a referenced Deployment, as Argo Rollouts writes them.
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
    while:
      - {exists: &rollouts rollouts.argoproj.io, name: spec.strategy.blueGreen.activeService}
      - {exists: *rollouts, name: spec.strategy.blueGreen.previewService}
      - {exists: *rollouts, name: spec.strategy.canary.stableService}
      - {exists: *rollouts, name: spec.strategy.canary.canaryService}
      - {exists: *rollouts, name: spec.strategy.canary.pingPong.*}

  - name: workload
    description: A Rollout has taken the place of this Deployment, and scaled it down.
    resources: [deployments.apps]
    keep: [spec.replicas]
    of: argo-rollouts
    against: gitops
    handBack: scale
    while:
      exists: *rollouts
      name: spec.workloadRef.name
      kind: spec.workloadRef.kind
      unless: {spec.workloadRef.scaleDown: [never, null]}

  - name: destination-rule
    resources: [destinationrules.networking.istio.io]
    keep:
      - spec.subsets[name].labels.rollouts-pod-template-hash
      - metadata.annotations["argo-rollouts.argoproj.io/managed-by-rollouts"]
    of: argo-rollouts
    against: gitops
    while: {exists: *rollouts, name: spec.strategy.canary.trafficRouting.istio.destinationRule.name}

  # One route's weights are one field, so that their total stays valid.
  # A Rollout that is deleted leaves them as they are, with traffic for a canary that has no pods.
  - name: istio-http
    resources: [virtualservices.networking.istio.io]
    keep: ["spec.http[name].route[destination.host,destination.subset,destination.port.number].weight"]
    together: spec.http[name]
    of: argo-rollouts
    against: gitops
    handBack: true
    while: &virtual-service
      - {exists: *rollouts, name: spec.strategy.canary.trafficRouting.istio.virtualService.name, as: name.namespace}
      - {exists: *rollouts, name: "spec.strategy.canary.trafficRouting.istio.virtualServices[*].name", as: name.namespace}

  - name: istio-tls
    resources: [virtualservices.networking.istio.io]
    keep: ["spec.tls[*].route[destination.host,destination.subset,destination.port.number].weight"]
    together: spec.tls[*]
    of: argo-rollouts
    against: gitops
    handBack: true
    while: *virtual-service

  - name: istio-tcp
    resources: [virtualservices.networking.istio.io]
    keep: ["spec.tcp[*].route[destination.host,destination.subset,destination.port.number].weight"]
    together: spec.tcp[*]
    of: argo-rollouts
    against: gitops
    handBack: true
    while: *virtual-service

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
    handBack: true
    # The plugin names routes one by one (httpRoute), in lists (httpRoutes), or by labels (httpRouteSelector).
    while: &route
      - exists: *rollouts
        name: spec.strategy.canary.trafficRouting.plugins.*["*Route"]
        namespace: &route-namespace spec.strategy.canary.trafficRouting.plugins["argoproj-labs/gatewayAPI"].namespace
      - exists: *rollouts
        name: spec.strategy.canary.trafficRouting.plugins.*["*Routes"][*].name
        namespace: *route-namespace
      - exists: *rollouts
        name: spec.strategy.canary.trafficRouting.plugins.*["*RouteSelector"]
        namespace: *route-namespace
        as: any

  - name: gateway-label
    resources: *routes
    keep: ['metadata.labels["rollouts.argoproj.io/gatewayapi-canary"]']
    of: argo-rollouts
    against: gitops
    while: *route

  - name: traefik
    resources: [traefikservices.traefik.io, traefikservices.traefik.containo.us]
    keep: ["spec.weighted.services[name,namespace,port].weight"]
    together: spec.weighted
    of: argo-rollouts
    against: gitops
    handBack: true
    while: {exists: *rollouts, name: spec.strategy.canary.trafficRouting.traefik.weightedTraefikServiceName}

  - name: alb
    resources: [ingresses.networking.k8s.io]
    keep:
      - metadata.annotations["*/actions.*"]
      - metadata.annotations["rollouts.argoproj.io/managed-alb-*"]
    of: argo-rollouts
    against: gitops
    while:
      - {exists: *rollouts, name: spec.strategy.canary.trafficRouting.alb.ingress}
      - {exists: *rollouts, name: "spec.strategy.canary.trafficRouting.alb.ingresses[*]"}
