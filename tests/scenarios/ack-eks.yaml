git:
  apiVersion: eks.services.k8s.aws/v1alpha1
  kind: Cluster
  metadata: {name: batch}
  spec:
    name: batch
    version: "1.32"
    resourcesVPCConfig: {endpointPublicAccess: false, subnetRefs: &two [from: {name: east}, from: {name: west}]}
controller: {like: ack, service: eks}
anchors:
  - &resolved {/spec/resourcesVPCConfig: {endpointPublicAccess: false, subnetIDs: [subnet-east, subnet-west]}}
  - &three [from: {name: east}, from: {name: west}, from: {name: north}]

scenarios:
  refs-in-a-struct:
    about: A new list of Refs lands and takes the old IDs away, although the request leaves them in place.
    steps:
      - deploy
      - reconcile
      - {deploy: ~, times: 2, quiet: true, expect: *resolved}
      - {drift: false}
      - git: {spec: {resourcesVPCConfig: {subnetRefs: *three}}}
        expect:
          /spec/resourcesVPCConfig: {endpointPublicAccess: false, subnetRefs: *three}
          /spec/kubernetesNetworkConfig/serviceIPv4CIDR: 10.100.0.0/16
      - {reconcile: ~, expect: {/spec/resourcesVPCConfig/subnetIDs: [subnet-east, subnet-west, subnet-north]}}

  switch-to-literal-ids:
    fight: false
    steps:
      - deploy
      - reconcile
      - git: {spec: {resourcesVPCConfig: {subnetRefs: null, subnetIDs: [subnet-0123]}}}
        expect: {/spec/resourcesVPCConfig: {endpointPublicAccess: false, subnetIDs: [subnet-0123]}}

  object-with-both-is-repaired:
    deployers: [flux, kubectl]
    steps:
      - deploy
      - reconcile
      - deploy:
        expect: {/spec/resourcesVPCConfig/subnetRefs: *two, /spec/resourcesVPCConfig/subnetIDs: $present}
      - webhook
      - git: {spec: {version: "1.33"}}
      - {reconcile: ~, expect: *resolved}
      - {deploy: ~, quiet: true}

  object-with-both-is-repaired-by-an-unchanged-apply:
    deployers: [flux]
    steps:
      - [deploy, reconcile, deploy, webhook, deploy]
      - {reconcile: ~, expect: *resolved}

  ref-only-form:
    policy: {presets: [ack-refs]}
    deployers: [flux, kubectl]
    steps:
      - deploy
      - reconcile:
        expect:
          /spec/resourcesVPCConfig: {endpointPublicAccess: false, subnetRefs: *two}
          /spec/kubernetesNetworkConfig/ipFamily: ipv4
      - {deploy: ~, quiet: true, drift: false}
      - {git: {spec: {resourcesVPCConfig: {subnetRefs: null}}}, expect: {/spec/resourcesVPCConfig/subnetRefs: $absent}}
