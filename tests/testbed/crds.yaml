# Shapes of the specs of small stand-in CRDs. Fields that are not listed are kept too.
# Server-side apply treats a list as one value, as with the real CRDs, unless keys follow its element's shape.
- group: ecs.services.k8s.aws
  version: v1alpha1
  kind: Service
  plural: services
  spec:
    desiredCount: integer
    taskDefinitionRef: &ref {from: {name: string, namespace: string}}
    loadBalancers:
      - {containerName: string, containerPort: integer, targetGroupARN: string, targetGroupRef: *ref}
    networkConfiguration:
      awsVPCConfiguration: {subnets: [string], subnetRefs: [*ref], securityGroups: [string], securityGroupRefs: [*ref]}
- group: ecs.services.k8s.aws
  version: v1alpha1
  kind: TaskDefinition
  plural: taskdefinitions
  spec:
    family: string
    containerDefinitions:
      - {name: string, image: string, cpu: integer, essential: boolean, portMappings: [{containerPort: integer}]}
- group: eks.services.k8s.aws
  version: v1alpha1
  kind: Cluster
  plural: clusters
  spec:
    version: string
    kubernetesNetworkConfig: {ipFamily: string, serviceIPv4CIDR: string}
    resourcesVPCConfig: {subnetIDs: [string], subnetRefs: [*ref], securityGroupIDs: [string], securityGroupRefs: [*ref]}
- group: elbv2.services.k8s.aws
  version: v1alpha1
  kind: Rule
  plural: rules
  spec:
    priority: integer
    listenerRef: *ref
    actions:
      - type: string
        targetGroupARN: string
        targetGroupRef: *ref
        forwardConfig: {targetGroups: [{targetGroupARN: string, targetGroupRef: *ref, weight: integer}]}
    conditions: [{field: string, values: [string], hostHeaderConfig: {values: [string]}}]
- group: elbv2.services.k8s.aws
  version: v1alpha1
  kind: TargetGroup
  plural: targetgroups
  spec: {name: string, port: integer, vpcID: string, vpcRef: *ref}
- {group: ec2.services.k8s.aws, version: v1alpha1, kind: RouteTable, plural: routetables, spec: {routes: [{}]}}
- {group: ec2.services.k8s.aws, version: v1alpha1, kind: InternetGateway, plural: internetgateways, spec: {}}
- {group: ec2.services.k8s.aws, version: v1alpha1, kind: SecurityGroup, plural: securitygroups, spec: {}}
- {group: iam.services.k8s.aws, version: v1alpha1, kind: Role, plural: roles, spec: {tags: [{key: string, value: string}]}}
- {group: iam.services.k8s.aws, version: v1alpha1, kind: Group, plural: groups, spec: {}}
- group: rds.services.k8s.aws
  version: v1alpha1
  kind: DBInstance
  plural: dbinstances
  spec: {engine: string, engineVersion: string, allocatedStorage: integer}
- group: flagger.app
  version: v1beta1
  kind: Canary
  plural: canaries
  spec:
    targetRef: {apiVersion: string, kind: string, name: string}
    service: {port: integer}
    revertOnDeletion: boolean
- group: example.com
  version: v1
  kind: Widget
  plural: widgets
  spec: {replicas: integer, parts: [{name: string}]}
  scale: true
- {group: example.com, version: v1, kind: Gadget, plural: gadgets, spec: {parts: [{name: string, weight: integer}, name]}}
- {group: argoproj.io, version: v1alpha1, kind: Application, plural: applications, spec: {sources: [{}]}}
- {group: argoproj.io, version: v1alpha1, kind: Rollout, plural: rollouts, spec: {replicas: integer}, scale: true}
- {group: argocd-image-updater.argoproj.io, version: v1alpha1, kind: ImageUpdater, plural: imageupdaters, spec: {}}
- {group: keda.sh, version: v1alpha1, kind: ScaledObject, plural: scaledobjects, spec: {}}
- {group: networking.istio.io, version: v1, kind: VirtualService, plural: virtualservices, spec: {http: [{}]}}
- {group: networking.istio.io, version: v1, kind: DestinationRule, plural: destinationrules, spec: {subsets: [{}]}}
- {group: gateway.networking.k8s.io, version: v1, kind: HTTPRoute, plural: httproutes, spec: &rules {rules: [{}]}}
- {group: gateway.networking.k8s.io, version: v1, kind: GRPCRoute, plural: grpcroutes, spec: *rules}
- {group: gateway.networking.k8s.io, version: v1, kind: TCPRoute, plural: tcproutes, spec: *rules}
- {group: gateway.networking.k8s.io, version: v1, kind: TLSRoute, plural: tlsroutes, spec: *rules}
- {group: traefik.io, version: v1alpha1, kind: TraefikService, plural: traefikservices, spec: {weighted: {services: [{}]}}}
- {group: kube-green.com, version: v1alpha1, kind: SleepInfo, plural: sleepinfos, spec: {}}
- {group: storage.cnrm.cloud.google.com, version: v1beta1, kind: StorageBucket, plural: storagebuckets, spec: {}}
- {group: ec2.aws.crossplane.io, version: v1beta1, kind: Instance, plural: instances, spec: {forProvider: {}}}
- {group: cluster.x-k8s.io, version: v1beta1, kind: MachineDeployment, plural: machinedeployments, spec: {replicas: integer}, scale: true}
