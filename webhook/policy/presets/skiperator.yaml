apiVersion: fieldkeeper.io/v1
kind: Policy
description: What others add to a Service that skiperator rebuilds.
presets: []
rules:
  # Removals only: skiperator finds its objects by its labels, so it must be able to put those right.
  - name: additions
    resources: [services]
    keep:
      - metadata.labels.*
      - metadata.annotations.*
      - spec.ports[port,protocol]
      - spec.ports[port,protocol].nodePort
    of: others
    against: skiperator
    on: removal

  # skiperator always sends ClusterIP, which has no node ports or external name.
  # A load balancer must not outlive its limits.
  - name: type
    resources: [services]
    keep:
      - spec.type
      - spec.externalName
      - spec.externalIPs
      - spec.healthCheckNodePort
      - spec.externalTrafficPolicy
      - spec.allocateLoadBalancerNodePorts
      - spec.loadBalancerClass
      - spec.loadBalancerIP
      - spec.loadBalancerSourceRanges
    of: others
    against: skiperator
