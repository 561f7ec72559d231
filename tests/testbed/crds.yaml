# Shapes of the specs of small stand-in CRDs. Fields that are not listed are kept too.
# No list declares a type, so server-side apply treats each as one value, as it does with the real CRDs.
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
