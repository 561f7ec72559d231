policy: all-presets
git:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: auditor}
  aggregationRule: {clusterRoleSelectors: [matchLabels: {example.com/audit: "yes"}]}
  rules: []
controller:
  user: system:serviceaccount:kube-system:clusterrole-aggregation-controller
  agent: clusterrole-aggregation-controller
  request: apply
deployers: [flux, kubectl, kubectl-ssa]
anchors:
  - &events {apiGroups: [""], resources: [events], verbs: [list]}
  - &jobs {apiGroups: [batch], resources: [jobs], verbs: [get]}
  - &filled [deploy, write: {rules: [*events, *jobs]}, {deploy: ~, quiet: true, expect: &both {/rules: [*events, *jobs]}}]

scenarios:
  rules-follow-the-aggregator:
    steps:
      - *filled
      - git: {aggregationRule: {clusterRoleSelectors: &selectors [matchLabels: {example.com/audit: basic}]}}
        expect: {<<: *both, /aggregationRule/clusterRoleSelectors: *selectors}
      - write: {rules: [*events]}
      - {deploy: ~, quiet: true, drift: false, expect: {/rules: [*events]}}
      - {git: {rules: null}, expect: {/rules: [*events]}}
      - {deploy: ~, quiet: true, expect: {/rules: [*events]}}

  role-stops-being-aggregated:
    steps:
      - *filled
      - {git: {aggregationRule: null, rules: [*jobs]}, expect: {/rules: [*jobs], /aggregationRule: $absent}}
      - {git: {rules: []}, expect: {/rules: null}}

  revocation-with-the-aggregation-rule:
    steps: [*filled, {git: {aggregationRule: null}, expect: {/rules: null}}]
