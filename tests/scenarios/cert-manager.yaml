# The Services that these objects name do not exist, so the API server dials nothing.
policy: all-presets
git:
  apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: levers.$namespace.example.com, annotations: {cert-manager.io/inject-ca-from: levers/tls}}
  spec:
    group: $namespace.example.com
    scope: Namespaced
    names: {kind: Lever, plural: levers}
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
    conversion:
      strategy: Webhook
      webhook: {conversionReviewVersions: [v1], clientConfig: {caBundle: Cg==, service: &service {namespace: $namespace, name: absent}}}
controller: {user: &user "system:serviceaccount:cert-manager:cert-manager-cainjector", agent: cert-manager-cainjector, request: apply}
anchors:
  - &inject {spec: {conversion: {webhook: {clientConfig: {caBundle: $ca1}}}}}
  - &other {spec: {conversion: {webhook: {clientConfig: {caBundle: $ca2}}}}}
  - &injected {/spec/conversion/webhook/clientConfig/caBundle: $ca1}
  - &api-service
    apiVersion: apiregistration.k8s.io/v1
    kind: APIService
    metadata: {name: v1.$namespace.example.com, annotations: {cert-manager.io/inject-apiserver-ca: "true"}}
    spec: {group: $namespace.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 10, service: *service, caBundle: Cg==}

scenarios:
  crd:
    deployers: [kubectl, flux, kapp, helm-ssa]
    steps:
      - deploy
      - write: *other
      - write: *inject
      - {deploy: ~, quiet: true, drift: false, expect: *injected}
      - git: {spec: {conversion: {webhook: {clientConfig: {caBundle: $ca2, service: {path: /v2}}}}}}
        expect: {<<: *injected, /spec/conversion/webhook/clientConfig/service/path: /v2}
      - {git: {spec: {conversion: {webhook: {clientConfig: {caBundle: null}}}}}, expect: *injected}
      - {deploy: ~, quiet: true, expect: *injected}

  annotation-is-removed:
    with: *other
    deployers: [kubectl, pulumi]
    steps:
      - deploy
      - write: *inject
      - {deploy: ~, expect: *injected}
      - {git: {metadata: {annotations: null}}, expect: {/spec/conversion/webhook/clientConfig/caBundle: $ca2}}

  conversion-webhook-is-removed:
    deployers: [kubectl, pulumi, kapp]
    steps:
      - deploy
      - write: *inject
      - {deploy: ~, expect: *injected}
      - {git: {spec: {conversion: {strategy: None, webhook: null}}}, expect: {/spec/conversion: {strategy: None}}}

  api-service:
    git: *api-service
    controller: {user: *user, agent: cainjector, request: update}
    deployers: [flux, kapp, pulumi]
    steps:
      - deploy
      - write: {spec: {caBundle: $ca1}}
      - {deploy: ~, quiet: true, expect: {/spec/caBundle: $ca1}}
      - {git: {spec: {versionPriority: 20}}, expect: {/spec/caBundle: $ca1, /spec/versionPriority: 20}}
      - {git: {metadata: {annotations: null}, spec: {caBundle: $ca2}}, expect: {/spec/caBundle: $ca2}}
